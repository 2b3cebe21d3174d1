"""A project's history, played through Claude Code's hooks and consolidated after each session; then later prompts.

It measures what reaches the agent unasked. It exits with 1 if a hook, a consolidation or `verify` fails.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean
from typing import Any

import apsw

from benchmarks import harness, lasting, startup
from remanent import Memory
from remanent.search.text.english import STOP_WORDS

PROGRAMS = Path(sys.executable).parent
CHARACTERS_PER_TOKEN, BUDGET = 3.5, 1800
MEASURES = ("Arrived", "Misled", "Noise", "Mean tokens", "Most tokens")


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

    def start_and_ask(self, prompt: str) -> tuple[str, str]:
        session = str(uuid.uuid4())
        return self.hook("SessionStart", session, source="startup"), self.hook(
            "UserPromptSubmit", session, prompt=prompt
        )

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


def within_budget(texts: Iterable[str]) -> str:
    """As many whole texts as fit."""
    room = BUDGET * CHARACTERS_PER_TOKEN
    kept = []
    for text in texts:
        if len(text) < room:
            kept.append(text)
            room -= len(text) + 1
    return "\n".join(kept)


def baselines(history: dict[str, Any]) -> dict[str, Callable[[str], tuple[str, str]]]:
    """Each gives, for a prompt, what it would inject at the start and for the prompt."""
    turns = [turn["text"] for session in history["sessions"] for turn in session["turns"] if turn["role"] != "tool"]
    index = apsw.Connection(":memory:")
    index.execute("CREATE VIRTUAL TABLE turns USING fts5(text, tokenize = porter)")
    index.executemany("INSERT INTO turns VALUES (?)", [(text,) for text in turns])

    def by_keyword(prompt: str) -> tuple[str, str]:
        words = [word for word in re.findall(r"\w+", prompt.lower()) if word not in STOP_WORDS]
        query = " OR ".join(f'"{word}"' for word in words) or '""'
        rows = index.execute("SELECT text FROM turns WHERE turns MATCH ? ORDER BY rank", [query])
        return "", within_budget(text for (text,) in rows)

    return {"The latest turns": lambda prompt: (within_budget(reversed(turns)), ""), "Keyword search": by_keyword}


def measure(inject: Callable[[str], tuple[str, str]], prompts: list[dict[str, Any]]) -> list[str | float]:
    """Return the cells under `MEASURES`."""
    arrived, misled, noise, tokens = [], [], [], []
    for prompt in prompts:
        at_start, for_prompt = inject(prompt["prompt"])
        tokens.append(len(shown := at_start + for_prompt) / CHARACTERS_PER_TOKEN)
        is_there = holds(shown, prompt["needles"])
        arrived += [is_there] * bool(prompt["needles"])
        misled += [holds(shown, prompt["outdated"]) and not is_there] * bool(prompt["outdated"])
        noise += [bool(for_prompt)] * (not prompt["needles"] and not prompt["outdated"])
    return [
        *(f"{sum(marks)} of {len(marks)}" for marks in (arrived, misled, noise)),
        round(mean(tokens)),
        round(max(tokens)),
    ]


def found_and_right(memory: Memory, history: dict[str, Any]) -> str:
    """How the statements agree with the history's marks on the user's turns, if it has any."""
    said = [turn for session in history["sessions"] for turn in session["turns"] if turn["role"] == "user"]
    sources = [memory.get(id).record for statement in lasting.kept(memory) for id in statement.sources]
    texts = {turn.text.strip() for turn in sources if turn.origin == "user"}
    quoted = [turn for turn in said if turn["text"].strip() in texts]
    found, marked = (sum(bool(turn.get("durable")) for turn in turns) for turns in (quoted, said))
    right = sum(bool(turn.get("durable") or turn.get("borderline")) for turn in quoted)
    return f"Lasting messages found: {found} of {marked}. Quoted ones that last: {right} of {len(quoted)}." * bool(
        marked
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path, help="a JSON file of `sessions` and `prompts`")
    parser.add_argument("--db", help="an empty file or PostgreSQL database; by default a temporary file")
    parser.add_argument("--no-server", action="store_true", help="run the hooks with no MCP server beside them")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the store here, or measure that again")
    parser.add_argument("--documents", action="store_true", help="import this project's own documents beside it")
    arguments = parser.parse_args()
    history = json.loads(arguments.history.read_text(encoding="utf-8"))
    with nullcontext(arguments.keep.absolute()) if arguments.keep else tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", project := Path(folder, "project")], check=True)
        address = {"home": f"{folder}/home", "db": arguments.db or f"{folder}/home/memory.db"}
        environment = startup.environment_for(
            address, REMANENT_CONSOLIDATE_EVERY="0", REMANENT_HOOK_SECONDS="60", REMANENT_HELPER_SECONDS="0"
        )
        client, faults = Client(project, environment), []
        with (
            Memory(**address, project=project, require_model=True, background=False) as memory,
            nullcontext() if arguments.no_server else startup.serving(PROGRAMS, environment),
        ):
            for number, session in enumerate([] if memory.stats().records else history["sessions"], 1):
                print(f"session {number} of {len(history['sessions'])}", file=sys.stderr)
                client.play(session)
                print(dict(harness.consolidate(memory)), file=sys.stderr)
                faults += memory.index().degraded
            if arguments.documents:
                own = Path(__file__).parent.parent
                shutil.copytree(own / "docs", project / "docs", dirs_exist_ok=True)
                for page in own.glob("*.md"):
                    shutil.copy(page, project)
                faults += memory.import_(project).degraded + memory.index().degraded
            ways = {"Remanent": client.start_and_ask} | baselines(history)
            harness.table(["", *MEASURES], [[name, *measure(way, history["prompts"])] for name, way in ways.items()])
            print(found_and_right(memory, history))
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
