import os
import socket
import subprocess

import pytest

from remanent.memory import OPERATIONS
from remanent.surfaces.cli import socket_client
from tests.helpers import REMANENT, eventually, note, only_sqlite


@pytest.fixture
def watched(cli):
    """Runs the command, and says whether it was forwarded: then it never imports what a local read needs."""

    def run(*arguments, env=None, **options):
        done = cli(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"} | (env or {}), **options)
        lines = done.stderr.splitlines()
        imported = {line.split("|")[-1].strip() for line in lines if line.startswith("import time:")}
        return (
            not imported & {"pydantic", "numpy", "click"},
            done.stdout,
            [line for line in lines if not line.startswith("import time:")],
        )

    return run


def sockets(home):
    return list(home.glob("run/*.sock"))


def test_every_read_but_the_slow_one_is_forwarded():
    assert {name for name, operation in OPERATIONS.items() if operation.access == "read"} - {
        "verify",
        "bundle_verify",
    } == socket_client.QUICK_READS


@only_sqlite
def test_a_forwarded_read_prints_what_a_local_one_does(memory, agent, serve, home, watched):
    subprocess.run(["git", "init", "-q", "project"], check=True)
    id = note(memory, "The walrus is in Oslo é\x1b")
    note(agent, "The walrus keeps a secret", private=True)
    watched("remember", "The walrus of the project", cwd="project")
    memory.index()
    reads = [
        (["recall", "walrus"], {}), (["recall", "walrus", "--as", "helper"], {}), (["brief"], {"cwd": "project"}),
        (["--json", "get", id], {}), (["get", "nothing"], {"status": 1}), (["call", "records", "{}"], {}),
        (["records"], {"env": {"REMANENT_SPACE": "elsewhere"}}), (["recall", "x", "--limt"], {"status": 1}),
    ]  # fmt: skip
    local = [watched(*arguments, **options) for arguments, options in reads]
    serve()
    (path,) = eventually(lambda: sockets(home))
    assert (path.parent.stat().st_mode & 0o777, path.stat().st_mode & 0o777) == (0o700, 0o600)
    assert [watched(*arguments, **options) for arguments, options in reads] == [
        (True, *rest) for was, *rest in local if not was
    ]
    assert watched("stats", env={"PGOPTIONS": "-c work_mem=8MB"})[0] == ("://" not in os.environ["REMANENT_DB"])
    note(memory, "A narwhal was seen just now")
    forwarded, shown, _ = watched("recall", "whale with a tusk")
    assert forwarded and "narwhal" in shown


@only_sqlite
def test_what_the_server_cannot_answer_alike_is_run_locally(memory, serve, home, watched, monkeypatch):
    note(memory, "The walrus")
    server = serve()
    eventually(lambda: sockets(home))
    assert watched("recall", "walrus", "--db", "../home/memory.db")[0]
    for arguments, options, expected in (
        (["recall", "walrus", "--db", "other.db"], {}, "Nothing"),
        (["recall", "walrus"], {"env": {"REMANENT_MODEL": "/no/model"}}, "The walrus"),
        (["recall", "-"], {"input": "walrus"}, "The walrus"),
        (["recall", "--help"], {}, "Usage"),
        (["remember", "recall"], {}, "recall"),
    ):
        forwarded, shown, _ = watched(*arguments, **options)
        assert not forwarded and expected in shown
    assert socket_client.forward(["stats"]) and not socket_client.forward(["forget", "x"])
    monkeypatch.setattr(socket_client, "__version__", "0")
    assert not socket_client.forward(["stats"])
    server.kill()
    assert watched("recall", "walrus")[0] is False and sockets(home)


@only_sqlite
def test_a_silent_socket_is_neither_waited_for_nor_taken(memory, serve, home, watched):
    note(memory, "The walrus")
    first = serve()
    (path,) = eventually(lambda: sockets(home))
    first.kill()
    path.unlink()
    with socket.socket(socket.AF_UNIX) as silent:
        socket_client.attach(silent, str(path.parent), path.name, listen=True)
        silent.listen()
        serve()
        forwarded, shown, _ = watched("recall", "walrus")
        assert not forwarded and "The walrus" in shown
    eventually(lambda: watched("recall", "walrus")[0])


@only_sqlite
def test_mcp_offers_the_socket_and_a_second_process_waits_its_turn(memory, serve, home, watched):
    note(memory, "The walrus")
    with subprocess.Popen([REMANENT, "mcp"], stdin=subprocess.PIPE):
        (path,) = eventually(lambda: sockets(home))
        inode = path.stat().st_ino
        second = serve()
        assert watched("recall", "walrus")[0] and path.stat().st_ino == inode
    eventually(lambda: watched("recall", "walrus")[0])
    second.process.terminate()
    assert second.process.wait() == 0 and not sockets(home)
