"""A project's history, played through Claude Code's hooks and consolidated after each session; then later prompts.

It measures what reaches the agent unasked. It exits with 1 if a hook, a consolidation or `verify` fails.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks import harness, startup
from remanent import Memory

PROGRAMS = Path(sys.executable).parent
CHARACTERS_PER_TOKEN = 3.5


@dataclass
class Client:
    """Plays Claude Code in one project: it keeps the logs, and runs the real hook."""

    project: Path
    environment: dict[str, str]

    def play(self, session: dict[str, Any]) -> None:
        id, turns = str(uuid.uuid4()), session["turns"]
        start = datetime.fromisoformat(session["date"]).replace(hour=9, tzinfo=UTC)
        self.hook("SessionStart", id, source="startup")
        for number, turn in enumerate(turns):
            if turn["role"] == "user":
                self.hook("UserPromptSubmit", id, prompt=turn["text"])
            about = {
                "sessionId": id,
                "cwd": str(self.project),
                "timestamp": (start + timedelta(seconds=20 * number)).isoformat(),
            }
            with self._log(id).open("a", encoding="utf-8") as log:
                log.writelines(json.dumps(about | {"uuid": str(uuid.uuid4())} | line) + "\n" for line in _lines(turn))
            if turn["role"] == "assistant" and all(later["role"] == "user" for later in turns[number + 1 : number + 2]):
                self.hook("Stop", id, last_assistant_message=turn["text"])
        self.hook("SessionEnd", id, reason="other")

    def hook(self, event: str, session: str, **fields: str) -> str:
        """What it injects."""
        sent = {
            "hook_event_name": event,
            "session_id": session,
            "cwd": str(self.project),
            "transcript_path": str(self._log(session)),
        }
        done = subprocess.run(
            [PROGRAMS / "remanent", "hook"],
            input=json.dumps(sent | fields).encode(),
            capture_output=True,
            env=self.environment,
            check=True,
        )
        return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"] if done.stdout else ""

    def _log(self, session: str) -> Path:
        return self.project.parent / f"{session}.jsonl"


def _lines(turn: dict[str, Any]) -> Iterator[dict[str, Any]]:
    def line(role: str, content: object) -> dict[str, Any]:
        return {"type": role, "message": {"id": str(uuid.uuid4()), "role": role, "content": content}}

    if turn["role"] == "tool":
        call = str(uuid.uuid4())
        yield line("assistant", [{"type": "tool_use", "id": call, "name": turn["name"], "input": turn["input"]}])
        yield line("user", [{"type": "tool_result", "tool_use_id": call, "content": turn["output"]}])
    else:
        yield line(turn["role"], turn["text"] if turn["role"] == "user" else [{"type": "text", "text": turn["text"]}])


def holds(text: str, strings: list[str]) -> bool:
    return any(" ".join(string.lower().split()) in " ".join(text.lower().split()) for string in strings)


def measure(client: Client, memory: Memory, prompts: list[dict[str, Any]]) -> list[list[str | float]]:
    found: dict[str, list[bool]] = {"Arrived": [], "Misled": [], "Noise": [], "In recall's top 10": []}
    lengths = []
    for prompt in prompts:
        session = str(uuid.uuid4())
        at_start = client.hook("SessionStart", session, source="startup")
        for_prompt = client.hook("UserPromptSubmit", session, prompt=prompt["prompt"])
        lengths.append(len(shown := at_start + for_prompt))
        arrived = holds(shown, prompt["needles"])
        if prompt["needles"]:
            found["Arrived"].append(arrived)
            hits = memory.recall(prompt["prompt"]).hits
            found["In recall's top 10"].append(any(holds(hit.passage, prompt["needles"]) for hit in hits))
        elif not prompt["outdated"]:
            found["Noise"].append(bool(for_prompt))
        if prompt["outdated"]:
            found["Misled"].append(holds(shown, prompt["outdated"]) and not arrived)
    shares: list[list[str | float]] = [[name, len(marks), float(mean(marks))] for name, marks in found.items() if marks]
    return [*shares, ["Tokens injected", len(prompts), round(mean(lengths) / CHARACTERS_PER_TOKEN)]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path, help="a JSON file of `sessions` and `prompts`")
    parser.add_argument("--db", help="an empty file or PostgreSQL database; by default a temporary file")
    parser.add_argument("--no-server", action="store_true", help="run the hooks with no MCP server beside them")
    arguments = parser.parse_args()
    history = json.loads(arguments.history.read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", project := Path(folder, "project")], check=True)
        address = {"home": f"{folder}/home", "db": arguments.db or f"{folder}/home/memory.db"}
        environment = startup.environment_for(address, REMANENT_CONSOLIDATE_EVERY="0", REMANENT_HOOK_SECONDS="60")
        client, faults = Client(project, environment), []
        with (
            Memory(**address, project=project, require_model=True, background=False) as memory,
            nullcontext() if arguments.no_server else startup.serving(PROGRAMS, environment),
        ):
            for number, session in enumerate(history["sessions"], 1):
                print(f"session {number} of {len(history['sessions'])}", file=sys.stderr)
                client.play(session)
                run = memory.consolidate()
                faults += run.errors + run.degraded + memory.index().degraded
            harness.table(["Measure", "Prompts", "Result"], measure(client, memory, history["prompts"]))
            stats, verified = memory.stats(), memory.verify()
        log = Path(address["home"], "hooks.log")
        faults += [problem.message for problem in verified.problems] + (
            log.read_text().splitlines() if log.exists() else []
        )
    print(f"{stats.kinds}, {stats.links:,} links. {verified.events:,} events verified.")
    if faults:
        raise SystemExit("\n".join(faults))


if __name__ == "__main__":
    main()
