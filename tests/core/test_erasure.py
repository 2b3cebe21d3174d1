"""Erasure is complete, and no wider than asked."""

from tests.helpers import everything_stored, note, stale


def test_only_the_versions_that_hold_the_words_go(memory, db):
    source = note(memory, "Call Zephyrine on the old number before noon on any weekday")
    first = note(memory, "To do", data={"why": {"said": memory.get(source).record.text}}, derives_from=[source])
    cleaned = memory.revise(first, data={"why": "see the address book"}).record.id
    unrelated = note(memory, "Mornings are best", data={"kind": "weekday"}, derives_from=[source])
    assert set(memory.erase(source).affected) == {source, first}
    assert stale(memory, cleaned) == stale(memory, unrelated) == {(source, "erased")}
    assert "Zephyrine" not in everything_stored(db) and memory.verify().ok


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
