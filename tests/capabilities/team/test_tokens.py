import json

import pytest

from remanent.capabilities.team.tokens import authenticate
from remanent.memory import OPERATIONS
from tests.helpers import note, refused, said, sql, texts


@pytest.fixture
def holder(memory):
    """The store as a server shows it to the holder of a new token."""

    def issue(name, *grants, **options):
        secret = memory.token_create(name, grants=grants, **options).secret
        return memory._as(authenticate(memory._engine.database, secret))

    return issue


def test_tokens_are_stored_hashed_listed_expired_and_revoked(memory, db):
    first, second, third = (memory.token_create("ines", grants={"acme": "write"}, person=True) for _ in range(3))
    assert first.secret not in str(sql(db, "SELECT * FROM tokens")) + str(memory.call("tokens"))
    memory.token_revoke(first.token.id)
    memory.token_revoke(second.token.id, at="2020-01-01")
    assert [token.status for token in memory.tokens().tokens] == ["revoked", "expired", "active"]
    assert [(p.name, p.person, p.tokens, p.grants) for p in memory.principals().principals] == [
        ("ines", True, 1, ["acme=write"])
    ]
    for issued, why in ((first, "revoked"), (second, "expired")):
        with refused("unauthenticated", why):
            authenticate(memory._engine.database, issued.secret)
    assert memory.remember(f"Mine is {third.secret}").redacted == 1 and memory.verify().ok
    sql(db, "UPDATE tokens SET revoked_at = NULL")
    assert not memory.verify().ok


@pytest.mark.parametrize(
    ("principal", "grant"),
    [("*", "a=read"), ("bot-*", "a=read"), (" ", "a=read"), ("bot", "a/*=read"), ("bot", "a=all"), ("bot", "a")],
)
def test_a_wildcard_is_no_principal_and_no_grant(memory, principal, grant):
    with refused("invalid_argument"):
        memory.token_create(principal, grants=[grant])


def test_a_grant_covers_its_subtree_at_its_level(memory, holder):
    readable, writable = note(memory, "walrus one", space="acme/docs"), note(memory, "walrus two", space="acme/api/v1")
    bot = holder("bot", "acme=read", "acme/api=write")
    assert len(bot.recall("walrus").hits) == 2 and bot.remember("three").record.space == "acme/api"
    assert bot.forget(writable).affected == [writable]
    for attempt in (
        lambda: bot.forget(readable),
        lambda: bot.remember("x", supersedes=[readable]),
        lambda: bot.remember("x", space="acme"),
        lambda: bot.erase(writable),
    ):
        with refused("forbidden"):
            attempt()
    assert holder("lead", "acme/api=admin").erase(writable).affected == [writable]


def test_only_a_person_or_a_relay_writes_a_users_words(holder):
    for writer, origin in (
        (holder("bot", "/=admin"), "agent"),
        (holder("chat", "/=write", relay=True), "user"),
        (holder("ines", "/=write", person=True), "user"),
    ):
        name = writer._caller.name
        turn = writer.get(writer.capture([said("hello", name="Tomas")], session=name).ids[0]).record
        assert (turn.origin, turn.author, turn.speaker) == (origin, name, "Tomas")
        assert writer.remember("x").record.origin == ("user" if name == "ines" else "agent")


def test_an_agent_admin_cannot_mint_its_way_to_a_users_words(holder):
    bot = holder("bot", "/=admin")
    holder("ines", "a=read", person=True)
    for name, options in (("new", {"person": True}), ("new", {"relay": True}), ("ines", {}), ("owner", {})):
        with refused("forbidden", "relay"):
            bot.token_create(name, grants=["/=write"], **options)


def test_a_link_from_elsewhere_shows_nothing_of_its_other_end(memory, holder):
    hidden = note(memory, "The merger is off", space="board")
    seen = note(memory, "Hiring is paused", space="staff", derives_from=[hidden])
    memory.link(hidden, "causes", seen)
    memory.forget(hidden)
    reader = holder("bot", "staff=read")
    shown = json.dumps(
        [reader.call("get", id=seen), reader.call("why", id=seen), reader.call("brief"), reader.call("verify")]
    )
    assert hidden not in shown and "merger" not in shown and "board" not in shown
    assert reader.get(seen).record.stale and reader.stats().links == 0
    assert texts(reader.records(space="/")) == ["Hiring is paused"]


def test_only_an_admin_of_the_whole_store_manages_it(holder):
    lead = holder("lead", "acme=admin")
    for operation in (operation for operation in OPERATIONS.values() if operation.whole_store):
        with refused("forbidden"):
            lead.call(operation.name, **operation.example)
