from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from remanent.model.kinds import KINDS
from tests.helpers import note, only_sqlite, refused, said, texts


def test_every_field_that_is_the_callers_comes_back(memory):
    fields = {
        "space": "acme/api", "kind": "fact", "title": "Database", "data": {"entity": "staging", "n": [1, None]},
        "tags": ["infra", "db"], "key": "db", "ref": "r1", "session": "s", "speaker": "Ines",
        "priority": 8, "confidence": 0.75, "pinned": True, "private": True, "source_uri": "file:///notes.md",
        "source_span": {"start": 3, "end": 9}, "recall_id": "abc", "at": "2025-01-02T03:04:05.000006Z",
        "valid_from": "2025-01-01T00:00:00Z", "valid_until": "2099-01-01T00:00:00Z",
        "expires_at": "2098-01-01T00:00:00Z",
    }  # fmt: skip
    id = memory.call("remember", text="Staging runs Postgres 16", citations=["https://example.org"], **fields)[
        "record"
    ]["id"]
    stored = memory.call("get", id=id)["record"]
    assert {name: stored[name] for name in fields} == fields
    assert (stored["citations"][0]["uri"], stored["confidence_tier"]) == ("https://example.org", "likely")


@only_sqlite
@pytest.mark.parametrize(
    "kind", [name for name, kind in KINDS.items() if kind.made_by == "remember" and not kind.optional]
)
def test_each_kind_is_stored_and_recalled(memory, kind):
    memory.remember("The lighthouse is painted red", kind=kind, data=dict.fromkeys(KINDS[kind].required, "low"))
    assert [hit.kind for hit in memory.recall("lighthouse").hits] == [kind]


@settings(max_examples=40, deadline=None, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), min_size=1).filter(str.strip))
def test_any_text_comes_back_and_is_a_valid_query(memory, text):
    assert memory.get(note(memory, text, title=text, data={text: text})).record.text == text
    assert memory.recall(text).recall_id


def test_nul_and_lone_surrogates_are_replaced(memory):
    record = memory.remember("a\0b \ud83d \ud83d\ude00 <|endoftext|>", data={"k\0": "\udc00"}, tags=["\0"]).record
    assert (record.text, record.data, record.tags) == ("a�b � 😀 <|endoftext|>", {"k�": "�"}, ["�"])
    assert memory.verify().ok


def test_the_channel_decides_origin(memory, agent):
    assert memory.remember("one").record.origin == "user"
    written = agent.remember("two").record
    assert (written.origin, written.author) == ("agent", "helper")
    with refused("invalid_argument", "origin"):
        agent.call("remember", text="three", origin="user")
    messages = [said("Hello there", role) for role in ("user", "assistant", "tool", "system")]
    for writer, session, first in ((memory, "a", "user"), (agent, "b", "agent")):
        turns = [writer.get(id).record for id in writer.capture(messages, session=session).ids]
        assert [turn.origin for turn in turns] == [first, "agent", "tool", "service"]
        assert turns[0].speaker == "user"


def test_a_revision_takes_the_revisers_origin_and_keeps_the_rest(memory, agent):
    old = memory.remember("Use tabs", kind="preference", ref="style", tags=["code"], priority=9).record
    new = agent.revise("style", "Use spaces", reason="asked to").record
    assert (new.origin, new.kind, new.ref, new.tags, new.priority) == ("agent", "preference", "style", ["code"], 9)
    before = memory.get(old.id).record
    assert (before.text, before.standing, before.valid_until) == ("Use tabs", "superseded", new.at)
    assert memory.get("style").record.id == memory.get(old.id, head=True).record.id == new.id
    assert [act.reason for act in memory.get(new.id).history] == ["asked to"]
    with refused("conflict", new.id):
        memory.revise(old.id, "Use both")


def test_a_ref_makes_a_retry_safe(memory):
    first = memory.remember("Ship on Monday", ref="plan")
    again = memory.remember("Ship on Monday", ref="plan")
    assert (again.record.id, again.changed) == (first.record.id, False)
    with refused("conflict", "revise"):
        memory.remember("Ship on Tuesday", ref="plan")
    assert memory.verify().events == 1


def test_a_late_retry_does_not_undo_a_revision(memory):
    memory.remember("Ines is on call", ref="rota", key="on-call")
    memory.revise("rota", "Tomas is on call")
    with refused("conflict"):
        memory.remember("Ines is on call", ref="rota", key="on-call")
    assert texts(memory.records()) == ["Tomas is on call"]


def test_an_agents_report_does_not_displace_the_users_own_words(memory, agent):
    assert [writer.capture([said("Ship it")]).added for writer in (agent, memory, agent, memory)] == [1, 1, 0, 0]
    assert [record.origin for record in memory.records().records] == ["user", "agent"]


def test_a_ref_in_two_spaces_needs_one_named(memory):
    note(memory, "one", ref="plan", space="a")
    other = note(memory, "two", ref="plan", space="b")
    with refused("conflict", "several"):
        memory.get("plan")
    assert memory.get("plan", space="b").record.id == other


def test_the_same_key_supersedes_its_holder_in_that_space_only(memory):
    first = note(memory, "The office is in Oslo", key="office")
    elsewhere = note(memory, "The office is in Rome", key="office", space="other")
    assert note(memory, "The office is in Oslo", key="office") == first
    note(memory, "The office is in Bergen", key="office")
    assert [memory.get(id).record.standing for id in (first, elsewhere)] == ["superseded", "live"]


def test_similar_names_what_a_record_may_repeat_or_outdate(memory):
    old = note(memory, "Staging runs Postgres 15")
    note(memory, "The cat is called Miso")
    assert [hit.id for hit in memory.remember("Staging runs Postgres 16").similar] == [old]


def test_tiers_and_expiry(memory):
    short = memory.remember("Door code changes soon", tier="short").record
    assert short.expires_at - short.created_at == timedelta(hours=6)
    gone = note(memory, "The ferry strike is on", expires_at=datetime.now(UTC) - timedelta(seconds=1))
    assert memory.get(gone).record.standing == "expired"
    assert texts(memory.recall("ferry strike")) == []
    assert memory.restore(gone).affected == [gone]
    assert texts(memory.recall("ferry strike")) == ["The ferry strike is on"]


def test_capture_knows_a_message_by_ref_else_by_session_role_time_and_text(memory):
    monday = said("Same again", at="2025-06-02T10:00:00Z")
    batch = [monday, said("With a ref", ref="m1"), {"role": "assistant", "content": "No time given"}]
    first, second = memory.capture(batch, session="s"), memory.capture(batch, session="s")
    assert (first.added, second.added, second.duplicates, second.ids) == (3, 0, 3, first.ids)
    different = [monday | {"at": "2025-06-03T10:00:00Z"}, monday | {"role": "assistant"}, said("Same again")]
    assert memory.capture(different, session="s").added == 3
    assert memory.capture([monday], session="other").added == 1


def test_capture_keeps_a_second_yes_and_passes_over_what_has_no_words(memory):
    blocks = {"role": "assistant", "content": [{"type": "text", "text": "Production too?"}]}
    messages = [said("yes"), {"role": "assistant", "content": None}, blocks, said("yes"), said("yes")]
    first = memory.capture(messages)
    assert (first.added, first.empty, first.duplicates, first.ids[1]) == (3, 1, 1, None)
    assert memory.capture(messages).ids == first.ids
    assert texts(memory.records(order="oldest")) == ["yes", "Production too?", "yes"]


def test_new_words_are_not_covered_by_an_old_acceptance(memory, agent):
    id = note(memory, "Use Kafka", kind="decision", ref="queue")
    memory.transition(id, "accepted")
    assert agent.revise("queue", pinned=True).record.state == "accepted"
    assert agent.revise("queue", "Use Redis").record.state == "proposed"


def test_updating_a_private_record_by_key_keeps_it_private(memory):
    memory.remember("Salary is 90k", key="pay", private=True)
    assert memory.remember("Salary is 95k", key="pay").record.private
    assert texts(memory.records()) == ["Salary is 95k"]


def test_a_capture_is_all_or_nothing(memory):
    memory.capture([said("first", ref="m1")])
    with refused("conflict", "m1"):
        memory.capture([said("new"), said("changed", ref="m1")])
    assert texts(memory.records()) == ["first"]


def nested(levels):
    return {"k": nested(levels - 1)} if levels else 1


@only_sqlite
@pytest.mark.parametrize(
    ("operation", "arguments", "code", "mentioning"),
    [
        ("remember", {}, "invalid_argument", "`text`"),
        ("remember", {"text": "  "}, "invalid_argument", "blank"),
        ("remember", {"text": 5}, "invalid_argument", "string"),
        ("remember", {"text": "x", "tgs": ["a"]}, "invalid_argument", "'tags'"),
        ("remember", {"text": "x", "kind": "fcat"}, "invalid_argument", "'fact'"),
        ("remember", {"text": "x", "kind": "turn"}, "invalid_argument", "capture"),
        ("remember", {"text": "x", "kind": "fact", "data": {"entity": 1}}, "invalid_argument", "data.entity"),
        ("remember", {"text": "x", "space": "a//b"}, "invalid_argument", "not a space"),
        ("remember", {"text": "x", "space": ""}, "invalid_argument", "not a space"),
        ("remember", {"text": "x", "at": "last week"}, "invalid_argument", "2026-01-31"),
        ("remember", {"text": "x", "at": "0001-01-01T00:00:00+10:00"}, "invalid_argument", "`at`"),
        ("remember", {"text": "x", "confidence": float("nan")}, "invalid_argument", "confidence"),
        ("remember", {"text": "x", "data": {"a": float("inf")}}, "invalid_argument", "data"),
        ("remember", {"text": "x", "data": {"a": object()}}, "invalid_argument", "data"),
        ("remember", {"text": "x", "derives_from": ["nothing"]}, "not_found", "nothing"),
        ("remember", {"text": "é" * (2**19 + 1)}, "too_large", "1,048,576"),
        ("remember", {"text": "x", "data": nested(33)}, "too_large", "32"),
        ("recall", {"query": "x" * (2**15 + 1)}, "too_large", "32,768"),
        ("recall", {"query": "x", "limit": 0}, "invalid_argument", "limit"),
        ("capture", {"messages": [said("x")] * 10_001}, "too_large", "10,000"),
        ("capture", {"messages": [said("x"), {"text": "y"}]}, "invalid_argument", "messages[1].role"),
        ("capture", {"messages": [said("x", origin="user")]}, "invalid_argument", "origin"),
        ("revise", {"id": "nothing", "text": "x"}, "not_found", "recall"),
        ("records", {"cursor": "nonsense"}, "invalid_argument", "cursor"),
        ("rember", {}, "invalid_argument", "'remember'"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_input_is_explained_and_changes_nothing(memory, operation, arguments, code, mentioning):
    with refused(code, mentioning) as caught:
        memory.call(operation, **arguments)
    assert caught.value.hint
    assert (memory.stats().records, memory.stats().events) == (0, 0)


def test_the_limits_themselves_are_allowed(opened, db):
    memory = opened(db, model="/no/model")
    assert len(memory.remember("word " * (2**20 // 5), data=nested(32)).record.text) > 1_000_000
    assert memory.capture([said(f"message {i}") for i in range(10_000)]).added == 10_000
    assert memory.recall("word " * (2**15 // 5)).hits
