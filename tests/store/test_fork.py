"""A child process never uses its parent's connections, locks or threads."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from tests.helpers import only_sqlite

PARENT_CLOSES = """
import ctypes, os, sys
from remanent import Memory

memory = Memory(background=False, model="/no/model")
memory.remember("written before the fork")
child_wrote, parent_closed = os.pipe(), os.pipe()
if child := os.fork() if sys.argv[2] == "python" else ctypes.PyDLL(None).fork():
    os.read(child_wrote[0], 1)
    memory.remember("the parent's connection still works")
    memory.close()
    os.write(parent_closed[1], b"!")
    sys.exit(os.waitpid(child, 0)[1])
own = memory if sys.argv[1] == "inherited" else Memory(background=False, model="/no/model")
own.remember("written by the child")
os.write(child_wrote[1], b"!")
os.read(parent_closed[0], 1)
for number in range(20):
    own.remember(f"written after the parent closed, number {number}")
os._exit(0)
"""

WHILE_BUSY = """
import os, signal, time
from remanent import Memory

with Memory(consolidate_every=0.01) as memory:
    for round in range(12):
        memory.capture([{"role": "user", "text": f"Shed {round}x{n} is in Oslo."} for n in range(40)])
        time.sleep(0.013 * round)
        if not (child := os.fork()):
            signal.alarm(45)
            memory.remember(f"child {round} was here", kind="event")
            os._exit(0 if memory.recall(f"child {round}").hits else 1)
        assert os.waitpid(child, 0)[1] == 0
    if not (child := os.fork()):
        signal.alarm(45)
        time.sleep(0.2)
        memory.capture([{"role": "user", "text": "The lighthouse is in Bergen."}], space="personal/own")
        own = {"space": "personal/own"}
        while memory.stats(**own).backlog or not memory.records(**own, kinds=["fact"]).total:
            time.sleep(0.05)
        os._exit(0)
    memory.close()
    assert os.waitpid(child, 0)[1] == 0
"""

IN_A_TRANSACTION = """
import os
from remanent import Memory, RemanentError

def fork_and_write(task, done, total):
    if not (child := os.fork()):
        try:
            Memory(background=False).remember("it would be lost")
        except RemanentError as error:
            print(error.code, error.message, flush=True)
        os._exit(0)
    os.waitpid(child, 0)

open("notes.md", "w").write("# Sheds\\nThey are in Oslo.")
with Memory(background=False, progress=fork_and_write) as memory:
    memory.import_("notes.md", dry_run=True)
    print(memory.verify().ok, memory.stats().records)
"""

APPLICATION = """
import json, os
from remanent import Memory

memory = Memory()
memory.remember("The server has started")

def application(environ, start_response):
    written = memory.remember("Request " + environ["QUERY_STRING"]).record
    start_response("200 OK", [])
    return [json.dumps({"id": written.id, "worker": os.getpid()}).encode()]
"""


def run(program, *arguments):
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(("handle", "fork"), [("inherited", "python"), ("new", "python"), ("inherited", "c")])
def test_what_a_child_writes_after_its_parent_has_closed_is_kept(db, opened, handle, fork):
    run(PARENT_CLOSES, handle, fork)
    memory = opened(db)
    assert memory.stats().records == 23 and memory.verify().ok


def test_children_forked_during_background_work_can_write_and_run_jobs_of_their_own(db, opened):
    run(WHILE_BUSY)
    memory = opened(db)
    assert memory.records(kinds=["event"]).total == 12 and memory.verify().ok


@only_sqlite
def test_a_child_forked_from_inside_a_transaction_is_refused_and_the_parent_goes_on(db):
    refusal, outcome = run(IN_A_TRANSACTION).splitlines()
    assert refusal.startswith("unavailable This process was forked during a transaction")
    assert outcome == "True 0"


def test_children_of_a_client_each_get_their_own_answers(db, serve):
    server = serve(REMANENT_MODEL="/no/model")
    program = """
import multiprocessing, sys
from remanent import Memory

memory = Memory(sys.argv[1], token=sys.argv[2])
memory.stats()

def write(number):
    return memory.remember(f"note {number}").record.text

with multiprocessing.get_context("fork").Pool(4) as pool:
    assert pool.map(write, range(40), 1) == [f"note {number}" for number in range(40)]
print(memory.stats().records)
"""
    assert run(program, server.url, server.token) == "40\n"


def test_gunicorn_with_preload_loses_nothing_as_its_workers_come_and_go(db, opened):
    Path("application.py").write_text(APPLICATION)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = ["--preload", "--workers=3", "--max-requests=7", f"--bind=fd://{listener.fileno()}"]
        command = [sys.executable, "-m", "gunicorn", *options, "--log-level=error", "application"]
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server, ThreadPoolExecutor(4) as pool:
            try:
                answers = list(pool.map(lambda n: json.loads(httpx2.get(f"{url}?{n}", timeout=90).text), range(48)))
            finally:
                server.terminate()
    memory = opened(db)
    assert len({answer["worker"] for answer in answers}) > 3
    assert {answer["id"] for answer in answers} < {record.id for record in memory.records(limit=100).records}
    assert memory.verify().ok
