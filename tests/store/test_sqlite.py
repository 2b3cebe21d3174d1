import threading
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from remanent import Memory
from remanent.search.text.terms import terms, token
from tests.helpers import Scrambler, note, refused, said, sql, texts


@pytest.fixture
def db(home):
    return str(home / "memory.db")


def test_the_file_is_private_in_wal_mode_and_demands_an_origin(memory, db):
    memory.remember("x")
    assert (Path(db).stat().st_mode & 0o777, sql(db, "PRAGMA journal_mode")) == (0o600, [("wal",)])
    for origin in ("NULL", "'owner'"):
        with pytest.raises(apsw.ConstraintError):
            sql(db, f"UPDATE records SET origin = {origin}")


def test_after_erase_a_planted_string_is_in_no_file(opened, db, home):
    planted = "zanzibarquokka"
    memory, other = opened(db, model=Scrambler()), opened(db, model=Scrambler())
    id = note(
        memory, f"{planted} " * 2000, title=planted, tags=[planted], data={planted: planted}, ref=planted, key=planted,
        session=planted, space=planted, source_uri=planted,
    )  # fmt: skip
    for batch in range(20):  # enough to split pages and merge the index around it
        memory.capture([said(f"filler {batch} {i}") for i in range(30)])
        id = memory.revise(id, f"version {batch} of {planted}", reason=planted).record.id
    memory.index()
    assert other.recall(planted, space="/").hits

    def holders():
        traces = (planted.encode(), token(terms(planted)[0]).encode()[2:])
        return [
            file.name
            for file in home.rglob("*")
            if file.is_file() and any(trace in file.read_bytes() for trace in traces)
        ]

    assert holders()
    assert memory.erase(id).degraded == []
    assert holders() == []
    assert memory.verify().ok and not other.recall(planted, space="/").hits


def test_an_erase_that_cannot_clear_the_log_says_so(memory, db):
    id = note(memory, "zanzibarquokka")
    with closing(apsw.Connection(db)) as reader:
        reader.execute("BEGIN; SELECT count(*) FROM records").fetchall()
        assert "scrub" in memory.erase(id).degraded[0]
    assert memory.scrub().degraded == []


def test_a_writer_waits_for_the_lock_and_a_reader_does_not(memory, db):
    memory.capture([said("The walrus waits")])
    with closing(apsw.Connection(db)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        found = memory.recall("walrus")
        assert texts(found) and found.degraded
        release = threading.Timer(2, holder.execute, ["COMMIT"])
        release.start()
        assert memory.remember("Written after the wait").changed
        release.join()


def test_a_store_from_a_newer_version_is_refused_untouched(memory, db, cli):
    memory.remember("x")
    memory.close()
    sql(db, "PRAGMA user_version = 999")
    before = Path(db).read_bytes()
    with refused("newer_store", "Upgrade"):
        Memory(db)
    assert "newer_store" in cli("remember", "y", status=1).stderr
    assert Path(db).read_bytes() == before


def test_another_programs_database_is_left_alone():
    sql("theirs.db", "CREATE TABLE t (x)")
    before = Path("theirs.db").read_bytes()
    with refused("damaged_store", "another program"):
        Memory("theirs.db")
    assert Path("theirs.db").read_bytes() == before


@pytest.mark.parametrize("start", [0, 8192], ids=["header", "pages"])
def test_a_damaged_store_names_the_remedy_and_the_remedy_works(memory, db, cli, start):
    memory.remember("The walrus survives")
    memory.backup("backup.db")
    memory.close()
    damaged = Path(db).read_bytes()[:start].ljust(Path(db).stat().st_size, b"\xde")
    Path(db).write_bytes(damaged)
    assert "recover" in cli("recall", "walrus", status=1).stderr
    assert Path(db).read_bytes() == damaged
    cli("recover", "backup.db")
    assert "survives" in cli("recall", "walrus").stdout
    cli("verify")


def test_a_damaged_index_is_rebuilt_from_the_records(memory, db):
    memory.capture([said("The walrus survives"), said("So it does")])
    before = memory.recall("walrus").hits
    sql(db, "UPDATE keywords_data SET block = x'ffffffffff' WHERE id > 10; DELETE FROM totals")
    assert not memory.verify().ok
    memory.index(rebuild=True)
    assert memory.recall("walrus").hits == before and memory.verify().ok


def test_verify_notices_a_file_that_was_emptied(memory, db, opened):
    memory.remember("x")
    memory.close()
    Path(db).write_bytes(b"")
    emptied = opened(db)
    assert [problem.code for problem in emptied.verify().problems] == ["cut_tail"]
    emptied.rewind("started again")
    assert emptied.verify().ok


def test_a_folder_is_no_store(tmp_path):
    with refused("unavailable", str(tmp_path)):
        Memory(tmp_path)
