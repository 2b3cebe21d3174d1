import json
from pathlib import Path

from remanent import Guard
from tests.helpers import everything_stored, note, refused, said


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


def test_the_reason_for_erasing_keeps_no_word_that_only_the_record_had(memory, db):
    memory.erase(note(memory, "Zorblat has pancreatitis"), reason="Zorblat asked; pancreatitis is private")
    assert memory.audit(operation="erase").events[0].notes == ["erase: [erased] asked; [erased] is private"]


def with_derived(memory, text, sources):
    """Consolidation is what writes origin `derived`; an admin's import can too."""
    id = note(memory, text, derives_from=sources)
    memory.export("all.jsonl")
    lines = [json.loads(line) for line in Path("all.jsonl").read_text().splitlines()]
    Path("all.jsonl").write_text(
        "".join(json.dumps(line | {"origin": "derived"} if line.get("id") == id else line) + "\n" for line in lines)
    )
    memory.import_("all.jsonl", space="copy")
    return {record.text: record.id for record in memory.records(space="copy").records}


def test_a_derived_record_is_retracted_and_restored_with_its_sources(memory):
    ids = with_derived(memory, "drawn", [note(memory, "one"), note(memory, "two")])
    assert memory.forget(ids["one"]).affected == [ids["one"]]
    assert memory.forget(ids["two"]).affected == [ids["two"], ids["drawn"]]
    assert memory.restore(ids["one"]).affected == [ids["one"], ids["drawn"]]
    assert memory.erase(ids["two"]).affected == [ids["two"], ids["drawn"]]


def test_neither_capture_nor_import_brings_back_what_was_erased(memory):
    messages = [said("dated", at="2025-01-01"), said("undated"), said("named", ref="m")]
    memory.capture(messages, session="s")
    memory.export("before.jsonl")
    memory.erase(space="personal")
    assert memory.capture(messages, session="s").ids == [None] * 3
    for space in (None, "elsewhere"):
        assert memory.import_("before.jsonl", space=space).skipped == {"a record that was erased here": 3}
    assert memory.stats().records == 0
    assert memory.capture([said("dated", at="2025-01-02")], session="s").added == 1
