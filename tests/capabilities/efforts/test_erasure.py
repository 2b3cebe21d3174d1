import pytest

from tests.helpers import everything_stored, note, only_sqlite
from tests.projects import add, contents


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
def test_a_reason_in_a_bound_folders_file_loses_the_words_too(memory):
    memory.bind("folder")
    note(memory, "Billing", kind="effort", data={"slug": "billing"})
    secret = note(memory, "Zorblat has pancreatitis since March")
    memory.forget(add(memory, "finding", "Staff is short"), reason="moot: Zorblat has pancreatitis since March")
    memory.erase(secret)
    assert any(b"moot: [erased]" in content for content in contents("folder").values())
    assert b"Zorblat" not in b"".join(contents("folder").values()) and memory.verify().problems == []
