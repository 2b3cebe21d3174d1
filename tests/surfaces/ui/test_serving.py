"""`remanent ui` as a server, without a browser."""

import signal
import subprocess
import sys

import httpx2

from remanent.model.callers import Caller
from remanent.surfaces.ui.sessions import LINK_MINUTES, Sessions
from tests.helpers import REMANENT, ROOT, eventually, refused


def bearer(secret):
    return {"authorization": f"Bearer {secret}"}


def test_a_code_works_once_and_not_for_long():
    now, caller = [0.0], Caller.local(None, ())
    sessions = Sessions(caller, lambda: now[0])
    used, late = sessions.new_code(), sessions.new_code()
    secret = sessions.trade(used)
    for wrong in (used, late, ""):
        with refused("unauthenticated"):
            sessions.authenticate(wrong)
    for wrong in (used, secret, ""):
        with refused("unauthenticated"):
            sessions.trade(wrong)
    now[0] = LINK_MINUTES * 60 + 1
    with refused("unauthenticated"):
        sessions.trade(late)
    assert sessions.authenticate(secret) is caller


def test_a_session_acts_as_the_command_line_would_but_never_on_the_disk(memory, ui, tmp_path):
    server = ui("--as", "helper", "--space", "acme")
    assert server.link.startswith("http://127.0.0.1:") and "space=acme" in server.link
    with httpx2.Client(base_url=server.url) as client:
        for file in (ROOT / "src/remanent/surfaces/ui/static").iterdir():
            if file.suffix == ".ts":
                continue
            response = client.get("/" + file.name.removesuffix("index.html"))
            assert response.content == file.read_bytes() and response.headers["x-content-type-options"] == "nosniff"
            assert response.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        assert client.post("/v1/records").status_code == client.get("/page.py").status_code == 401

        code = bearer(server.link.rpartition("=")[2])
        for foreign in ({"origin": "http://127.0.0.1:1"}, {"host": "rebound.invalid"}):
            assert client.post("/session", headers=code | foreign).status_code == 403
        client.headers.update(bearer(client.post("/session", headers=code).json()["secret"]))
        record = client.post("/v1/remember", json={"text": "From the page"}).json()["record"]
        assert (record["author"], record["origin"], record["space"]) == ("helper", "agent", "acme")
        (tmp_path / "notes.md").write_text("On the disk")
        refusal = client.post("/v1/import", json={"path": str(tmp_path / "notes.md")})
        assert refusal.status_code == 403 and "takes a path" in refusal.text

        memory.policy_set(space="acme", write="approval")
        held = client.post("/v1/remember", json={"text": "Held"}).json()["pending"]
        assert memory.approve(held).request.status == "done" and memory.tokens().tokens == []
    server.process.terminate()
    assert server.process.wait(60) == 0


def test_it_hands_the_link_to_a_browser_and_stops_quietly(tmp_path, monkeypatch, request):
    # A shell's background job ignores SIGINT, and so would the child.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    opened, program = tmp_path / "opened", tmp_path / "browser"
    program.write_text(f"#!{sys.executable}\nimport sys\nopen({str(opened)!r}, 'w').write(sys.argv[1])\n")
    program.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(program))
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "TERM"):
        monkeypatch.delenv(name, raising=False)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([REMANENT, "ui"], text=True, **pipes) as process:
        try:
            link = process.stdout.readline().strip()
            assert eventually(lambda: opened.exists() and opened.read_text()) == link
            assert httpx2.get(link).status_code == 200
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130 and "Traceback" not in process.stderr.read()
        finally:
            process.kill()


def test_a_store_that_cannot_be_used_is_reported_in_the_terminal(cli, tmp_path):
    (tmp_path / "broken.db").write_text("This is no database. " * 100)
    done = cli("ui", "--no-browser", "--db", tmp_path / "broken.db", status=1)
    assert "damaged_store" in done.stderr and not done.stdout
