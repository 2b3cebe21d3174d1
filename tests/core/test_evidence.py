import pytest

from remanent.model.relations import JUSTIFYING, RELATIONS
from tests.helpers import note, refused, said, stale, texts


@pytest.fixture
def chain(memory):
    a = note(memory, "The vendor promises 99.99% uptime", kind="decision")
    b = note(memory, "So one region is enough", derives_from=[a])
    return a, b, note(memory, "The budget needs no failover line", derives_from=[b], space="finance")


@pytest.mark.parametrize(
    ("why", "end"),
    [
        ("superseded", lambda memory, id: memory.revise(id, "The vendor promises 99%")),
        ("invalidated", lambda memory, id: memory.remember("That was a misquote", invalidates=[id])),
        ("retracted", lambda memory, id: memory.forget(id)),
        ("rejected", lambda memory, id: memory.transition(id, "rejected")),
        ("erased", lambda memory, id: memory.erase(id)),
    ],
)
def test_whatever_rests_on_a_dead_source_is_stale_at_any_depth(memory, chain, why, end):
    a, b, c = chain
    assert stale(memory, c) == set()
    end(memory, a)
    assert stale(memory, b) == stale(memory, c) == {(a, why)}
    assert {record.id for record in memory.records(stale=True, space="/").records} == {b, c}
    assert memory.recall("failover budget", space="finance").hits[0].stale[0].id == a
    assert f"STALE: rests on {a}, since {why}" in memory.brief(space="finance").text
    assert memory.reaffirm(b).changed and not memory.reaffirm(b).changed
    assert stale(memory, b) == stale(memory, c) == set()
    assert memory.verify().ok


def test_restoring_a_source_clears_staleness(memory, chain):
    memory.forget(chain[0])
    memory.restore(chain[0])
    assert stale(memory, chain[2]) == set()


@pytest.mark.parametrize("mend", [lambda m, id: m.reaffirm(id), lambda m, id: m.revise(id, "Still no failover line")])
def test_mending_one_record_leaves_its_source_stale_and_it_can_go_stale_again(memory, chain, mend):
    a, b, c = chain
    memory.forget(a)
    mended = mend(memory, c).record
    assert (mended.stale, mended.sources, stale(memory, b)) == ([], [b], {(a, "retracted")})
    memory.forget(b)
    assert stale(memory, mended.id) == {(b, "retracted")}


def test_what_does_not_make_a_record_stale(memory):
    expired = note(memory, "A passing fact", expires_at="2020-01-01")
    dead = note(memory, "Known to be wrong")
    memory.forget(dead)
    accepted, replaced, refuted = note(memory, "Go", kind="decision"), note(memory, "Draft"), note(memory, "Rumour")
    sources = [expired, dead, accepted, replaced, refuted]
    resting = note(memory, "Conclusion", derives_from=sources, supersedes=[replaced], invalidates=[refuted])
    memory.transition(accepted, "accepted")
    assert stale(memory, resting) == set()


def test_staleness_crosses_a_long_chain(opened, db):
    memory = opened(db, model="/no/model")
    first = last = note(memory, "root")
    for i in range(60):
        last = note(memory, f"step{i}", derives_from=[last])
    memory.forget(first)
    assert (stale(memory, last), memory.get(last).record.depth) == ({(first, "retracted")}, 60)
    assert memory.call("why", id=last)["truncated"]


def test_why_leads_down_to_the_words_said(memory):
    (turn,) = memory.capture([said("We are moving to Bergen in May")]).ids
    fact = note(memory, "The office is in Bergen", derives_from=[turn])
    (source,) = memory.why(note(memory, "Book flights to Bergen", derives_from=[fact])).sources
    assert (source.id, source.was) == (fact, "live")
    assert [(node.record.text, node.record.origin) for node in source.sources] == [
        ("We are moving to Bergen in May", "user")
    ]


def test_a_correction_reaches_back_to_the_turn(memory):
    (turn,) = memory.capture([said("Our office is in Oslo")]).ids
    new = memory.revise(note(memory, "Office: Oslo", derives_from=[turn]), "Office: Bergen").record.id
    (fix,) = memory.recall("Oslo", kinds=["turn"]).hits[0].corrections
    assert (fix.why, fix.successor, fix.text) == ("superseded", new, "Office: Bergen")
    memory.forget(new)
    assert {fix.why for fix in memory.get(turn).record.corrections} == {"retracted"}


@pytest.mark.parametrize("relation", sorted(RELATIONS.keys() - {*JUSTIFYING, "blob"}))
def test_a_link_shows_at_both_ends_and_stays_as_history(memory, relation):
    a, b = note(memory, "first"), note(memory, "second")
    made = memory.link(a, relation, b)
    assert made.changed and not memory.link(a, relation, b).changed
    assert memory.get(a).links == memory.get(b).links == [made.link]
    assert memory.get(b).record.standing == (RELATIONS[relation].ends or "live")
    assert memory.unlink(a, relation, b).link.valid_until
    (kept,) = memory.get(b).links
    assert kept.valid_until and memory.get(b).record.standing == "live"
    assert memory.get(b).record.valid_until is None and memory.verify().ok


@pytest.mark.parametrize("relation", ["supersedes", "derives_from"])
def test_cycles_are_refused(memory, relation):
    a, b, c = (note(memory, text) for text in "abc")
    memory.link(a, relation, b)
    memory.link(b, relation, c)
    with refused("conflict", "cycle"):
        memory.link(c, relation, a)
    with refused("invalid_argument", "itself"):
        memory.link(a, relation, a)


def test_supersession_neither_forks_nor_leaves_a_top_level_space(memory):
    old = note(memory, "old", space="a/x")
    with refused("invalid_argument", "top-level"):
        memory.remember("new", space="b", supersedes=[old])
    new = note(memory, "new", space="a/y", supersedes=[old])
    with refused("conflict", new):
        memory.remember("rival", space="a/y", supersedes=[old])
    assert texts(memory.records(space="/")) == ["new"]
