import asyncio
import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from tests.helpers import REMANENT, eventually, only_sqlite, texts
from tests.samples import append, claude

OTHER = {"other": {"command": "other", "args": ["é"]}}
THEIR_HOOK = {"hooks": [{"type": "command", "command": "say done"}]}
FILES = {
    ".claude.json": {"numStartups": 3, "mcpServers": OTHER},
    ".claude/settings.json": {"model": "opus", "hooks": {"Stop": [THEIR_HOOK]}},
    ".cursor/mcp.json": {"mcpServers": OTHER},
    ".config/Code/User/mcp.json": {"servers": OTHER, "inputs": []},
    ".gemini/settings.json": {"theme": "dark"},
    ".config/Claude/claude_desktop_config.json": {"mcpServers": OTHER},
}
CODEX = '# my settings\nmodel = "o3"  # the best\n\n[mcp_servers.other]\ncommand = "other"\n'


@pytest.fixture(autouse=True)
def no_clients_on_the_path(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


@pytest.fixture
def installed():
    contents = {name: json.dumps(value, indent=4, ensure_ascii=False) + "\n" for name, value in FILES.items()}
    for name, text in (contents | {".codex/config.toml": CODEX}).items():
        (Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
        (Path.home() / name).write_text(text)


def snapshot():
    return {str(path.relative_to(Path.home())): path.read_text() for path in Path.home().rglob("*") if path.is_file()}


def test_setup_adds_only_its_own_entries_once_and_can_take_them_out(cli, installed, home):
    before = snapshot()
    assert cli("setup", "--dry-run").stdout.count("would be added") == 12 and snapshot() == before
    assert "is ready" in cli("setup").stdout
    after = snapshot()
    for name, original in FILES.items():
        settings = json.loads(after[name])
        if "hooks" in settings:
            assert len(settings["hooks"]) == 5 and settings["hooks"]["Stop"][0] == THEIR_HOOK
        else:
            servers = settings.get("servers") or settings["mcpServers"]
            assert servers.pop("remanent")["command"] == REMANENT and servers == original.get(
                "servers", original.get("mcpServers", {})
            )
    entry = tomllib.loads(after[".codex/config.toml"])["mcp_servers"]["remanent"]
    assert after[".codex/config.toml"].startswith(CODEX) and "--follow-codex" in entry["args"]
    assert entry["env"]["REMANENT_HOME"] == str(home)
    assert cli("setup").stdout.count("unchanged") == 12 and snapshot() == after
    assert "`compact`" in after[".claude/skills/remanent/SKILL.md"] == after[".agents/skills/remanent/SKILL.md"]
    before[".gemini/skills/remanent/SKILL.md"] = "My own"
    (Path.home() / ".gemini/skills/remanent/SKILL.md").write_text("My own")
    cli("setup", "--remove")
    assert {name: text.strip() for name, text in snapshot().items()} == {
        name: text.strip() for name, text in before.items()
    }


def test_what_setup_writes_runs_with_an_empty_environment(cli, opened):
    cli("setup", "claude-code")
    server = json.loads((Path.home() / ".claude.json").read_text())["mcpServers"]["remanent"]

    async def remember():
        async with Client(
            StdioServerParameters(command=server["command"], args=server["args"], env=server["env"])
        ) as client:
            await client.call_tool("remember", {"text": "The walrus is set up"})

    asyncio.run(remember())
    (handler,) = json.loads((Path.home() / ".claude/settings.json").read_text())["hooks"]["SessionStart"][0]["hooks"]
    event = json.dumps({"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(Path.cwd())})
    done = subprocess.run(
        [handler["command"], *handler["args"]],
        input=event,
        capture_output=True,
        text=True,
        env={"REMANENT_HOOK_SECONDS": "60"},
    )
    assert "agent claude-code" in done.stdout and "The walrus is set up" in done.stdout


@pytest.mark.parametrize(
    ("client", "name", "content"),
    [
        ("vscode", ".config/Code/User/mcp.json", '{\n// a comment\n"servers": {}}'),
        ("cursor", ".cursor/mcp.json", '{"mcpServers": []}'),
        ("cursor", ".cursor/mcp.json", '{"a": 1, "a": 2}'),
        ("cursor", ".cursor/mcp.json", '{"n": 1e400}'),
        ("codex", ".codex/config.toml", "model = "),
    ],
)
def test_a_file_that_cannot_be_parsed_is_left_alone_with_a_snippet(cli, installed, client, name, content):
    (Path.home() / name).write_text(content)
    shown = cli("setup", client, "gemini", status=1).stdout
    assert "left alone" in shown and REMANENT in shown
    assert snapshot()[name] == content and "remanent" in snapshot()[".gemini/settings.json"]


@pytest.mark.parametrize(
    "content",
    [
        "",
        'mcp_servers.a.command = "x"\nmodel = "o"\n',
        '[mcp_servers.a]\ncommand = "x"\n[p]\nm = 1\n[mcp_servers.b]\ncommand = "y"\n',
    ],
)
def test_toml_of_any_layout_gets_a_whole_entry_or_is_left_alone(installed, content):
    path = Path.home() / ".codex/config.toml"
    path.write_text(content)
    failed = subprocess.run([REMANENT, "setup", "codex"], capture_output=True).returncode
    assert (failed and content) or tomllib.loads(path.read_text())["mcp_servers"]["remanent"]["command"] == REMANENT
    subprocess.run([REMANENT, "setup", "codex", "--remove"], check=True, capture_output=True)
    assert tomllib.loads(path.read_text()) == tomllib.loads(content)


def test_a_linked_file_stays_linked_and_keeps_its_mode(cli):
    (Path.home() / ".cursor").mkdir()
    Path("dotfile.json").write_text("{}")
    Path("dotfile.json").chmod(0o640)
    (Path.home() / ".cursor/mcp.json").symlink_to(Path("dotfile.json").absolute())
    cli("setup")
    assert "remanent" in Path("dotfile.json").read_text() and Path("dotfile.json").stat().st_mode & 0o777 == 0o640


def test_setup_offers_to_import_history(cli, opened):
    assert "No MCP client" in cli("setup", status=1).stderr
    append(Path.home() / ".claude/projects/-x/s1.jsonl", claude("user", "An old conversation"))
    assert "remanent import" in cli("setup").stdout
    assert "Added 1 record" in cli("setup", "--import").stdout
    assert texts(opened(project=".").records()) == ["An old conversation"]


@only_sqlite
def test_doctor_names_each_fault_and_its_remedy(cli, memory, db, home, serve, installed):
    def findings(status=0, **environment):
        checks = json.loads(cli("doctor", "--json", status=status, env=os.environ | environment).stdout)["checks"]
        return {check["name"]: check["remedy"] for check in checks if check["status"] != "ok"}

    memory.remember("x")
    assert "remanent setup gemini" in findings()["gemini"] and "socket" in findings()
    cli("setup")
    server = serve()
    eventually(lambda: findings() == {})
    server.kill()
    memory.close()
    (home / "keys/journal.key").chmod(0o644)
    Path(db).write_text("junk" * 1000)
    cursor = Path.home() / ".cursor/mcp.json"
    cursor.write_text(cursor.read_text().replace(REMANENT, "/gone/remanent"))
    found = findings(status=1, HF_HOME=str(home / "empty"))
    for name, remedy in (
        ("store", "recover"),
        ("keys", "chmod 600"),
        ("cursor", "setup cursor"),
        ("model", "remanent index"),
    ):
        assert remedy in found[name]
