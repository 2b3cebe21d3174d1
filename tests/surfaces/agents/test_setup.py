import asyncio
import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from remanent.surfaces.agents.clients import application_folder
from tests.helpers import REMANENT, ROOT, eventually, only_sqlite, texts
from tests.samples import append, claude

OTHER = {"other": {"command": "other", "args": ["é"]}}
THEIR_HOOK = {"hooks": [{"type": "command", "command": "say done"}]}
FILES = {
    ".claude.json": {"numStartups": 3, "mcpServers": OTHER},
    ".claude/settings.json": {"model": "opus", "hooks": {"Stop": [THEIR_HOOK]}},
    ".cursor/mcp.json": {"mcpServers": OTHER},
    ".config/Code/User/mcp.json": {"servers": OTHER, "inputs": []},
    ".gemini/settings.json": {"theme": "dark"},
    ".config/opencode/opencode.json": {"theme": "dark"},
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
    assert cli("setup", "--dry-run").stdout.count("would be added") == 21 and snapshot() == before
    assert "is ready" in cli("setup").stdout
    after = snapshot()
    for name, original in FILES.items():
        settings = json.loads(after[name])
        if name == ".claude/settings.json":
            assert settings["hooks"]["Stop"][0] == THEIR_HOOK and settings["permissions"] == {
                "allow": ["mcp__remanent"]
            }
        else:
            key = next(key for key in ("servers", "mcpServers", "mcp") if key in settings)
            assert REMANENT in settings[key].pop("remanent")["command"] and settings[key] == original.get(key, {})
    entry = tomllib.loads(after[".codex/config.toml"])["mcp_servers"]["remanent"]
    assert after[".codex/config.toml"].startswith(CODEX) and entry["required"] and "--cards-only" in entry["args"]
    assert entry["env"]["REMANENT_HOME"] == str(home)
    assert cli("setup").stdout.count("unchanged") == 21 and snapshot() == after
    assert "`compact`" in after[".claude/skills/remanent/SKILL.md"] == after[".agents/skills/remanent/SKILL.md"]
    cli("setup", "gemini", "--remove")
    assert ".agents/skills/remanent/SKILL.md" in snapshot()  # Codex still reads it
    before[".cursor/skills/remanent/SKILL.md"] = "My own"
    (Path.home() / ".cursor/skills/remanent/SKILL.md").write_text("My own")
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
        handler["command"],
        shell=True,
        input=event,
        capture_output=True,
        text=True,
        env={"REMANENT_HOOK_SECONDS": "60", "REMANENT_HELPER_SECONDS": "0"},
    )
    assert "agent claude-code" in done.stdout and "The walrus is set up" in done.stdout


@pytest.mark.parametrize(
    ("client", "name", "content"),
    [
        ("vscode", ".config/Code/User/mcp.json", '{"servers": {}'),
        ("cursor", ".cursor/mcp.json", '{"mcpServers": []}'),
        ("cursor", ".cursor/mcp.json", '{"a": 1, "a": 2}'),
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
    assert tomllib.loads(path.read_text() if path.exists() else "") == tomllib.loads(content)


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
    assert "remanent setup gemini" in findings()["gemini"]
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


COMMENTED = [
    '// mine\n{\n\t"servers": { // the list\n\t\t"a": {"url": "http://x//y"}, /* more */\n\t},\n}\n',
    '{\r\n  "servers": {\r\n    "a": {} // the last\r\n  }\r\n}\r\n',
    '{\n  // nothing yet\n  "inputs": []\n}\n',
]


@pytest.mark.parametrize("content", COMMENTED)
def test_json_with_comments_is_edited_and_keeps_them(cli, installed, content):
    (path := Path.home() / ".config/Code/User/mcp.json").write_bytes(content.encode())
    cli("setup", "vscode")
    assert "ok      vscode" in cli("doctor").stdout
    assert all(comment in path.read_text() for comment in re.findall(r"// [\w ]+|/\* \w+", content))
    cli("setup", "vscode", "--remove")
    assert path.read_bytes().decode() == content


def test_the_settings_of_the_first_release_are_upgraded(cli):
    handler = {"type": "command", "command": REMANENT, "args": ["hook"], "timeout": 10}
    server = {"command": REMANENT, "args": ["mcp", "--as", "gemini", "--tools", "all"]}
    for name, text in {
        ".claude/settings.json": json.dumps(
            {"hooks": {name: [{"hooks": [handler]}] for name in ("Stop", "PreToolUse")}}
        ),
        ".gemini/settings.json": json.dumps({"mcpServers": {"remanent": server}}),
        ".gemini/skills/remanent/SKILL.md": "installed-by: remanent setup",
        ".codex/config.toml": f'[mcp_servers.remanent]\ncommand = "{REMANENT}"\n'
        'args = ["mcp", "--as", "codex", "--follow-codex"]\n',
    }.items():
        (Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
        (Path.home() / name).write_text(text)
    report = cli("doctor", status=1).stdout
    assert all(f"fault   {client}" in report for client in ("claude-code", "codex", "gemini"))
    cli("setup")
    cli("doctor")
    after = snapshot()
    hooks = json.loads(after[".claude/settings.json"])["hooks"]
    ((checking,),) = (group["hooks"] for group in hooks["PreToolUse"])
    assert "args" not in checking and "--check no" not in checking["command"] and len(hooks["Stop"]) == 1
    assert json.loads(after[".gemini/settings.json"])["mcpServers"]["remanent"]["args"][-2:] == ["--tools", "all"]
    assert ".gemini/skills/remanent/SKILL.md" not in after and "follow-codex" not in after[".codex/config.toml"]
    cli("setup", "--remove")
    assert snapshot() == {}


@pytest.mark.parametrize(
    ("client", "name", "old", "new"),
    [
        ("claude-code", ".claude/settings.json", '"allow"', '"deny"'),
        ("codex", ".codex/hooks.json", '"timeout": 10', '"timeout": 11'),
        ("codex", ".codex/config.toml", "required = true", "required = true\nenabled = false"),
        ("gemini", ".gemini/settings.json", '"trust": true', '"trust": false'),
        ("opencode", ".config/opencode/opencode.json", '"type"', '"enabled": false, "type"'),
    ],
)
def test_doctor_finds_a_client_in_which_remanent_would_not_work(cli, client, name, old, new):
    cli("setup", client)
    cli("doctor")
    (Path.home() / name).write_text((Path.home() / name).read_text().replace(old, new))
    assert f"fault   {client}" in cli("doctor", status=1).stdout


def test_claude_desktop_is_found_on_each_platform(tmp_path):
    environ = {"XDG_CONFIG_HOME": "/xdg", "APPDATA": "/roaming", "LOCALAPPDATA": str(tmp_path)}
    assert application_folder("Claude", environ, "darwin") == Path.home() / "Library/Application Support/Claude"
    assert application_folder("Claude", environ, "win32") == Path("/roaming/Claude")
    (packaged := tmp_path / "Packages/Claude_abc/LocalCache/Roaming/Claude").mkdir(parents=True)
    assert application_folder("Claude", environ, "win32") == packaged


def test_the_plugins_in_the_repository_are_what_setup_would_install(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/clients/write_plugins.py", tmp_path / "new"], check=True)
    written = [path.relative_to(tmp_path / "new") for path in (tmp_path / "new").rglob("*.json")]
    assert written and all((ROOT / path).read_text() == (tmp_path / "new" / path).read_text() for path in written)
