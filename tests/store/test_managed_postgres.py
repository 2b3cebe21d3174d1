"""PostgreSQL as hosts provide it: pgvector elsewhere, a role that owns nothing, and a pooler in front."""

import subprocess
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.helpers import POSTGRES, ROOT, eventually, note, refused, said, skip, sql, texts


@pytest.fixture
def role():
    """Makes a role with no rights, and gives the URL at which it reaches a database."""
    name = f"role_{uuid.uuid4().hex}"

    def at(url):
        sql(POSTGRES, f"CREATE ROLE {name} LOGIN PASSWORD 'plain'")
        made.append(name)
        return name, urlsplit(url)._replace(netloc=f"{name}:plain@{urlsplit(url).netloc.partition('@')[2]}").geturl()

    made = []
    yield at
    for name in made:
        sql(POSTGRES, f"DROP ROLE {name}")


def works(memory):
    memory.capture([said("I prefer tabs to spaces in every file.")])
    note(memory, "Staging runs Postgres 16")
    assert memory.consolidate().status == "ok" and memory.verify().ok
    return texts(memory.recall("which database do we use?"))[:1] == ["Staging runs Postgres 16"]


def test_pgvector_may_be_in_another_schema(role, new_postgres, opened):
    name, limited = role(url := new_postgres())
    sql(url, f'CREATE SCHEMA "Ext %s"; CREATE EXTENSION vector SCHEMA "Ext %s"; GRANT ALL ON SCHEMA public TO {name}')
    with refused("unavailable", "GRANT USAGE"):
        opened(limited)
    sql(url, f'GRANT USAGE ON SCHEMA "Ext %s" TO {name}')
    assert works(opened(limited))


def test_a_role_need_not_own_the_tables(role, new_postgres, opened):
    name, limited = role(url := new_postgres())
    with refused("unavailable", "pgvector"):
        opened(limited)
    owner = opened(url)
    with refused("unavailable", "permission denied"):
        opened(limited)
    sql(url, f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {name}")
    memory = opened(limited)
    assert works(memory) and "tables' owner" in memory.verify().degraded[0]
    assert not owner.index().degraded and not memory.verify().degraded
    assert "vacuumed" in memory.erase(note(memory, "gone")).degraded[0]
    sql(url, f"GRANT MAINTAIN ON ALL TABLES IN SCHEMA public TO {name}")
    assert not memory.scrub().degraded


@pytest.mark.parametrize("table", ["meta (id int)", "events (id int)"])
def test_another_programs_tables_are_no_damaged_store(new_postgres, opened, table):
    sql(url := new_postgres(), f"CREATE TABLE {table}")
    with refused("unavailable", "another program"):
        opened(url)


@pytest.fixture
def pooled(new_postgres):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        command = [ROOT / "scripts/postgres", "pooler", folder, new_postgres()]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as pooler:
            if not (url := pooler.stdout.readline().strip()):
                skip("there is no pgbouncer")

            def answers():
                try:
                    return sql(url, "SELECT 1")
                except psycopg.OperationalError:
                    return None

            try:
                yield eventually(answers) and url
            finally:
                pooler.kill()


def test_pgbouncer_in_transaction_mode_works_and_nothing_leaks(pooled, opened):
    memory = opened(pooled)
    assert works(memory)
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda n: note(memory, f"Note {n}", space=f"s{n % 3}"), range(36)))) == 36
    assert not memory.erase(space="s0").degraded and memory.verify().ok
    with psycopg.connect(pooled) as a, psycopg.connect(pooled) as b, psycopg.connect(pooled) as c:
        left = "SELECT current_setting('enable_seqscan'), current_setting('jit'), count(*) FROM pg_prepared_statements"
        assert [other.execute(left).fetchone() for other in (a, b, c)] == [("on", "on", 0)] * 3
