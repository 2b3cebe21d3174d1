import os
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest

# Before the hub's library is imported: the model is downloaded once, into the checkout.
os.environ["HF_HOME"] = str(Path(__file__).parent.parent / ".cache" / "huggingface")
os.environ.pop("HF_HUB_CACHE", None)

from remanent import Memory
from remanent.search.embedder import download_model, find_model
from remanent.settings import DEFAULT_MODEL
from tests.helpers import POSTGRES, REMANENT, Server, skip, sql


@pytest.fixture(scope="session")
def embedder():
    """The real default model, loaded once."""
    if (found := find_model(DEFAULT_MODEL)) is None:
        download_model(DEFAULT_MODEL)
    return found or find_model(DEFAULT_MODEL)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, embedder):
    """Every test has a home folder of its own, and works in a folder that is in no Git project."""
    for name in list(os.environ):
        if name.startswith(("REMANENT_", "XDG_", "CLAUDE_", "CODEX_", "GIT_")) or name == "NO_COLOR":
            monkeypatch.delenv(name)
    for name in ("user", "work"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("REMANENT_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "home"


@pytest.fixture
def new_postgres():
    """Makes empty PostgreSQL databases, and drops them when the test ends."""
    if not POSTGRES:
        skip("there is no PostgreSQL; see scripts/test")
    names = []

    def create():
        names.append(f"remanent_test_{uuid.uuid4().hex}")
        sql(POSTGRES, f"CREATE DATABASE {names[-1]}")
        return urlsplit(POSTGRES)._replace(path=names[-1]).geturl()

    yield create
    for name in names:
        sql(POSTGRES, f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, home, monkeypatch):
    """The address of an empty store, which is also the default for any process that the test starts."""
    address = str(home / "memory.db") if request.param == "sqlite" else request.getfixturevalue("new_postgres")()
    monkeypatch.setenv("REMANENT_DB", address)
    return address


@pytest.fixture
def serve():
    """Starts `remanent serve` on a free port, and ends it when the test does."""
    servers = []

    def start(*arguments, **environment):
        servers.append(Server(arguments, environment))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()


@pytest.fixture
def opened(embedder):
    """Opens a Memory that is closed when the test ends."""
    with ExitStack() as stack:
        yield lambda *args, **kwargs: stack.enter_context(
            Memory(*args, **{"model": embedder, "background": False} | kwargs)
        )


@pytest.fixture
def memory(db, opened):
    return opened(db)


@pytest.fixture
def agent(db, opened):
    return opened(db, actor="helper")


@pytest.fixture
def cli():
    """Runs the real command, and checks its exit status."""

    def run(*arguments, input="", status=0, **options):
        done = subprocess.run(
            [REMANENT, *map(str, arguments)], input=input, capture_output=True, text=True, timeout=120, **options
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def spawn():
    """Starts a Python program, and makes sure that it has ended when the test does."""
    started = []

    def start(program, *arguments):
        started.append(
            subprocess.Popen([sys.executable, "-c", program, *map(str, arguments)], stdout=subprocess.PIPE, text=True)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()
