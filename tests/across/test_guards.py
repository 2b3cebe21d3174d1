import json
import sys
from pathlib import Path

from remanent import Guard
from tests.helpers import note, only_sqlite, refused


def answering(**decision):
    return lambda event: decision


def test_guards_hear_of_expiry_decisions_and_only_their_own_spaces(memory, opened, db):
    heard = []
    guards = [
        Guard(["*_expire", "*_decision"], heard.append),
        Guard("*_forget", answering(action="deny"), space="acme"),
    ]
    owner, agent = opened(db, guards=guards), opened(db, actor="helper", guards=guards)
    with refused("guard_denied"):
        agent.forget(note(memory, "Theirs", space="acme/api"))
    with refused("guard_denied"):
        opened(db, guards=[Guard("pre_write", answering(action="deny"), space="acme")]).share(
            note(memory, "Ours"), "acme"
        )
    assert agent.forget(old := note(memory, "Old", at="2020-01-01")).affected
    memory.policy_set(write="approval", retention={"note": 1})
    agent.remember("Held")
    owner.maintain()
    assert [(event["event"], event.get("decision") or event["ids"]) for event in heard] == [
        ("post_decision", "guard_denied"),
        *((f"{phase}_decision", "held") for phase in ("pre", "post")),
        *((f"{phase}_expire", [old]) for phase in ("pre", "post")),
    ]
    withholding = opened(db, guards=[Guard("post_*", answering(action="deny"))])
    assert "afterwards" in withholding.remember("Stands", space="other").degraded[0]
    with refused("guard_denied"):
        withholding.records()


@only_sqlite
def test_a_command_comes_only_from_the_operators_own_file(cli, home, db):
    home.mkdir()
    guard = 'import json, sys; print(json.dumps({"action": "deny" if "walrus" in sys.stdin.read() else "allow"}))'
    (home / "guard.py").write_text(guard)
    Path("guard.py").write_text("exit(1)")
    Path("config.toml").write_text('[[guards]]\nevents = ["pre_*"]\nrun = ["false"]')
    (home / "config.toml").write_text(f'[[guards]]\nevents = ["pre_write"]\nrun = ["{sys.executable}", "guard.py"]')
    cli("remember", "A seal")
    Path("notes.md").write_text("# Notes\nA walrus")
    for arguments in (("remember", "A walrus"), ("import", "notes.md")):
        assert json.loads(cli(*arguments, "--json", status=1).stdout)["error"]["code"] == "guard_denied"
