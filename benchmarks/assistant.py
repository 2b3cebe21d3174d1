"""One turn of an assistant, a `capture` and a `brief`, against one `recall`: with few users, and with many."""

import tempfile
import time
from itertools import pairwise

from benchmarks import data, harness
from remanent import Memory

TURNS = 150
OTHERS = (9, 9_999)


def measure(conversation: data.Conversation, others: int, db: str | None) -> list[str | float]:
    said = [turn["text"] for turn in conversation.turns]
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]
    earlier, exchanges = messages[: -2 * TURNS], list(pairwise(messages[-2 * TURNS :]))[::2]
    questions = [question.text for question in conversation.questions]
    with tempfile.TemporaryDirectory() as home:
        address = {"db": db or f"{home}/memory.db", "home": home, "space": f"users-{others}"}
        with Memory(**address, background=False) as memory:
            for number in range(others):
                user = memory.within(address["space"], number)
                user.capture(messages[number % 100 * 2 :][:2])
                user.remember(said[number % 200], kind="fact")
            memory.within(address["space"], "ana").capture(earlier, session="earlier")
            memory.index()
            memory.within(address["space"], "ana").consolidate()
        with Memory(**address, require_model=True) as memory:
            ana, recalls, captures, briefs = memory.within(address["space"], "ana"), [], [], []
            for number, exchange in enumerate(exchanges):
                question = questions[number % len(questions)]
                briefs.append(harness.milliseconds(lambda q=question: ana.brief(query=q, session="now")))
                captures.append(harness.milliseconds(lambda e=exchange: ana.capture(e, session="now")))
                time.sleep(0.05)  # a model's answer takes far longer
                recalls.append(harness.milliseconds(ana.recall, questions[-1 - number % len(questions)]))
    recall, capture, brief = (harness.percentiles(taken)[0] for taken in (recalls, captures, briefs))
    return [f"{others + 1:,}", recall, capture, brief, (capture + brief) / recall]


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    conversation = data.load(arguments.data)[0]
    harness.table(
        ["Users", "`recall` p50, ms", "`capture`", "`brief`", "Both, against `recall`"],
        [measure(conversation, others, arguments.db) for others in OTHERS],
    )


if __name__ == "__main__":
    main()
