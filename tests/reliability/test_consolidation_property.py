"""Seeded English-like text, built from the words that the rules react to, must never break a stage."""

import os
import random

import pytest

from tests.helpers import only_sqlite, said

SEEDS = 2 + 10 * int(os.environ.get("REMANENT_TEST_SEEDS", 0))
CHOICES = (
    "||||Also,|ok|By the way,|From now on|- |Note:|Please|Remember that",
    "I|We|The|Our|My|A|The office|My weight|Our_|Redis|Dr. Who|The the|It|I'm|Let's|Always|Never|Don't|Decision:|_",
    "||||really|no longer|don't|have|was|just|'ve",
    "is|are|am|use|uses|cost|costs|run|runs on|live in|work at|moved to|switched from npm to|prefer|like|hate|must"
    "|decided|settled on|go with|is called|is in|is allergic to|listens on|expires|favourite",
    "|Oslo|Bergen|of this|of Redis is a problem|71 kg|72 kg|3 pm|Postgres 16|tabs over spaces|  over it|the|_|.|a|`x`"
    "|日本語|“so”|<private>|</private>|password=hunter22|[redacted]|\ud800|not|İß|" + "long " * 45,
    "|||| now| instead| and so| (really)| because it hurts|, not Oslo| - or so| any more",
    ".|.|.|!|?||...|\n|\n```\n|:",
)
SLOTS = [choices.split("|") for choices in CHOICES]


def sentence(pick):
    words = [pick.choice(slot) for slot in SLOTS]
    if pick.random() < 0.2:
        pick.shuffle(words)
    return " ".join(filter(None, words[:-2])) + words[-2] + words[-1]


@only_sqlite
@pytest.mark.parametrize("seed", range(SEEDS))
def test_arbitrary_text_is_consolidated_with_no_error(opened, db, seed):
    memory, pick = opened(db, model="/no/model"), random.Random(seed)
    for round in range(12):
        messages = [
            said(
                " ".join(sentence(pick) for _ in range(pick.randint(1, 6))),
                pick.choice(["user", "user", "assistant"]),
                name=pick.choice([None, None, "Ines", "the", "_", "x" * 300]),
                at=f"2025-03-{pick.randint(1, 28):02}",
            )
            for _ in range(70)
        ]
        memory.capture(messages, session=f"s{round % 5}")
        run = memory.consolidate()
        assert (run.status, run.errors, run.degraded[1:]) == ("ok", [], []) and "words alone" in run.degraded[0]
    assert memory.records(kinds=["fact", "preference", "decision", "constraint"]).total > 50
    assert memory.verify().ok
