import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from remanent import Memory
from remanent.core.call import Call
from remanent.errors import Conflict
from tests.helpers import POSTGRES, Scrambler, eventually, note, only_postgres, refused, said, sql, texts


@only_postgres
def test_a_small_space_among_large_ones_fills_its_results_through_hnsw(opened, db):
    memory = opened(db, model=Scrambler())
    for space, count in (("large", 4500), ("medium", 2100), ("small", 30)):
        memory.capture([said(f"{space} {i}", data={"odd": i % 500 == 1}) for i in range(count)], space=space)
    memory.index()
    engine = memory._engine
    model = engine.loader.get(None)

    def nearest(text, **filters):
        with Call(engine, memory._caller, "recall").read() as r:
            found = r.tx.vector_search(model.id, model.embed([text])[0], model.centre, r.where(filters)).nearest(20)
            scans = r.tx.value("SELECT pg_stat_get_xact_numscans(?::regclass)", [f"vectors_{model.id:x}"])
            return r.tx.column("SELECT text FROM records WHERE n IN ?", [[n for n, _ in found]]), scans

    found, scans = nearest("medium 7", space=["medium"])
    assert scans > 0 and len(found) == 20 and "medium 7" in found and all(text.startswith("medium") for text in found)
    assert len(nearest("large 1", space=["small"])[0]) == 20
    assert len(nearest("small 1", space=["large"], where={"odd": True})[0]) == 9
    assert texts(memory.recall("small 7", space="small"))[0] == "small 7"


def hold_inserts(db, table, condition):
    """Rows that meet the condition wait for whoever has locked the table `gate`."""
    sql(db, "CREATE TABLE gate (); CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS"
        f" $$BEGIN IF {condition} THEN LOCK TABLE gate; END IF; RETURN new; END$$;"
        f" CREATE TRIGGER hold BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION hold()")  # fmt: skip


def waiting(db):
    held = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    return sql(db, held)[0][0]


@only_postgres
def test_writers_wait_for_their_own_top_level_space_only(memory, db):
    memory.remember("first", space="busy")
    memory.index()
    hold_inserts(db, "records", "new.text = 'held'")
    with ThreadPoolExecutor() as pool, psycopg.connect(db) as keeper:
        keeper.execute("LOCK TABLE gate")
        held = pool.submit(memory.capture, [said("held")], space="busy/a")
        eventually(lambda: waiting(db) == 1)
        behind = pool.submit(memory.capture, [said("behind")], space="busy/b")
        eventually(lambda: waiting(db) == 2)
        assert pool.submit(memory.remember, "free", space="other").result(timeout=30).changed
        assert not held.done() and not behind.done()
    assert held.result().added == behind.result().added == 1 and memory.verify().ok


@only_postgres
def test_one_space_gets_its_vectors_while_those_of_another_are_being_stored(memory, db):
    memory.remember("first", space="other")
    memory.index()
    for space in ("busy", "other"):
        memory.capture([said(f"Said in {space}")], space=space)
    hold_inserts(db, "vectors", "new.space LIKE '%busy%'")
    with ThreadPoolExecutor() as pool, psycopg.connect(db) as keeper:
        keeper.execute("LOCK TABLE gate")
        held = pool.submit(memory.within("busy").index)
        eventually(lambda: waiting(db) == 1)
        assert pool.submit(memory.within("other").index).result(timeout=30).indexed == 1
        assert not held.done()
    assert held.result().indexed == 1 and memory.stats().backlog == 0


def test_racing_indexers_give_each_passage_one_vector(opened, db):
    memory = opened(db, model=Scrambler())
    memory.capture([said(f"turn {i}") for i in range(600)])
    with ThreadPoolExecutor(6) as pool:
        assert [done.degraded for done in pool.map(lambda _: memory.index(), range(6))] == [[]] * 6
    assert memory.stats().backlog == 0 and sql(db, "SELECT count(*) FROM vectors") == [(600,)]


def test_racing_writers_leave_one_head_and_one_record_for_a_ref(memory):
    first = note(memory, "version", ref="line")
    start = threading.Barrier(8)

    def race(i):
        start.wait()
        ids = note(memory, "same", ref="once"), note(memory, f"holder {i}", key="k")
        with contextlib.suppress(Conflict):
            memory.revise(first, f"version {i}")
        return ids[0]

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(race, range(8)))) == 1
    assert sorted(text.split()[0] for text in texts(memory.records())) == ["holder", "same", "version"]
    assert memory.verify().ok


@only_postgres
def test_a_newer_store_is_refused(memory, db):
    sql(db, "UPDATE meta SET value = '999' WHERE name = 'version'")
    for attempt in (memory.stats, lambda: Memory(db)):
        with refused("newer_store"):
            attempt()


@only_postgres
def test_nothing_falls_back_to_a_file_or_repeats_the_password(db, home):
    for address, code in (
        (db.replace("@", "hush@", 1) + "_missing", "unavailable"),
        ("postgresql://u:hush@[/x", "invalid_argument"),
    ):
        with refused(code) as caught:
            Memory(address)
        assert "hush" not in str(caught.value)
    assert not list(home.glob("memory.db*"))


@pytest.mark.parametrize(
    "address", ["127.0.0.1:7437", "host=db password=hush", "postgres:/u:hush@db/x", "mysql://db", ""]
)
def test_a_mistyped_address_does_not_become_a_file(address):
    with refused("invalid_argument"):
        Memory(address)


@only_postgres
def test_writing_resumes_when_the_database_is_no_longer_read_only(db, opened):
    name = db.rpartition("/")[2]
    opened(db)
    sql(POSTGRES, f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    memory = opened(db)
    with refused("unavailable", "primary"):
        memory.remember("x")
    sql(POSTGRES, f"ALTER DATABASE {name} RESET default_transaction_read_only")
    assert memory.remember("x").changed


@only_postgres
def test_a_lost_index_is_reported_and_rebuilt(memory, db):
    memory.remember("walrus")
    sql(db, "DROP INDEX keywords")
    assert [problem.code for problem in memory.verify().problems] == ["damaged_store"]
    memory.index(rebuild=True)
    assert memory.verify().ok and texts(memory.recall("walrus"))


@only_postgres
def test_after_erase_no_table_holds_the_text(memory, db):
    id = note(memory, "zanzibarquokka", ref="zanzibarquokka", space="zanzibarquokka")
    memory.forget(id, reason="zanzibarquokka")
    assert any("write-ahead log" in place for place in memory.erase(id).unreachable)
    tables = [name for (name,) in sql(db, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
    assert "records" in tables and not [
        t for t in tables if sql(db, f"SELECT 1 FROM {t} r WHERE r::text LIKE '%quokka%'")
    ]
