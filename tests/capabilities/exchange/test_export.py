import json
from pathlib import Path

import pytest

from tests.helpers import note, refused, said, stale, texts


@pytest.fixture
def rich(memory, agent):
    (turn, _) = memory.capture(
        [said("Vi flytter til Bergen\u2028🙂", name="Ines", at="2024-01-02T03:04:05.678901Z"), said("log", "tool")],
        session="s",
        space="acme/a",
    ).ids
    fact = note(
        memory,
        "Office: Oslo",
        space="acme/a",
        kind="fact",
        ref="office",
        key="k",
        derives_from=[turn],
        tags=["x"],
        data={"n": 1.5},
    )
    resting = note(agent, "Fly to Oslo", space="acme/b", derives_from=[fact], private=True, tier="mid", confidence=0.3)
    memory.revise(fact, "Office: Bergen", reason="moved")
    agent.reaffirm(resting)
    decision = note(
        memory,
        "Adopt Rust",
        space="acme/b",
        kind="decision",
        citations=[{"uri": "u", "accessed_at": "2024-01-01"}],
        pinned=True,
    )
    memory.transition(decision, "rejected", reason="cost", evidence=[turn])
    memory.link(decision, "causes", fact)
    memory.unlink(decision, "causes", fact)
    memory.forget(
        note(memory, "Wrong", space="acme/b", invalidates=[note(memory, "Doubted", space="acme/b")]), reason="oops"
    )
    doomed = note(memory, "To be erased", space="acme/b")
    note(memory, "Left behind", space="acme/b", derives_from=[doomed])
    memory.erase(doomed)
    return memory


def everything(*readers):
    listed = [(reader, record) for reader in readers for record in reader.records(space="/", history=True).records]
    return {record.id: reader.call("get", id=record.id) for reader, record in listed}


def test_export_then_import_keeps_every_record_link_standing_and_time(rich, agent, opened):
    exported = rich.export("out.jsonl")
    copy = opened("copy.db")
    assert copy.import_("out.jsonl", dry_run=True).added == exported.records == 9
    assert copy.stats().records == 0
    imported = copy.import_("out.jsonl")
    assert (imported.added, imported.links, imported.skipped, imported.degraded) == (9, exported.links, {}, [])
    assert everything(copy, opened("copy.db", actor="helper")) == everything(rich, agent)
    copy.export("again.jsonl")
    assert Path("again.jsonl").read_text() == Path("out.jsonl").read_text()
    assert copy.verify().ok and texts(copy.recall("office", space="acme", kinds=["fact"])) == ["Office: Bergen"]
    again = copy.import_("out.jsonl")
    assert (again.added, again.duplicates, again.links) == (0, 9, 0)


def test_importing_into_a_space_keeps_the_layout_and_the_staleness(rich):
    rich.export("out.jsonl")
    assert [rich.import_("out.jsonl", space="copy").added for _ in range(2)] == [9, 0]
    assert [found.space for found in rich.spaces(space="copy").spaces] == ["copy/a", "copy/b"]
    (left,) = rich.records(space="copy", stale=True).records
    assert {why for _, why in stale(rich, left.id)} == {"erased"}


def test_a_filtered_export_counts_the_links_that_it_leaves_out(rich):
    exported = rich.export("out.jsonl", space="acme/a", kinds=["fact"])
    assert (exported.records, exported.links) == (2, 1)
    assert exported.skipped["a link to a record that was not exported"] > 0


def test_an_agent_cannot_import_words_as_the_users(rich, opened):
    rich.export("out.jsonl")
    agent = opened("other.db", actor="bot")
    assert "admin" in agent.import_("out.jsonl").degraded[0]
    records = agent.records(space="/", history=True).records
    assert {(record.origin, record.author) for record in records} == {("agent", "bot"), ("tool", "bot")}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_an_export_survives_being_saved_by_other_tools(rich, opened, encoding):
    rich.export("out.jsonl")
    Path("saved.jsonl").write_bytes(("\r\n" + Path("out.jsonl").read_text().replace("\n", "\r\n\r\n")).encode(encoding))
    imported = opened("copy.db").import_("saved.jsonl")
    assert (imported.added, imported.skipped, imported.degraded) == (9, {}, [])


def test_what_cannot_be_read_is_counted_and_the_rest_is_kept(memory, opened):
    for text in ("one", "two", "three"):
        memory.remember(text)
    memory.export("out.jsonl")
    header, one, two, three, _ = Path("out.jsonl").read_text().splitlines()
    no_origin = json.dumps({key: value for key, value in json.loads(two).items() if key != "origin"})
    Path("out.jsonl").write_text("\n".join([header, one, no_origin, '{"type": "song"}', three[:30]]))
    imported = opened("copy.db").import_("out.jsonl")
    assert imported.skipped == {
        "a record whose `origin` is not valid": 1,
        "a line of an unknown type": 1,
        "a torn last line": 1,
    }
    assert imported.added == 1 and "cut short" in imported.degraded[0]


@pytest.mark.parametrize("content", [b"", b"[1, 2]", b"\xff\x00\xfe\x80\x81", b'{"format": "remanent", "version": 2}'])
def test_a_file_that_is_no_export_is_refused(memory, content):
    Path("in").write_bytes(content)
    with refused("unreadable_input", "in"):
        memory.import_("in")


def test_a_record_whose_source_was_lost_on_the_way_arrives_stale(memory, opened):
    source = note(memory, "source")
    resting = note(memory, "conclusion", derives_from=[source])
    memory.export("out.jsonl")
    Path("out.jsonl").write_text(Path("out.jsonl").read_text().replace('"text": "source"', '"text": source'))
    copy = opened("copy.db")
    assert any("1 line could not be read" in note for note in copy.import_("out.jsonl").degraded)
    assert stale(copy, resting) == {(source, "erased")}


def test_export_overwrites_nothing_unasked(memory, home):
    memory.remember("x")
    Path("out").write_text("precious")
    with refused("conflict", "overwrite"):
        memory.export("out")
    with refused("invalid_argument", "part of the store"):
        memory.export(home / "keys" / "journal.key", overwrite=True)
    assert Path("out").read_text() == "precious"
    assert memory.export("out", overwrite=True).records == 1
