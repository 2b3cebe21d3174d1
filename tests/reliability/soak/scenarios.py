"""What is done to a store. Each scenario fails with an assertion, or returns a line on what it did."""

import random
import re
import shutil
from contextlib import closing, contextmanager
from dataclasses import replace

import apsw

from remanent import RemanentError
from tests.reliability.soak.disks import disk
from tests.reliability.soak.load import Store, run_child

DERIVED_TABLES = ("keywords", "passages", "vectors", "backlog", "totals", "models", "aliases")
"""Those that `index(rebuild=True)` makes again. Their indexes, and FTS5's own tables, are found from these."""

_CHECK_EVERY = 20
_ROOM = (0, 20_000, 40_000, 70_000, 150_000, 300_000, 600_000, 1_200_000)
"""Bytes left, so that the disk fills at different points: at opening, at the first commit, and under load."""


def kills(folder, options):
    """Between checks it is the next child that finds what the last one left, as after a real crash."""
    store, pick = Store(options.db or str(folder / "memory.db"), str(folder)), random.Random(options.seed)
    for round in range(1, options.rounds + 1):
        writes, linger = pick.choice([0, 1, 5, 10, 20]), pick.uniform(0, 0.05)
        error, degraded = run_child(store, f"{options.seed} {round}", writes=writes, linger=linger)
        assert error is None, error
        assert all("wait for their vectors" in note for note in degraded), degraded
        if round % _CHECK_EVERY == 0:
            store.check()
    run_child(store, "last", writes=5)
    store.check()
    with store.open() as memory:
        store.check_recall(memory)
    return f"{options.rounds} rounds, {store.writes:,} acknowledged writes, {len(store.texts):,} records"


def full_disk(folder, options):
    with disk(folder / "disk", mount=options.mount) as small:
        store, vague = _filled(small.folder), set()
        rooms = _some(_ROOM, options)
        for room in rooms:
            with small.full(room) as prepare:
                error, degraded = run_child(store, f"room {room}", writes=2000, prepare=prepare)
            assert error and error["code"] == "unavailable", error
            said = {error["message"], *(note for note in degraded if "wait for their vectors" not in note)}
            vague |= {text for text in said if not re.search("is full|No space left|too large", text)}
            store.check()
        _check_it_works(store)
    assert not vague, f"these do not say that the disk is full: {vague}"
    return f"{len(rooms)} rounds on {small.filled_by}, {store.writes:,} acknowledged writes"


def read_only(folder, options):
    """Once as a killed writer left the store, with its log, and once closed."""
    with disk(folder / "disk", mount=options.mount) as locked:
        store, vague = _filled(locked.folder), set()
        for round in range(2):
            with locked.read_only() as prepare:
                error, _ = run_child(store, f"locked {round}", writes=1, prepare=prepare)
            assert error and error["code"] == "unavailable", error
            vague |= set() if re.search("(?i)read-?only|Permission denied", error["message"]) else {error["message"]}
            store.check()
        _check_it_works(store)
    assert not vague, f"these do not say that the folder is read-only: {vague}"
    return f"refused twice under {locked.locked_by}"


def lost_rows(folder, options):
    """Each derived table in turn is emptied from outside."""
    sound = _indexed(folder / "sound")
    for table in (tables := _some(DERIVED_TABLES, options)):
        with _damaged(sound, folder / table) as store, closing(apsw.Connection(store.address)) as connection:
            emptying = "INSERT INTO keywords (keywords) VALUES ('delete-all')"
            connection.execute(emptying if table == "keywords" else f"DELETE FROM {table}")
    return f"{len(tables)} tables emptied and rebuilt"


def bad_pages(folder, options):
    """The root page of each derived table and of each index on one, and of two on the records, is overwritten."""
    sound = _indexed(folder / "sound")
    with closing(apsw.Connection(sound.address)) as connection:
        size, trees = connection.pragma("page_size"), {}
        for name, table, page in connection.execute("SELECT name, tbl_name, rootpage FROM sqlite_schema"):
            is_derived = table in DERIVED_TABLES or table.startswith("keywords_")
            trees |= {name: page} if page and (is_derived or name in ("records_id", "records_time")) else {}
    for name, page in (chosen := _some(list(trees.items()), options)):
        with _damaged(sound, folder / name) as store:
            with (folder / name / "memory.db").open("rb+") as file:
                file.seek((page - 1) * size)
                file.write(random.Random(options.seed).randbytes(size))
            assert _is_noticed(store), f"`verify` passed with {name} overwritten"
    return f"{len(chosen)} tables and indexes overwritten and rebuilt"


def _some(cases, options):
    return random.Random(options.seed).sample(cases, min(options.rounds, len(cases)))


def _filled(folder):
    store = Store(str(folder / "memory.db"), str(folder))
    error, _ = run_child(store, "filling", writes=30)
    assert error is None, error
    return store


def _indexed(folder):
    store = _filled(folder)
    with store.open() as memory:
        store.check_recall(memory)
    return store


def _check_it_works(store):
    error, _ = run_child(store, "afterwards", writes=5)
    assert error is None, error
    store.check()
    with store.open() as memory:
        store.check_recall(memory)


def _is_noticed(store):
    try:
        with store.open() as memory:
            return not memory.verify().ok
    except RemanentError as error:
        return error.code == "damaged_store"


@contextmanager
def _damaged(sound, folder):
    """A copy to damage. Until it is rebuilt, a call must work or say that the store is damaged."""
    shutil.copytree(sound.home, folder)
    standings = {id: set(held) for id, held in sound.standings.items()}
    store = replace(
        sound, address=str(folder / "memory.db"), home=str(folder), texts=dict(sound.texts), standings=standings
    )
    try:
        yield store
        error, _ = run_child(store, "damaged", writes=5)
        assert error is None or (error["code"] == "damaged_store" and "--rebuild" in error["hint"]), error
        with store.open() as memory:
            memory.index(rebuild=True)
            store.check_recall(memory)
        store.check()
    except (AssertionError, RemanentError) as error:
        error.add_note(f"The damage was to {folder.name}.")
        raise


SCENARIOS = {
    "kills": kills,
    "full-disk": full_disk,
    "read-only": read_only,
    "lost-rows": lost_rows,
    "bad-pages": bad_pages,
}
