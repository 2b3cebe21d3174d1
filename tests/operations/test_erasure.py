"""Erasure is complete, and no wider than asked."""

import pytest

from remanent import Guard
from tests.curate.support import derived, tell
from tests.efforts.support import add, contents
from tests.helpers import everything_stored, note, only_sqlite, refused, said, stale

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


def test_only_the_versions_that_hold_the_words_go(memory, db):
    source = note(memory, "Call Zephyrine on the old number before noon on any weekday")
    first = note(memory, "To do", data={"why": {"said": memory.get(source).record.text}}, derives_from=[source])
    cleaned = memory.revise(first, data={"why": "see the address book"}).record.id
    unrelated = note(memory, "Mornings are best", data={"kind": "weekday"}, derives_from=[source])
    assert set(memory.erase(source).affected) == {source, first}
    assert stale(memory, cleaned) == stale(memory, unrelated) == {(source, "erased")}
    assert "Zephyrine" not in everything_stored(db) and memory.verify().ok


def test_reasons_lose_the_erased_words_and_keep_their_own(opened, db):
    def quoting(event):
        return {"action": "deny", "reason": "it tells of a secret bunker"}

    memory = opened(db, guards=[Guard("pre_feedback", quoting)])
    secret = note(memory, "Ask Zephyrine where the spare key is hidden")
    other, apart = note(memory, "Lunch is at one"), note(memory, "Lunch is at two", space="b")
    with refused("guard_denied"):
        memory.feedback(secret, "helpful")
    memory.forget(other, reason="not where the spare key is hidden; Zephyrine agrees")
    memory.forget(apart, reason="not where the spare key is hidden")
    memory.erase(secret, reason="Zephyrine asked us to")
    assert memory.get(other).record.retraction.reason == "not where the [erased]; [erased] agrees"
    assert memory.get(apart).record.retraction.reason == "not where the spare key is hidden"
    stored = everything_stored(db)
    assert "Zephyrine" not in stored and "bunker" not in stored and memory.verify().ok
    assert memory.audit(decision="guard_denied").events


@pytest.mark.parametrize("bound", [False, True])
def test_a_slug_leaves_the_compactions_that_covered_it(memory, db, bound):
    if bound:
        memory.bind("folder")
    note(memory, "Billing", kind="effort", data={"slug": "billing"})
    finding, _ = add(memory, "finding", "Zephyrine broke the ledger"), add(memory, "finding", "The queue is slow")
    compactions = [memory.compact("billing", f"Two things were found, take {n}.").record.id for n in range(2)]
    assert memory.erase(finding).affected == [finding]
    assert "zephyrine" not in everything_stored(db).lower()
    assert not any(b"zephyrine" in content.lower() for content in contents("folder").values())
    summary = memory.brief("billing").compaction
    assert (summary.head, summary.changes) == (compactions[1], 0) and memory.verify().problems == []


def test_an_erased_efforts_name_leaves_its_notes(memory, db):
    effort = note(memory, "Buy out Zephyrine", kind="effort")
    kept = note(memory, "The bank opens at nine", effort=effort)
    memory.erase(effort)
    assert memory.get(kept).record.effort is None
    assert "zephyrine" not in everything_stored(db).lower() and memory.verify().ok


@only_sqlite
def test_the_turns_beside_an_erased_one_are_summed_up_again(memory):
    texts = ["We must move the billing queue.", "Zephyrine has the root login.", "The ledger needs a new index."]
    ids = memory.capture([said(text, at="2025-03-01") for text in texts], session="s").ids
    memory.consolidate()
    memory.erase(ids[1])
    memory.consolidate()
    (episode,), (summary,) = derived(memory, "episode"), derived(memory, "conversation")
    assert set(episode.sources) == {ids[0], ids[2]} and texts[0] in summary.text


def test_what_keeps_the_words_without_resting_on_the_record_is_named(memory):
    source = note(memory, text := "My doctor is Zorblat Quux and I see him weekly.")
    near = note(memory, "User sees Dr Zorblat Quux", derives_from=[source])
    far = note(memory, "Book a visit", data={"why": text}, derives_from=[note(memory, "Health", derives_from=[source])])
    apart = note(memory, "Odds and ends", data={"heard": text})
    assert set(memory.erase(source).remaining) == {near, far, apart}


def test_a_stock_phrase_or_a_bare_yes_is_no_quotation(memory):
    kept, yes = note(memory, "Ship it"), note(memory, "Yes")
    dependant = note(memory, "They said yes to the plan", derives_from=[yes])
    memory.forget(kept, reason=(reason := "Agreed on Monday; we must ship by the end of the month"))
    for id in (yes, note(memory, "Priya is on leave until the end of the month, from Monday")):
        assert memory.erase(id).affected == [id]
    assert memory.get(kept).record.retraction.reason == reason and stale(memory, dependant)


def test_the_reason_for_erasing_keeps_no_word_that_only_the_record_had(memory, db):
    memory.erase(note(memory, "Zorblat has pancreatitis"), reason="Zorblat asked; pancreatitis is private")
    assert memory.audit(operation="erase").events[0].notes == ["erase: [erased] asked; [erased] is private"]


@only_sqlite
def test_a_reason_in_a_bound_folders_file_loses_the_words_too(memory):
    memory.bind("folder")
    note(memory, "Billing", kind="effort", data={"slug": "billing"})
    secret = note(memory, "Zorblat has pancreatitis since March")
    memory.forget(add(memory, "finding", "Staff is short"), reason="moot: Zorblat has pancreatitis since March")
    memory.erase(secret)
    assert any(b"moot: [erased]" in content for content in contents("folder").values())
    assert b"Zorblat" not in b"".join(contents("folder").values()) and memory.verify().problems == []


def test_a_shared_copy_is_written_anew_with_its_fact(memory):
    first, *_ = said_thrice(memory)
    memory.share(derived(memory)[0].id, "team")
    (fact,) = memory.erase(first).rewritten
    (copy,) = memory.records(space="team").records
    assert (copy.text, copy.sources, copy.stale) == (OFFICE, [fact], []) and memory.verify().ok
