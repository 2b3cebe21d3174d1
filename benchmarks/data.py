"""Reading LoCoMo, BEAM, Memora, PrefEval and LongMemEval, and putting them into a store through `capture`."""

import json
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from remanent import Hit, Memory, Message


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
    form: Literal["turns", "consolidated", "notes"] = "turns"
    """How it is stored: as captured turns, as turns that are then consolidated, or with each turn as a note."""

    @property
    def space(self) -> str:
        return f"{self.corpus}-{self.name}-{self.form}".removesuffix("-turns").lower()

    @property
    def turns(self) -> list[Message]:
        return [message for session in self.sessions for message in session]

    def capture(self, memory: Memory, space: str | None = None) -> None:
        for number, messages in enumerate(self.sessions):
            if self.form == "notes":
                for message in messages:
                    memory.remember(message["text"], space=self.space, ref=message["ref"], at=message["at"])
            else:
                memory.capture(messages, space=space or self.space, session=str(number))


def load(source: Path, *, all_sets: bool = False) -> list[Conversation]:
    """A LongMemEval file, or the LoCoMo and BEAM that a folder holds; with `all_sets`, its Memora and PrefEval too."""
    if source.is_file():
        return _longmemeval(source)
    found = list(_locomo(source / "locomo.json")) if (source / "locomo.json").exists() else []
    chats = sorted(source.glob("beam/*/chat.json"), key=lambda path: path.parent.name.zfill(4))
    found += [_beam(path.parent) for path in chats]
    if all_sets:
        found += [_memora(path.parent) for path in sorted(source.glob("memora/*/evaluation_questions_*.json"))]
        found += _prefeval(source)
    if not found:
        raise SystemExit(f"{source} holds neither locomo.json nor beam/N/chat.json. See docs/benchmarks.md.")
    return found


def both_ways(conversations: list[Conversation]) -> list[Conversation]:
    """Each conversation as it is when just captured, and again as it is after consolidation."""
    return conversations + [replace(conversation, form="consolidated") for conversation in conversations]


def foreign_questions(conversation: Conversation, among: list[Conversation], count: int) -> list[Question]:
    """Some questions of the other sets, which this conversation is unlikely to answer. Each set gives as many."""
    chance = random.Random(conversation.space)
    others = {c.corpus: [q for d in among if d.corpus == c.corpus for q in d.questions] for c in among}
    others.pop(conversation.corpus, None)
    return [q for asked in others.values() for q in chance.sample(asked, min(count // len(others), len(asked)))]


def share_found(question: Question, refs: list[str | None]) -> float:
    return len(question.evidence & set(refs)) / len(question.evidence)


def turns_of(memory: Memory, hit: Hit) -> list[str | None]:
    """The refs of the turns that a hit stands for: itself, or those among a derived record's sources."""
    return [hit.ref] if hit.role else [memory.get(source).record.ref for source in hit.sources]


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


def _memora_sessions(folder: Path) -> list[dict[str, Any]]:
    return [json.loads(path.read_text(encoding="utf-8")) for path in sorted(folder.glob("conversations/*.json"))]


def _memora_turns(session: dict[str, Any], name: object) -> list[Message]:
    return [
        {
            "role": "user" if turn["speaker"] == "user_agent" else "assistant",
            "text": turn["message"],
            "at": session["date"],
            "ref": f"{name}:{place}",
        }
        for place, turn in enumerate(session["conversation"])
    ]


def _memora(folder: Path) -> Conversation:
    """A question's evidence is the key turn of each session that it names: the one that states the session's item."""
    sessions, key_turns = _memora_sessions(folder), {}
    for session in sessions:
        turns = enumerate(session["conversation"])
        marked = [(place, turn) for place, turn in turns if turn["share_memory"] and turn["speaker"] == "user_agent"]
        item = str((session.get("operation_details") or {}).get("item")).lower()
        for place, _ in ([pair for pair in marked if item in pair[1]["message"].lower()] or marked)[:1]:
            key_turns[session["session_id"]] = f"{session['session_id']}:{place}"
    groups = json.loads(next(folder.glob("evaluation_questions_*.json")).read_text(encoding="utf-8"))["questions"]
    asked = [
        Question(
            q["question"], frozenset(key_turns[n] for n in _sessions_in(q["memory_evidence"]) if n in key_turns), group
        )
        for group, questions in groups.items()
        for q in questions
    ]
    spoken = [_memora_turns(session, session["session_id"]) for session in sessions]
    return _conversation("Memora", folder.name, spoken, [q for q in asked if len(q.evidence) <= 10])


def _sessions_in(evidence: Any) -> Iterator[int]:
    if isinstance(evidence, dict) and "session_id" in evidence:
        yield evidence["session_id"]
    for part in evidence.values() if isinstance(evidence, dict) else evidence if isinstance(evidence, list) else ():
        yield from _sessions_in(part)


def _prefeval(source: Path, spaces: int = 20) -> Iterator[Conversation]:
    """Each space has one preference of each topic, at the start of a user's message among 40 sessions of small talk."""
    topics = [json.loads(path.read_text(encoding="utf-8")) for path in sorted(source.glob("prefeval/*.json"))]
    talk = [
        s
        for folder in sorted(source.glob("memora/*/"))
        for s in _memora_sessions(folder)
        if s["session_type"] == "no_memory"
    ]
    for number in range(min(spaces, *map(len, topics)) if topics and talk else 0):
        chance = random.Random(number)
        chosen = sorted(chance.sample(talk, min(40, len(talk))), key=lambda session: session["date"])
        sessions = [_memora_turns(session, place) for place, session in enumerate(chosen)]
        hosts = chance.sample([turn for turns in sessions for turn in turns if turn["role"] == "user"], len(topics))
        for host, topic in zip(hosts, topics, strict=True):
            host["text"] = f"{topic[number]['preference']} {host['text']}"
        asked = [
            Question(t[number]["question"], frozenset([host["ref"]])) for host, t in zip(hosts, topics, strict=True)
        ]
        yield _conversation("PrefEval", str(number), sessions, asked)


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
