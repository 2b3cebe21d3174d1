import json
import os
import subprocess
import sys
import threading
import uuid
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

# Before the hub's library is imported: the model is downloaded once, into the checkout.
os.environ["HF_HOME"] = str(Path(__file__).parent.parent / ".cache" / "huggingface")
os.environ.pop("HF_HUB_CACHE", None)

from remanent import Memory
from remanent.search.embedding import hub
from remanent.search.embedding.embedder import find_model
from remanent.settings import DEFAULT_MODEL
from tests.helpers import POSTGRES, REMANENT, Server, skip, sql


@pytest.fixture(scope="session")
def embedder():
    """The real default model, loaded once."""
    if (found := find_model(DEFAULT_MODEL)) is None:
        hub.download(DEFAULT_MODEL)
    return found or find_model(DEFAULT_MODEL)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, embedder):
    """Every test has a home folder of its own, and works in a folder that is in no Git project."""
    for name in list(os.environ):
        if name.startswith(("REMANENT_", "XDG_", "CLAUDE_", "CODEX_", "GEMINI_", "GIT_")) or name == "NO_COLOR":
            monkeypatch.delenv(name)
    for name in ("user", "work"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("REMANENT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("REMANENT_HELPER_SECONDS", "0")  # a hook leaves no process behind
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


@pytest.fixture
def endpoint(monkeypatch):
    """A chat endpoint on loopback. `script` maps a request's records to claims, to raw text, or to a status."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            server.requests.append(body)
            server.last = self.path, dict(self.headers)
            if raw := server.raw(body):
                self.send_response(raw[0])
                for name, value in {"content-type": "application/json", "retry-after": "0.1", **dict(raw[2:])}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(json.dumps(raw[1]).encode())
                return
            if self.path.endswith("/embeddings"):
                vectors = server.embed(body["input"], self.headers["authorization"])
                self.send_response(200 if vectors else 401)
                self.end_headers()
                self.wfile.write(json.dumps({"data": [{"embedding": v.tolist()} for v in vectors]}).encode())
                return
            is_facts = "Extract the lasting facts" in body["messages"][0]["content"]
            answer = server.script(json.loads(body["messages"][1]["content"])) if is_facts or server.every_stage else []
            content = answer if isinstance(answer, str) else json.dumps({"claims": answer})
            self.send_response(answer if isinstance(answer, int) else 200)
            self.send_header("retry-after", "0.1")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": content}}]}).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.script, server.every_stage = [], lambda records: [], False
        server.raw = lambda body: None  # or a status, a body and headers
        server.handle_error = lambda *arguments: None  # a client that a test has killed
        thread = threading.Thread(target=server.serve_forever, args=[0.05])
        thread.start()
        monkeypatch.setenv("REMANENT_LLM_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("REMANENT_LLM_MODEL", "scripted")
        yield server
        server.shutdown()
        thread.join()
