"""Programs written against a release keep working, and what a release stored opens whole."""

import gzip
import json
from pathlib import Path

import pytest

from remanent.model import times
from remanent.store.migrations import VERSION
from tests.helpers import texts
from tests.released import interface
from tests.released.make_store import HERE, contents

formats = pytest.mark.parametrize("version", range(1, VERSION + 1))


def unpacked(version, suffix):
    path = Path(f"released.{suffix}")
    path.write_bytes(gzip.decompress((HERE / f"format-{version}.{suffix}.gz").read_bytes()))
    return path


@pytest.fixture
def as_then(version, monkeypatch):
    """Sets the clock to an hour after the store was made, since its facts fade."""
    made = max(event["at"] for event in json.loads(unpacked(version, "json").read_text())["audit"])
    now, gap = times.now, times.now() - times.micros(made) - times.HOUR
    monkeypatch.setattr(times, "now", lambda: now() - gap)


def as_in(model, found):
    """What was found, less any fields that have been added since."""
    if isinstance(model, dict) and isinstance(found, dict):
        return {key: as_in(model[key], found[key]) for key in model if key in found}
    if isinstance(model, list) and isinstance(found, list) and len(model) == len(found):
        return list(map(as_in, model, found))
    return found


def test_the_interface_only_grows():
    pinned, present = set(interface.PINNED.read_text().splitlines()), set(interface.lines())
    assert sorted(pinned - present) == [], "these were released, and must keep working"
    assert sorted(present - pinned) == [], "run scripts/reference to pin these"


@formats
def test_a_released_store_opens_whole(version, db, opened, as_then):
    expected, store = json.loads(unpacked(version, "json").read_text()), unpacked(version, "db")
    if db.startswith("postgres"):
        opened(store).migrate(db)
    memory = opened(db if db.startswith("postgres") else store)
    found = contents(memory)
    for record in expected["records"].values():
        record["stages"].pop("facts", None)  # an upgrade may queue a turn to be read again
    del expected["peers"]["public_key"]  # this installation's own
    found["audit"] = found["audit"][-len(expected["audit"]) :]  # moving a store is an event too
    assert found["records"].keys() == expected["records"].keys()
    assert as_in(expected, found) == expected
    assert memory.verify().ok and memory.stats().backlog == 0

    assert "Staging runs Postgres 14" in texts(memory.recall("which version of PG is staging on?"))
    assert "I prefer tabs to spaces in every file." in texts(memory.recall("indentation: tabs or spaces"))
    assert memory.remember("Staging runs Postgres 17", key="staging").changed and memory.verify().ok


@formats
def test_a_released_export_is_imported_whole(version, opened, as_then):
    memory, expected = opened(), json.loads(unpacked(version, "json").read_text())["records"]
    assert memory.import_(unpacked(version, "jsonl")).added == len(expected)
    for id, was in expected.items():
        now = memory.call("get", id=id)["record"]
        for field in ("kind", "space", "text", "data", "origin", "author", "at", "standing", "state", "stale"):
            assert now[field] == was["record"][field], (id, field)
