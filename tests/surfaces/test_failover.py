import os
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from remanent import Memory, RemanentError
from tests.helpers import ROOT, eventually, refused, skip, sql

CLIENTS, WRITES = 16, 24


@pytest.fixture
def postgres():
    """A server of this test's own, since it is going to be stopped."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:

        def control(action):
            done = subprocess.run([ROOT / "scripts" / "postgres", action, folder], capture_output=True, text=True)
            if done.returncode == 3:
                skip(done.stderr)
            assert done.returncode == 0, done.stderr
            return done.stdout.strip()

        control.url, control.folder = control("start"), folder
        yield control
        control("stop")


def test_a_frozen_database_gives_an_error_not_a_hang(postgres, opened):
    memory = opened(postgres.url)
    [(backend,)] = sql(postgres.url, "SELECT pid FROM pg_stat_activity WHERE application_name = 'remanent'")
    frozen = [backend, int(Path(postgres.folder, "data", "postmaster.pid").read_text().split()[0])]
    try:
        for process in frozen:
            os.kill(process, signal.SIGSTOP)
        with refused("unavailable", "PostgreSQL is not available"):
            memory.stats()
    finally:
        for process in frozen:
            os.kill(process, signal.SIGCONT)
    assert memory.stats().records == 0


def test_two_servers_lose_nothing_while_one_is_killed_and_postgres_restarts(postgres, serve, tmp_path, opened):
    doomed, survivor = (serve("--db", postgres.url, REMANENT_HOME=str(tmp_path / name)) for name in ("a", "b"))
    acknowledged, failures = {}, []
    deadline = time.monotonic() + 200
    abandoned = threading.Event()

    def client(number):
        with Memory(doomed.url, token=doomed.token) as one, Memory(survivor.url, token=doomed.token) as other:
            turn = number
            for i in range(WRITES):
                ref = f"c{number}-{i}"
                while ref not in acknowledged and time.monotonic() < deadline and not abandoned.is_set():
                    try:
                        acknowledged[ref] = (
                            (one, other)[turn % 2].remember(f"Note {ref}", ref=ref, space=f"team{number % 4}").record.id
                        )
                    except RemanentError as error:
                        failures.append(error)
                        turn += 1
                        time.sleep(0.05)

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client, number) for number in range(CLIENTS)]
        try:
            eventually(lambda: len(acknowledged) > 80)
            doomed.kill()
            eventually(lambda: len(acknowledged) > 160)
            postgres("stop")
            down = httpx2.post(
                f"{survivor.url}/v1/stats", headers={"authorization": f"Bearer {doomed.token}"}, timeout=60
            )
            assert (down.status_code, httpx2.get(f"{survivor.url}/health", timeout=60).status_code) == (503, 503)
            assert (
                "cannot use its postgresql database" in down.json()["error"]["message"]
                and len(acknowledged) < CLIENTS * WRITES
            )
            postgres("start")
            assert [done.result() for done in clients] == [None] * CLIENTS
        finally:
            abandoned.set()

    assert {error.code for error in failures} == {"unavailable"} and len(acknowledged) == CLIENTS * WRITES
    memory = opened(survivor.url, token=doomed.token)
    assert memory.remember("Note c0-0", ref="c0-0", space="team0").record.id == acknowledged["c0-0"]
    stored = memory.records(space="/", history=True, limit=1000).records
    assert sorted((record.ref, record.id) for record in stored) == sorted(acknowledged.items())
    checked = memory.verify()
    assert checked.ok and sorted(signer.local for signer in checked.signers) == [False, True]
    with Memory(postgres.url, home=tmp_path / "a", background=False) as through_the_dead_servers_bounds:
        assert through_the_dead_servers_bounds.verify().ok
