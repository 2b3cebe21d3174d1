import pytest

from tests.capabilities.consolidation.support import derived, tell
from tests.helpers import everything_stored, note, only_sqlite, said, stale

OFFICE = "The office is in Oslo."


def said_thrice(memory, first=OFFICE):
    turns = [tell(memory, text, day, session=f"s{day}") for day, text in enumerate((first, OFFICE, OFFICE), 1)]
    memory.consolidate()
    return turns


@pytest.mark.parametrize("by", ["session", "id"])
def test_a_fact_that_other_turns_ground_is_written_anew_from_them(memory, db, by):
    first, *others = said_thrice(memory, "The office is located in Oslo.")
    (old,) = derived(memory)
    resting = note(memory, "Ship parcels to Norway", derives_from=[old.id])
    erased = memory.erase(first) if by == "id" else memory.erase(space="personal", session="s1")
    (fact,) = derived(memory)
    assert (fact.text, sorted(fact.sources), fact.stale, fact.session) == (OFFICE, sorted(others), [], "s2")
    assert erased.rewritten == [fact.id] and fact.data["evidence"][0]["id"] == others[0]
    assert (memory.get(resting).record.sources, stale(memory, resting)) == ([fact.id], set())
    assert "located" not in everything_stored(db) and memory.verify().ok

    tell(memory, "The office moved to Bergen.", 9)
    memory.consolidate()
    assert [fact.text for fact in derived(memory)] == ["The office moved to Bergen."]


@pytest.mark.parametrize("fate", ["forgotten", "replaced", "edited", "pinned", "contradicted"])
def test_a_fact_that_is_written_anew_stands_as_it_stood(memory, fate):
    first, *_ = said_thrice(memory)
    (old,) = derived(memory)
    {
        "forgotten": lambda: memory.forget(old.id, reason="not so"),
        "replaced": lambda: tell(memory, "The office moved to Bergen.", 9),
        "edited": lambda: memory.revise(old.id, "The office is in Tromsø."),
        "pinned": lambda: memory.revise(old.id, pinned=True),
        "contradicted": lambda: tell(memory, "The office is in Bergen.", 9),
    }[fate]()
    memory.consolidate()

    def beliefs():
        facts = memory.records(kinds=["fact"]).records
        opened = memory.records(kinds=["contradiction"], state=["open"]).total
        corrected = [bool(turn.corrections) for turn in memory.records(session="s2", kinds=["turn"]).records]
        return (
            {(f.text, f.pinned, len(f.stale), len(f.contradictions)) for f in facts},
            opened,
            fate == "pinned" or corrected,
        )

    before = beliefs()
    memory.erase(first)
    assert beliefs() == before and memory.verify().ok


def test_forgetting_one_session_leaves_a_fact_that_others_ground(memory):
    said_thrice(memory)
    memory.forget(space="personal", session="s1")
    assert [fact.text for fact in derived(memory)] == [OFFICE]


def test_a_fact_that_is_erased_by_name_stays_gone_and_its_turns_are_named(memory):
    turns = said_thrice(memory)
    erased = memory.erase(derived(memory)[0].id)
    memory.consolidate()
    assert derived(memory) == [] and erased.rewritten == [] and set(turns) <= set(erased.remaining)


def test_an_entitys_persona_goes_with_it_and_what_still_names_it_is_listed(memory):
    entity = memory.entity_register("Marisol Quenneville", aliases=["MQ"]).record.id
    fact = note(memory, "MQ owns the billing service", kind="fact")
    persona = memory.persona("MQ").record.id
    erased = memory.erase(entity)
    assert set(erased.affected) == {entity, persona} and erased.remaining == [fact]


@only_sqlite
def test_the_turns_beside_an_erased_one_are_summed_up_again(memory):
    texts = ["We must move the billing queue.", "Zephyrine has the root login.", "The ledger needs a new index."]
    ids = memory.capture([said(text, at="2025-03-01") for text in texts], session="s").ids
    memory.consolidate()
    memory.erase(ids[1])
    memory.consolidate()
    (episode,), (summary,) = derived(memory, "episode"), derived(memory, "conversation")
    assert set(episode.sources) == {ids[0], ids[2]} and texts[0] in summary.text


def test_a_shared_copy_is_written_anew_with_its_fact(memory):
    first, *_ = said_thrice(memory)
    memory.share(derived(memory)[0].id, "team")
    (fact,) = memory.erase(first).rewritten
    (copy,) = memory.records(space="team").records
    assert (copy.text, copy.sources, copy.stale) == (OFFICE, [fact], []) and memory.verify().ok
