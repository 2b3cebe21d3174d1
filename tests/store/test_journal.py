import shutil

import pytest

from tests.helpers import note, said, sql


@pytest.fixture
def history(memory):
    first = note(memory, "first")
    note(memory, "second", derives_from=[first])
    memory.forget(first, reason="why not")
    memory.capture([said("last")])
    checked = memory.verify()
    assert (checked.ok, checked.events, checked.degraded) == (True, 4, [])
    return first


CUT_TAIL = "DELETE FROM events WHERE seq = 4; DELETE FROM records WHERE text = 'last'"


@pytest.mark.parametrize(
    ("tampering", "code"),
    [
        ("UPDATE records SET text = 'edited' WHERE text = 'second'", "altered_row"),
        ("UPDATE records SET origin = 'agent'", "altered_row"),
        ("UPDATE records SET standing = 'live', retracted = NULL", "altered_row"),
        ("UPDATE links SET valid_until = 1", "altered_row"),
        ("UPDATE acts SET reason = 'other'", "altered_row"),
        ("DELETE FROM links", "missing_row"),
        ("INSERT INTO tombstones SELECT chain, 'forged', 'salt' FROM links", "unjournalled_row"),
        ("DELETE FROM events WHERE seq = 2", "missing_event"),
        ("UPDATE events SET body = replace(body, 'forget', 'restore')", "altered_event"),
        ("UPDATE events SET signature = (SELECT signature FROM events WHERE seq = 1) WHERE seq = 2", "bad_signature"),
        ("DELETE FROM signers", "bad_signature"),
        (CUT_TAIL, "cut_tail"),
        ("DELETE FROM events; DELETE FROM records; DELETE FROM links; DELETE FROM acts", "cut_tail"),
    ],
)
def test_verify_exposes_tampering(memory, db, history, tampering, code):
    sql(db, tampering)
    checked = memory.verify()
    assert not checked.ok and code in {problem.code for problem in checked.problems}


def test_a_later_change_does_not_launder_an_edit(memory, db, history, cli):
    sql(db, "UPDATE records SET text = 'edited' WHERE text = 'first'")
    memory.restore(history)
    assert [problem.id for problem in memory.verify(history).problems] == [history]
    assert memory.verify(memory.records(kinds=["turn"]).records[0].id).ok
    assert "NOT VERIFIED" in cli("verify", status=1).stdout


def test_later_writes_do_not_bury_a_cut_tail_until_it_is_put_on_record(memory, db, history):
    sql(db, CUT_TAIL)
    assert all("lost events" in memory.capture([said(f"more {i}")]).degraded[0] for i in range(3))
    assert [problem.code for problem in memory.verify().problems] == ["cut_tail"]
    assert memory.rewind("restored from a snapshot").chains == 1
    assert memory.verify().ok


def test_a_missing_bound_is_degraded(memory, history, opened):
    memory.backup("copy.db")
    checked = opened("copy.db").verify()
    assert checked.ok and "cut tail" in checked.degraded[0]


def test_the_chain_holds_nothing_that_a_caller_wrote(agent, db):
    id = note(agent, "walrus", space="walrus/walrus", ref="walrus", tags=["walrus"], title="walrus")
    agent.forget(id, reason="walrus")
    events = str(sql(db, "SELECT * FROM events"))
    assert id in events and "walrus" not in events and "helper" not in events


def test_each_top_level_space_has_its_own_chain(memory, db):
    for space in ("a", "a/b", "c"):
        memory.remember("x", space=space)
    assert sorted(sql(db, "SELECT max(seq) FROM events GROUP BY chain")) == [(1,), (2,)]
    assert memory.within("a").verify().events == 2


def test_keys_are_made_on_first_use_for_their_owner_alone_and_may_be_lost(memory, history, home, opened, db):
    assert (home / "keys" / "journal.key").stat().st_mode & 0o777 == 0o600
    shutil.rmtree(home / "keys")
    later = opened(db)
    later.remember("signed by a new key")
    checked = later.verify()
    assert checked.ok and [(signer.events, signer.local) for signer in checked.signers] == [(4, False), (1, True)]
