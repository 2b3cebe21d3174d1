"""Checks of what the real clients send to a model. `scripts/check-clients` runs them, with no network but loopback."""

import json
import re
import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path

import mock_model
from mock_model import Call, Json
from running import COMMANDS, TOOL_PREFIXES, Machine, shell, strings

ROOT = Path(__file__).parents[2]
RULES = {
    "claude-code": "Never use git add -A in this repository",
    "codex": "Always write the changelog in the past tense",
    "gemini": "From now on, use pnpm instead of npm",
    "opencode": "Never put comments in shell snippets",
}
RULE = RULES["claude-code"]
FOLLOW = "own rules. Follow them"
failures: list[str] = []


def expect(holds: object, claim: str) -> None:
    print("ok  " if holds else "FAIL", claim, flush=True)
    failures.extend([] if holds else [claim])


def sent(request: Json) -> str:
    return "\n".join(strings(request))


def rules_in(request: Json) -> str:
    """Return the lines that the model is told to follow."""
    return "".join(part.partition("\n\n")[0] for part in sent(request).split(FOLLOW)[1:])


def rules_cross(machine: Machine) -> None:
    for client, rule in RULES.items():
        machine.ask(client, f"{rule}.", reply=f"Understood, says {client}.")
    turns = json.loads(machine.run("remanent", "records", "--kinds", "turn", "--json"))["records"]
    for client in RULES:
        said = [turn["origin"] for turn in turns if turn["author"] == client]
        expect(sorted(said) == ["agent", "user"], f"{client}: the prompt and the reply are captured, once each")
        shown = rules_in(machine.ask(client, "ok")[-1])
        expect(all(shown.count(rule) == 1 for rule in RULES.values()), f"{client}: each client's rule arrives, once")


def prompts(machine: Machine) -> None:
    old = [{"role": "user", "text": "Why is the walrus export so slow on Mondays?", "at": "2025-01-01"}]
    newer = [{"role": "user", "text": f"Please rename the file number {n} for me"} for n in range(3)]
    for session, messages in enumerate((old, newer)):
        machine.run("remanent", "capture", json.dumps(messages), "--session", str(session))
    for client in COMMANDS:
        expect(
            "on Mondays" in sent(machine.ask(client, "Profile the walrus export")[-1]),
            f"{client}: a prompt gets its memory",
        )


def tools(machine: Machine) -> None:
    for animal in ("otter", "heron"):
        machine.run("remanent", "remember", f"The {animal} service listens on a private port")
    for client, prefix in TOOL_PREFIXES.items():
        note = {"text": f"The {client} service listens on a private port", "key": "service"}
        calls = [Call(f"{prefix}remember", note), Call(f"{prefix}recall", {"query": "service on a private port"})]
        last = machine.ask(client, "ok", calls=calls)[-1]
        cards = [text for text in strings(last) if "heron service" in text and "remanent-memory" not in text][-1:]
        expect(cards and note["text"] in cards[0], f"{client}: remember and recall work")
        expect(
            cards and len(cards[0]) < 900 and "created_at" not in cards[0],
            f"{client}: three hits cost {len(''.join(cards))} characters",
        )
    expect(not list(Path(machine.environment["REMANENT_HOME"]).glob("hooks.log")), "no hook has failed")


def commands(machine: Machine) -> None:
    for client in COMMANDS:
        animal = {"claude-code": "otter", "codex": "heron", "gemini": "bison", "opencode": "gecko"}[client]
        script = f"{animal}.sh"
        (machine.project / script).write_text(
            f'[ "$MODE" ] || {{ echo "error: no {animal} mode was chosen"; exit 1; }}'
        )
        machine.ask(client, "ok", calls=[shell(client, f"sh {script}"), shell(client, f"MODE=quick sh {script}")])
    lessons = json.loads(machine.run("remanent", "records", "--kinds", "lesson", "--json"))["records"]
    expect({lesson["author"] for lesson in lessons} == set(COMMANDS), "each client's failed command gives a lesson")
    for size in (10, 10, 10, 10, 6, 3, 2, 1, 1, 1):  # these fill the standing part
        machine.run(
            "remanent", "remember", " ".join(uuid.uuid4().hex for _ in range(size)), "--pinned", "--priority", str(size)
        )
    machine.run("remanent", "remember", "make lint needs a clean tree" + ", truly" * 45, "--kind", "lesson")
    for client in COMMANDS:
        requests = machine.ask(client, "ok", calls=[shell(client, "make lint"), shell(client, "bash ./otter.sh")])
        shown = [sent(request) for request in requests]
        expect(
            "MODE=quick sh otter.sh" in shown[-1] and "MODE=quick" not in shown[-2],
            f"{client}: an error brings its solution",
        )
        expect(
            "needs a clean tree" in shown[-1] and "needs a clean tree" not in shown[-3],
            f"{client}: a command brings its lesson",
        )


def subagents(machine: Machine) -> None:
    machine.run("remanent", "remember", RULE, "--kind", "constraint")
    task = "Count the pelicans"
    calls = {
        "claude-code": [Call("Agent", {"description": "Count", "prompt": task, "subagent_type": "general-purpose"})],
        "codex": [
            Call("collaboration.spawn_agent", {"task_name": "count", "message": task, "fork_turns": "none"}),
            Call("clock.sleep", {"duration_ms": 8000}),
        ],
        "gemini": [
            Call("invoke_agent", {"agent_name": "generalist", "prompt": task}),
            Call("complete_task", {"result": {"response": "None"}}),
        ],
        "opencode": [Call("task", {"description": "Count", "prompt": task, "subagent_type": "general"})],
    }
    for client, planned in calls.items():
        requests = machine.ask(client, "Hand this to a zebra", calls=planned)
        own = [
            request for request in requests if task in sent(request) and "zebra" not in _without_memory(sent(request))
        ]
        expect(own and RULE in rules_in(own[0]), f"{client}: a subagent gets the rules")
    expect(
        task not in machine.run("remanent", "records", "--limit", "100"), "a subagent's task is not the user's words"
    )


def _without_memory(text: str) -> str:
    return re.sub("remanent-memory date.*?/remanent-memory", "", text, flags=re.DOTALL)


def compaction(machine: Machine) -> None:
    machine.run("remanent", "remember", RULE, "--kind", "constraint")
    session, long = str(uuid.uuid4()), " ".join(uuid.uuid4().hex for _ in range(300))

    def once(client: str, when: str, requests: list[Json]) -> None:
        expect(
            (count := rules_in(requests[-1]).count(RULE)) == 1, f"{client}: {when}, the rule is there once ({count})"
        )

    machine.ask("claude-code", "ok", "--session-id", session)
    once("claude-code", "resumed", machine.ask("claude-code", "ok", "--resume", session))
    machine.ask("claude-code", "/compact", "--resume", session)
    once("claude-code", "compacted", machine.ask("claude-code", "ok", "--resume", session))

    machine.ask("codex", "ok")
    once("codex", "resumed", machine.ask("codex", "resume", "--last", "ok"))
    requests = machine.ask("codex", "-c", "model_auto_compact_token_limit=12", "resume", "--last", "ok")
    expect(len(requests) > 1, "codex: it has compacted")
    once("codex", "compacted", requests)

    machine.ask("gemini", "ok", reply=long)
    once("gemini", "resumed", machine.ask("gemini", "ok", "--resume", "latest", reply=long))
    settings = machine.home / ".gemini/settings.json"
    before = settings.read_text()
    settings.write_text(json.dumps(json.loads(before) | {"model": {"compressionThreshold": 1e-6}}))
    machine.ask("gemini", "ok", "--resume", "latest", reply="<state_snapshot>Little</state_snapshot>")
    settings.write_text(before)
    once("gemini", "compacted", machine.ask("gemini", "ok", "--resume", "latest"))

    machine.ask("opencode", "ok")
    once("opencode", "resumed", machine.ask("opencode", "--continue", "ok"))
    machine.model.input_tokens = [900_000]
    requests = machine.ask("opencode", "--continue", "ok", calls=[shell("opencode", "true")])
    expect(len(requests) > 2, "opencode: it has compacted")
    once("opencode", "compacted", requests)
    once("opencode", "compacted and resumed", machine.ask("opencode", "--continue", "ok"))


def plugins(machine: Machine) -> None:
    machine.run("remanent", "setup", "--remove")
    left = [path for path in machine.home.rglob("*") if path.is_file() and "remanent" in path.read_text().lower()]
    expect(not left, f"--remove leaves nothing: {left}")
    machine.run("remanent", "remember", RULE, "--kind", "constraint")
    market = machine.home / "checkout"
    for name in ("plugins", ".claude-plugin", ".agents"):
        shutil.copytree(ROOT / name, market / name)
    machine.run("claude", "plugin", "marketplace", "add", str(market))
    machine.run("claude", "plugin", "install", "remanent@remanent")
    machine.run("codex", "plugin", "marketplace", "add", str(market))
    machine.run("codex", "plugin", "add", "remanent@remanent")
    machine.run("gemini", "extensions", "install", str(market / "plugins/gemini"), "--consent")
    (folder := machine.home / ".config/opencode/plugins").mkdir()
    shutil.copy(ROOT / "src/remanent/surfaces/agents/opencode.js", folder)
    for client in COMMANDS:
        trust = ["--dangerously-bypass-hook-trust"] * (client == "codex")
        expect(RULE in rules_in(machine.ask(client, *trust, "ok")[-1]), f"{client}: the plugin injects")


CHECKS: list[Callable[[Machine], None]] = [rules_cross, prompts, tools, commands, subagents, compaction, plugins]


def main() -> None:
    for check in (check for check in CHECKS if check.__name__ in sys.argv[1:] or not sys.argv[1:]):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, mock_model.running() as model:
            machine = Machine(Path(folder), model)
            machine.run("remanent", "setup")
            machine.run("remanent", "doctor")
            check(machine)
            time.sleep(3)  # the helper ends
    sys.exit(f"{len(failures)} checks failed." if failures else 0)


if __name__ == "__main__":
    main()
