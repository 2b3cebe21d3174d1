"""Reading LoCoMo and BEAM, and putting them into a store through `capture`."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from remanent import Memory, Message


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]
    """The refs of the turns that answer it."""


@dataclass(frozen=True)
class Conversation:
    corpus: str
    name: str
    sessions: list[list[Message]]
    questions: list[Question]

    @property
    def space(self) -> str:
        return f"{self.corpus}-{self.name}".lower()

    @property
    def turns(self) -> list[Message]:
        return [message for session in self.sessions for message in session]

    def capture(self, memory: Memory, space: str | None = None) -> None:
        for number, messages in enumerate(self.sessions):
            memory.capture(messages, space=space or self.space, session=str(number))


def load(folder: Path) -> list[Conversation]:
    """Whichever of `locomo.json` and `beam/N/` the folder holds."""
    found = list(_locomo(folder / "locomo.json")) if (folder / "locomo.json").exists() else []
    chats = sorted(folder.glob("beam/*/chat.json"), key=lambda path: path.parent.name.zfill(4))
    found += [_beam(path.parent) for path in chats]
    if not found:
        raise SystemExit(f"{folder} holds neither locomo.json nor beam/N/chat.json. See docs/benchmarks.md.")
    return found


def share_found(question: Question, refs: list[str | None]) -> float:
    return len(question.evidence & set(refs)) / len(question.evidence)


def _locomo(path: Path) -> Iterator[Conversation]:
    for sample in json.loads(path.read_text(encoding="utf-8")):
        talk = sample["conversation"]
        sessions = []
        for name in (key for key in talk if re.fullmatch(r"session_\d+", key)):
            at = datetime.strptime(talk[f"{name}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
            sessions.append([_locomo_turn(turn, at) for turn in talk[name]])
        asked = [
            (qa["question"], re.findall(r"D\d+:\d+", str(qa["evidence"]))) for qa in sample["qa"] if qa["category"] != 5
        ]
        yield _conversation("LoCoMo", sample["sample_id"], sessions, asked)


def _locomo_turn(turn: dict[str, str], at: datetime) -> Message:
    caption = f" [image: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
    return {"role": "user", "name": turn["speaker"], "text": turn["text"] + caption, "at": at, "ref": turn["dia_id"]}


def _beam(folder: Path) -> Conversation:
    sessions: list[list[Message]] = []
    for batch in json.loads((folder / "chat.json").read_text(encoding="utf-8")):
        turns = [turn for exchange in batch["turns"] for turn in exchange]
        anchor = next(item["time_anchor"] for item in (batch, *turns) if item.get("time_anchor"))
        at = datetime.strptime(anchor, "%B-%d-%Y").replace(tzinfo=UTC)
        sessions.append(
            [
                {
                    "role": t["role"],
                    "text": re.sub(r"\s*->->[^\n]*\s*\Z", "", t["content"]),
                    "at": at,
                    "ref": str(t["id"]),
                }
                for t in turns
            ]
        )
    probes = json.loads((folder / "probing_questions.json").read_text(encoding="utf-8"))
    asked = [
        (probe["question"], _flatten(probe.get("source_chat_ids"))) for group in probes.values() for probe in group
    ]
    return _conversation("BEAM", folder.name, sessions, asked)


def _flatten(ids: Any) -> list[str]:
    if isinstance(ids, dict | list):
        return [id for item in (ids.values() if isinstance(ids, dict) else ids) for id in _flatten(item)]
    return [] if ids is None else [str(ids)]


def _conversation(
    corpus: str, name: str, sessions: list[list[Message]], asked: list[tuple[str, list[str]]]
) -> Conversation:
    refs = {message["ref"] for session in sessions for message in session}
    questions = [Question(text, frozenset(refs.intersection(evidence))) for text, evidence in asked]
    return Conversation(corpus, name, sessions, [question for question in questions if question.evidence])
