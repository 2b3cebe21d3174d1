"""No recovery brings back what was erased or revoked."""

from pathlib import Path

import pytest

from remanent import Memory
from tests.helpers import POSTGRES, eventually, everything_stored, note, refused, said, sql, texts

WORDS = ("zanzibar", "quokka")


def statuses(memory):
    return {token.principal: token.status for token in memory.tokens().tokens}


@pytest.fixture
def changed(memory):
    """A store with a backup, after which a user was removed, a note erased and two tokens ended."""
    for name, space in (("kept", "acme"), ("revoked", "acme"), ("expired", "acme"), ("quokka", "acme/quokka")):
        memory.token_create(name, grants=[f"{space}=write"])
    memory.capture([said("I live in Zanzibar.")], space="acme/quokka")
    memory.consolidate(space="acme")
    gone = note(memory, "The zanzibar deal is off", space="acme")
    note(memory, "The office is in Oslo", space="acme")
    memory.backup("backup.db")
    memory.erase(gone)
    memory.erase(space="acme/quokka")
    memory.token_revoke(principal="revoked")
    memory.token_revoke(principal="expired", at="2020-01-01")
    return memory


def is_as_it_was_left(memory, db):
    assert statuses(memory) == {"kept": "active", "revoked": "revoked", "expired": "expired"}
    assert texts(memory.records(space="/", history=True)) == ["The office is in Oslo"]
    assert not [word for word in WORDS if word in everything_stored(db).lower().replace("acme", "")]
    return memory.verify().ok


def lose(db, new_postgres):
    if "://" in db:
        return new_postgres()
    for suffix in ("", "-wal", "-shm"):
        Path(db + suffix).unlink(missing_ok=True)
    return db


def test_the_present_store_knows_what_to_remove_again(changed, db, opened):
    changed.close()
    for file in Path(changed._engine.removals.path.parent).glob("*removed*"):
        file.unlink()
    result = (memory := opened(db)).recover("backup.db")
    assert (result.revoked_again, result.suspended, result.degraded) == (3, 0, []) and result.erased_again >= 3
    Path(result.previous).unlink()
    assert is_as_it_was_left(memory, db)


def test_the_removal_list_outlives_the_store_and_holds_no_words(changed, db, opened, request):
    changed.close()
    assert not [word for word in WORDS if word.encode() in changed._engine.removals.path.read_bytes().lower()]
    db = lose(db, lambda: request.getfixturevalue("new_postgres")())
    assert (memory := opened(db)).recover("backup.db").suspended == 0
    assert is_as_it_was_left(memory, db)


def test_with_neither_the_tokens_wait_for_the_owner(changed, opened):
    memory = opened("elsewhere.db", home="elsewhere")
    for _ in range(2):  # the store now knows what has happened since the recovery, but no more than that
        result = memory.recover("backup.db")
        assert result.suspended == 4 and "Records erased since then are back" in result.degraded[0]
        assert set(statuses(memory).values()) == {"suspended"}
    memory.token_revoke(principal="revoked")
    for name in ("kept", "revoked"):
        memory.token_renew(principal=name)
    assert [statuses(memory)[name] for name in ("kept", "revoked", "expired")] == ["active", "revoked", "suspended"]


def test_one_tenant_is_restored_alone(changed, db):
    note(changed, "Written later", space="acme")
    note(changed, "The walrus is fed at noon", space="other")
    changed.recover("backup.db", space="acme")
    assert sorted(texts(changed.records(space="/", history=True))) == [
        "The office is in Oslo",
        "The walrus is fed at noon",
    ]
    assert texts(changed.recall("where do we work?", space="acme")) == ["The office is in Oslo"]
    assert changed.verify().ok and changed.consolidate(space="/").status == "ok"
    for space, code in (("acme/quokka", "invalid_argument"), ("other", "not_found")):
        with refused(code):
            changed.recover("backup.db", space=space)


def test_each_server_keeps_the_others_removals_and_applies_what_the_store_has_lost(new_postgres, serve, opened):
    url, homes = new_postgres(), [str(Path(name).absolute()) for name in "ab"]
    a, b = (serve("--db", url, REMANENT_HOME=home) for home in homes)
    owner = opened(a.url, token=a.token)
    secret, gone = owner.token_create("bot", grants=["acme=write"]).secret, note(owner, "The zanzibar deal")
    with Memory(url, home="admin", background=False) as direct:
        direct.backup("backup.db")
    owner.erase(gone)
    owner.token_revoke(principal="bot")
    eventually(lambda: sql(f"{homes[1]}/removed.db", "SELECT 1 FROM marks WHERE mark LIKE '%revoked%'"))
    for server in (a, b):
        server.kill()
    sql(POSTGRES, f"ALTER DATABASE {url.rpartition('/')[2]} ALLOW_CONNECTIONS false")

    with Memory(url := new_postgres(), home=homes[1], background=False) as through_b:
        assert through_b.recover("backup.db").erased_again == 1
        assert statuses(through_b) == {"owner": "active", "bot": "revoked"}
    with Memory(url := new_postgres(), home="admin", background=False) as uninformed:
        assert uninformed.recover("backup.db").suspended == 2
        for name in ("owner", "bot"):
            uninformed.token_renew(principal=name)
    b = serve("--db", url, REMANENT_HOME=homes[1])
    with refused("unauthenticated", "revoked"):
        opened(b.url, token=secret).stats()
    assert opened(b.url, token=a.token).stats().records == 0


def test_a_fact_that_was_rewritten_and_then_erased_stays_erased(memory):
    for session in "ab":
        memory.capture([said("I live in Zermatt.")], session=session)
    memory.consolidate()
    memory.backup("backup.db")
    memory.erase(memory.erase(space="personal", session="a").rewritten[0])
    memory.recover("backup.db")
    assert texts(memory.records(kinds="fact", history=True)) == [] and memory.verify().ok


@pytest.mark.parametrize("space", [None, "acme"])
def test_a_later_backup_brings_back_nothing_of_what_was_removed_from_an_earlier(memory, opened, db, space):
    ines = opened(db, actor="quokka")
    first = note(memory, "Bo has gout in a toe", space="acme")
    note(ines, "An early note", space="acme")
    memory.backup("early.db")
    memory.revise(first, "Bo has gout in a knee")
    note(ines, "A late note", space="acme")
    memory.token_create("quokka", grants=["acme=write"])
    memory.backup("late.db")
    memory.recover("early.db")
    memory.erase(first)
    assert any("before-recover" in place for place in memory.erase(principal="quokka").unreachable)
    memory.recover("late.db", space=space)
    assert texts(memory.records(space="/", history=True)) == [] and statuses(memory) == {} and memory.verify().ok
    assert "quokka" not in {event.actor for event in memory.audit().events}
