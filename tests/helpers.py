import hashlib
import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import apsw
import numpy as np
import psycopg
import pytest

from remanent import RemanentError

REMANENT = str(Path(sys.executable).with_name("remanent"))
ROOT = Path(__file__).parent.parent
POSTGRES = os.environ.get("REMANENT_TEST_POSTGRES")
skip = pytest.fail if os.environ.get("REMANENT_TEST_NO_SKIPS") else pytest.skip

only_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)
only_postgres = pytest.mark.parametrize("db", ["postgres"], indirect=True)


class Server:
    def __init__(self, arguments, environment):
        command = [REMANENT, "serve", "--port", "0", *map(str, arguments)]
        self.log = Path(os.environ["HOME"], f"server-{id(self)}.log")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, text=True, env=os.environ | environment
            )
        self.token = None
        if "token" in (line := self.process.stdout.readline()):
            self.token, line = Path(line.partition(": ")[2].strip()).read_text().strip(), self.process.stdout.readline()
        assert line.startswith("Serving on"), line + self.log.read_text()
        self.url = line.split()[-1]

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return outcome


@contextmanager
def refused(code, mentioning=""):
    with pytest.raises(RemanentError) as caught:
        yield caught
    assert caught.value.code == code, caught.value
    assert mentioning in str(caught.value)


def texts(found):
    return [record.text for record in (found.hits if hasattr(found, "hits") else found.records)]


def note(memory, text, **arguments):
    return memory.remember(text, **arguments).record.id


def said(text, role="user", **fields):
    return {"role": role, "text": text, **fields}


def stale(memory, id):
    return {(cause.id, cause.why) for cause in memory.get(id).record.stale}


def sql(db, statement):
    """Reaches into a store from outside, as an intruder or a failing disk would."""
    if "://" in db:
        with psycopg.connect(db, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []
    with closing(apsw.Connection(db)) as connection:
        return connection.execute(statement).fetchall()


def everything_stored(db):
    """All of a store as text: a SQLite store's very files, or every row of every table in PostgreSQL."""
    if "://" not in db:  # another process reads them: closing a file here would drop SQLite's locks on it
        files = Path(db).parent.glob(f"{Path(db).name}*")
        return subprocess.run(["cat", *files], capture_output=True, check=True).stdout.decode(errors="replace")
    tables = sql(db, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return "\n".join(row for (table,) in tables for (row,) in sql(db, f"SELECT t::text FROM {table} t"))


class Scrambler:
    """An embedder of the default model's width whose vectors mean nothing."""

    name = "scrambler"

    def __init__(self, revision="1"):
        self.revision = revision

    def embed(self, texts):
        seeds = [int.from_bytes(hashlib.sha256((self.revision + text).encode()).digest()[:8]) for text in texts]
        return [np.random.default_rng(seed).normal(size=384) for seed in seeds]


def small_talk(count):
    """Sessions of distinct, everyday turns between two people."""
    things = [
        "garden",
        "bicycle",
        "novel",
        "pottery class",
        "choir",
        "hiking trip",
        "puppy",
        "kitchen",
        "photo album",
        "marathon",
    ]
    lines = [
        "How is the {} going these days?",
        "I spent the whole weekend on the {}, and my sister came along.",
        "That sounds lovely, the {} really suits you.",
        "Honestly the {} has been harder than I expected, but I keep at it.",
        "My neighbour asked about the {} again yesterday.",
        "We should plan something around the {} next month.",
    ]
    turns = [
        said(
            f"{lines[i % 6].format(things[i // 6 % 10])} That makes {i} times.",
            name=("Ines", "Tomas")[i % 2],
            at=f"2025-03-{i // 30 % 28 + 1:02}",
        )
        for i in range(count)
    ]
    return [turns[start : start + 30] for start in range(0, count, 30)]
