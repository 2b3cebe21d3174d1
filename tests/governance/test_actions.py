import json
from pathlib import Path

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
    assert "PreToolUse" not in (Path.home() / ".claude/settings.json").read_text()
