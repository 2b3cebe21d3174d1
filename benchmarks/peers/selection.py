"""Which conversations are run, and how much of each."""

from collections.abc import Sequence
from dataclasses import replace

from benchmarks.data import Conversation

DEFAULT = ("locomo-conv-26", "locomo-conv-41")


def choose(conversations: Sequence[Conversation], names: Sequence[str] | None) -> list[Conversation]:
    """Those named; or else the default ones, or all if the data has none of them."""
    known = {conversation.space: conversation for conversation in conversations}
    if unknown := [name for name in names or () if name not in known]:
        raise SystemExit(f"There is no {unknown[0]}. The data's conversations begin: {', '.join(list(known)[:20])}.")
    return [known[name] for name in dict.fromkeys(names or [name for name in DEFAULT if name in known] or known)]


def cut(conversation: Conversation, turns: int | None, questions: int | None) -> Conversation:
    """The first turns, and the first of the questions whose evidence lies wholly within them."""
    kept = {turn["ref"] for turn in conversation.turns[:turns]}
    sessions = [[turn for turn in session if turn["ref"] in kept] for session in conversation.sessions]
    answerable = [question for question in conversation.questions if question.evidence <= kept]
    return replace(
        conversation, sessions=[session for session in sessions if session], questions=answerable[:questions]
    )
