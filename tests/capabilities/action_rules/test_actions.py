import json
import os
import re
from contextlib import closing
from pathlib import Path

import apsw

from tests.helpers import only_sqlite, refused


def test_the_strictest_matching_rule_decides_and_is_journalled(memory, agent):
    memory.rule_add("shell", r"git push .*--force", reason="History is shared", space="/")
    memory.rule_add("shell", "^git push", reason="Tell the team", verdict="warn")
    memory.rule_add("file", "secrets/*", reason="Keep out")
    memory.rule_add("network", "*.example.org", reason="Sure?", verdict="ask")
    last = memory.rule_add("process", "terraform destroy*", reason="Never").rules[-1]
    Path("secrets").mkdir()
    Path("door").symlink_to("secrets")
    cases = {
        ("shell", "git push origin --force"): "deny",
        ("shell", "git push"): "warn",
        ("shell", "ls && sudo X=1 /usr/bin/terraform destroy -auto-approve"): "deny",
        ("process", "terraform plan"): "allow",
        ("file", "src/../secrets/key"): "deny",
        ("file", "door/key"): "deny",
        ("file", "secrets.md"): "allow",
        ("network", "https://user@API.example.org.:8443/x"): "ask",
        ("network", "https://example.net/a.example.org"): "allow",
    }
    assert {case: agent.check_action(*case).verdict for case in cases} == cases
    assert (memory.stats().rules, memory.stats().decisions["action_deny"]) == (5, 4)
    assert "git push origin --force" in memory.audit(decision="action_deny", actor="helper").events[-1].notes[0]
    with refused("forbidden"):
        agent.rule_remove(last.id)
    with refused("invalid_argument"):
        memory.rule_add("shell", "(", reason="Broken")
    memory.rule_remove(last.id)
    assert agent.check_action("process", "terraform destroy").verdict == "allow"


@only_sqlite
def test_claude_code_is_made_to_ask(memory, cli):
    assert "advice" in cli("setup", "claude-code", "codex", "--check-actions").stderr
    (group,) = json.loads((Path.home() / ".claude/settings.json").read_text())["hooks"]["PreToolUse"]
    assert "Bash" in group["matcher"]
    memory.rule_add("shell", "rm -rf", reason="Too broad", space="/")
    Path(".remanent-off").touch()

    def answer(command):
        event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(Path.cwd()), "agent_id": "sub"}
        return cli("hook", input=json.dumps(event | {"tool_name": "Bash", "tool_input": {"command": command}})).stdout

    assert answer("ls") == ""
    output = json.loads(answer("rm -rf build"))["hookSpecificOutput"]
    assert (output["permissionDecision"], output["permissionDecisionReason"]) == ("deny", "Remanent: Too broad")
    cli("setup", "claude-code", "--remove")
    assert not (Path.home() / ".claude/settings.json").exists()


@only_sqlite
def test_a_pattern_that_would_backtrack_for_ever_is_matched_at_once(memory):
    memory.rule_add("shell", r"rm (\S+\s*)+ --force", reason="No")
    memory.rule_add("shell", r"\bудалить\b|--hard$", reason="No")
    memory.rule_add("process", "*a*a*a*a*a*a*a*a*b", reason="No")
    memory.rule_add("process", "terraform destroy*", reason="No")
    verdicts = {
        "rm " + "a" * 30_000: "allow",
        "rm " + "é" * 10_000: "allow",
        "sudo " * 6000: "allow",
        "rm a b --force": "deny",
        "run удалить now": "deny",
        "git reset --hard\n": "deny",
        r"& C:\tools\Terraform.exe destroy": "deny",
    }
    assert {command: memory.check_action("shell", command).verdict for command in verdicts} == verdicts
    with refused("invalid_argument", "lookahead"):
        memory.rule_add("shell", "git push(?! --dry-run)", reason="No")


def before_tool(cli, tool, inputs, **environment):
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(Path.cwd()), "tool_name": tool}
    output = cli("hook", input=json.dumps(event | {"tool_input": inputs}), env=os.environ | environment).stdout
    return json.loads(output)["hookSpecificOutput"]["permissionDecision"] if output else None


@only_sqlite
def test_a_rule_holds_for_every_tool_of_its_sort(memory, cli):
    settings = Path.home() / ".claude/settings.json"
    cli("setup", "claude-code", "--check-actions")
    earlier = json.loads(settings.read_text())
    earlier["hooks"]["PreToolUse"][0]["matcher"] = "Bash|Write|Edit|MultiEdit|NotebookEdit|WebFetch"
    settings.write_text(json.dumps(earlier))
    assert "remanent setup claude-code" in cli("doctor", status=1).stdout
    cli("setup", "claude-code")
    (group,) = json.loads(settings.read_text())["hooks"]["PreToolUse"]
    for action, pattern in (("shell", "push"), ("file", "*.env"), ("file", "keys/*"), ("network", "*.test")):
        memory.rule_add(action, pattern, reason="No", space="/")
    for tool, inputs, verdict in (
        ("PowerShell", {"command": "git push"}, "deny"),
        ("Monitor", {"command": "git push"}, "deny"),
        ("mcp__shell__run", {"command": "git push"}, "deny"),
        ("mcp__shell__run", {"command": ["git"], "args": ["push"]}, "deny"),
        ("mcp__web__fetch", {"urls": ["https://a.example/", "https://a.test/"]}, "deny"),
        ("mcp__files__write_file", {"path": "a.env"}, "deny"),
        ("Write", {"file_path": "C:\\work\\Keys\\a.txt"}, "deny"),
        ("mcp__files__read_file", {"path": "a.env"}, None),
        ("mcp__web__fetch", {"url": "https://a.test/"}, "deny"),
    ):
        assert re.fullmatch(group["matcher"], tool)
        assert before_tool(cli, tool, inputs, REMANENT_HOOK_SECONDS="60") == verdict


@only_sqlite
def test_a_hook_that_runs_out_of_time_asks_the_user_where_there_are_rules(memory, db, cli):
    def while_locked():
        with closing(apsw.Connection(db)) as writer:
            writer.execute("BEGIN IMMEDIATE")
            return before_tool(cli, "Bash", {"command": "git push"}, REMANENT_HOOK_SECONDS="8")

    assert while_locked() is None
    memory.rule_add("shell", "push", reason="No", space="/")
    assert while_locked() == before_tool(cli, "Bash", {"command": "ls"}, REMANENT_HOOK_SECONDS="0.001") == "ask"
