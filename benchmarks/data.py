"""Reading LoCoMo, BEAM and LongMemEval, and putting them into a store through `capture`."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from remanent import Memory, Message


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]
    """The refs of the turns that answer it."""
    category: str = ""
    """LoCoMo's number, BEAM's group or LongMemEval's question type."""
    update: frozenset[str] = frozenset()
    """Of the evidence, the turns that correct the rest."""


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


def load(source: Path) -> list[Conversation]:
    """A LongMemEval file, or whichever of `locomo.json` and `beam/N/` a folder holds."""
    if source.is_file():
        return _longmemeval(source)
    found = list(_locomo(source / "locomo.json")) if (source / "locomo.json").exists() else []
    chats = sorted(source.glob("beam/*/chat.json"), key=lambda path: path.parent.name.zfill(4))
    found += [_beam(path.parent) for path in chats]
    if not found:
        raise SystemExit(f"{source} holds neither locomo.json nor beam/N/chat.json. See docs/benchmarks.md.")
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
            Question(qa["question"], frozenset(re.findall(r"D\d+:\d+", str(qa["evidence"]))), str(qa["category"]))
            for qa in sample["qa"]
            if qa["category"] != 5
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
        Question(probe["question"], frozenset(_flatten(ids := probe.get("source_chat_ids"))), category, _update(ids))
        for category, group in probes.items()
        for probe in group
    ]
    return _conversation("BEAM", folder.name, sessions, asked)


def _update(ids: Any) -> frozenset[str]:
    return frozenset(_flatten(ids.get("updated_info")) if isinstance(ids, dict) else ())


def _flatten(ids: Any) -> list[str]:
    if isinstance(ids, dict | list):
        return [id for item in (ids.values() if isinstance(ids, dict) else ids) for id in _flatten(item)]
    return [] if ids is None else [str(ids)]


def _longmemeval(path: Path) -> list[Conversation]:
    try:
        items = json.loads(path.read_text(encoding="utf-8"))
        haystacks = [_haystack(item) for item in items if not item["question_id"].endswith("_abs")]
    except (KeyError, TypeError, ValueError) as error:
        raise SystemExit(f"{path} is not in LongMemEval's format: {error!r}") from error
    found = [haystack for haystack in haystacks if haystack.questions]
    if not found:
        raise SystemExit(f"{path} has no question with a turn marked has_answer.")
    return found


def _haystack(item: dict[str, Any]) -> Conversation:
    """One question's sessions, oldest first. Refs are positions, since a session's id can give the answer away."""
    sessions: list[list[Message]] = []
    evidence = set()
    for number, (date, turns) in enumerate(zip(item["haystack_dates"], item["haystack_sessions"], strict=True)):
        at = datetime.strptime(re.sub(r" \(\w+\)", "", date), "%Y/%m/%d %H:%M").replace(tzinfo=UTC)
        spoken = {f"{number}:{place}": turn for place, turn in enumerate(turns) if turn["content"].strip()}
        evidence |= {ref for ref, turn in spoken.items() if turn.get("has_answer")}
        if spoken:
            sessions.append([{"role": t["role"], "text": t["content"], "at": at, "ref": r} for r, t in spoken.items()])
    sessions.sort(key=lambda session: session[0]["at"])
    question = Question(item["question"], frozenset(evidence), item.get("question_type", ""))
    return _conversation("LongMemEval", item["question_id"], sessions, [question])


def _conversation(corpus: str, name: str, sessions: list[list[Message]], asked: list[Question]) -> Conversation:
    refs = {message["ref"] for session in sessions for message in session}
    questions = [replace(question, evidence=question.evidence & refs) for question in asked]
    return Conversation(corpus, name, sessions, [question for question in questions if question.evidence])
