"""What consolidation keeps of some histories, and whether recall then finds it and knows which is current.

A person's history has `messages`, `durable` and `questions`. A project's has `sessions`, whose turns are marked.
"""

import argparse
import json
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks import data, harness
from remanent import Memory, Record
from remanent.model.kinds import STATEMENTS

Marks = dict[str, list[bool]]
_KINDS = {
    "direct": "Top 5: direct question",
    "paraphrase": "Top 5: paraphrase",
    "implicit": "Top 5: implicit need",
    "update": "The update leads",
    "both": "The older of two true facts is still found",
}


def as_person(history: dict[str, Any]) -> dict[str, Any]:
    """A project's history in the form of a person's. Tool calls are left out."""
    if "messages" in history:
        return history
    messages = [
        turn | {"id": f"{number}:{place}", "session": str(number), "at": start + timedelta(seconds=20 * place)}
        for number, session in enumerate(history["sessions"])
        for start in [datetime.fromisoformat(session["date"]).replace(hour=9, tzinfo=UTC) + timedelta(hours=number)]
        for place, turn in enumerate(session["turns"])
        if turn["role"] != "tool"
    ]
    marked = {name: [m["id"] for m in messages if m.get(name)] for name in ("durable", "borderline")}
    return {"messages": messages, "questions": [], **marked}


def measure(memory: Memory, history: dict[str, Any], marks: Marks) -> None:
    """Add a mark for each message and question. The memory's default space must be empty."""
    for message in history["messages"]:
        said = {name: message[name] for name in ("role", "text", "at")} | {"ref": message["id"]}
        memory.capture([said], session=message["session"])
    memory.index()
    print(dict(harness.consolidate(memory)), file=sys.stderr)
    turns = {turn.id: turn for turn in every(memory, ["turn"])}
    statements = list(kept(memory))
    quoted = {turns[id].ref for statement in statements for id in statement.sources if turns[id].role == "user"}
    marks["Lasting messages found"] += [id in quoted for id in history["durable"]]
    marks["Quoted messages that last"] += [id in (*history["durable"], *history.get("borderline", ())) for id in quoted]
    for question in history["questions"]:
        found = [data.turns_of(memory, hit) for hit in memory.recall(question["text"], limit=5).hits]
        if question["kind"] == "absent":
            marks["Never mentioned, and nothing is returned"].append(not found)
            continue
        first = next((refs for refs in found if set(refs) & {*question["evidence"], *question["outdated"]}), [])
        marks[_KINDS[question["kind"]]].append(not set(first).isdisjoint(question["evidence"]))
    # The answer to any question but an update's outdated one is still true.
    true = {id for q in history["questions"] for id in q["evidence"] + q["outdated"] * (q["kind"] == "both")}
    ended = {
        turns[id].ref for statement in statements if statement.standing == "superseded" for id in statement.sources
    }
    changed = {id for q in history["questions"] if q["kind"] == "update" for id in q["outdated"]}
    marks["Still true, and superseded"] += [id in ended for id in true - changed]
    marks["Changed, and superseded"] += [id in ended for id in changed]


def kept(memory: Memory) -> Iterator[Record]:
    """The statements, with the superseded ones, and without those that a model has reworded or dropped."""
    return (statement for statement in every(memory, STATEMENTS) if statement.standing != "expired")


def every(memory: Memory, kinds: Sequence[str]) -> Iterator[Record]:
    page = memory.records(kinds=kinds, history=True, limit=1000)
    while True:
        yield from page.records
        if not page.next_cursor:
            return
        page = memory.records(kinds=kinds, history=True, limit=1000, cursor=page.next_cursor)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("histories", type=Path, nargs="+")
    parser.add_argument("--sessions", default=":", metavar="START:STOP", help="of a project's history, only these")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the stores here, or measure those again")
    arguments = parser.parse_args()
    chosen = slice(*(int(end) if end else None for end in arguments.sessions.split(":")))
    marks: Marks = defaultdict(list)
    for path in arguments.histories:
        history = json.loads(path.read_text(encoding="utf-8"))
        history |= {"sessions": history["sessions"][chosen]} if "sessions" in history else {}
        with (
            tempfile.TemporaryDirectory() as home,
            Memory(
                Path(arguments.keep or home, f"{path.stem}.db"),
                home=arguments.keep or home,
                require_model=True,
                background=False,
            ) as memory,
        ):
            measure(memory, as_person(history), marks)
    harness.table(
        ["Measure", "Of", "Share"], [[name, len(m), float(mean(m))] for name, m in sorted(marks.items()) if m]
    )


if __name__ == "__main__":
    main()
