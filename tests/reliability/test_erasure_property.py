"""Seeded stores in which words are copied by every operation that copies text, from every kind, and then erased."""

import os
import random
from pathlib import Path

import pytest

from remanent import Guard, RemanentError
from remanent.model.kinds import KINDS
from remanent.search.text.terms import terms, token
from tests.helpers import everything_stored, said
from tests.released.make_store import DATA

SEEDS = 3 + 10 * int(os.environ.get("REMANENT_TEST_SEEDS", 0))
WRITTEN = [name for name, kind in KINDS.items() if kind.made_by == "remember"]
MADE = ["turn", "entity", "focus", "message", "reflection", "skill", "compaction"]


class World:
    """Each original has a word of its own, which only its copies can hold."""

    def __init__(self, opened, db, seed):
        self.random, self.words, self.count = random.Random(seed), {}, 0
        self.memory = opened(db, model="/no/model", guards=[Guard("pre_feedback", self.deny)])
        self.intern = opened(db, model="/no/model", actor="intern")
        if seed % 2:
            self.memory.bind("folder")
        self.effort = self.memory.remember("Billing", kind="effort").record.id
        self.base = self.memory.remember("The ledger is large").record.id
        self.memory.entity_register("ledger")

    def deny(self, event):
        return {"action": "deny", "reason": f"No votes on: {self.text(event['arguments']['id'])}"}

    def text(self, id):
        return self.memory.get(id).record.text

    def name(self):
        self.count += 1
        return f"n{self.count}"

    def original(self, kind):
        m, word = self.memory, "Q" + "".join(self.random.choices("bcdfghjklmnpqrtvwxz", k=9))
        text = f"The ledger of {word} is in Oslo."
        if kind == "turn":
            long = f" It was moved there by {word} in the spring, after a long and costly search for a dry cellar."
            (id,) = m.capture([said(text + long * 5, at="2025-03-01")], session=self.name()).ids
        elif kind == "focus":
            id = m.focus(text).focus.id
        elif kind == "skill":
            (folder := Path(name := self.name())).mkdir()
            (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: {text}\n---\nAsk {word}.")
            id = m.skill_register(folder).record.id
        else:
            make = {
                "entity": lambda: m.entity_register(word, description=text),
                "message": lambda: m.notify("intern", text),
                "reflection": lambda: m.reflect(text, derives_from=[self.base]),
                "compaction": lambda: m.compact(self.effort, text),
            }.get(kind, lambda: self.remember(kind, text))
            record = make().record
            id = record.ref or record.id  # in a folder, editing some kinds gives the same file another id
        self.words[id] = word

    def remember(self, kind, text):
        effort = self.effort if KINDS[kind].prefix and kind != "effort" else None
        return self.memory.remember(text, kind=kind, data=DATA.get(kind), effort=effort)

    def copy(self, how, id):
        """Raises a Remanent error where the record's kind does not allow it."""
        m, text = self.memory, self.text(id)[:900]
        {
            "revise": lambda: m.revise(id, text + " Still."),
            "pin": lambda: m.revise(id, pinned=True),
            "share": lambda: m.share(id, "team"),
            "atomise": lambda: m.atomise(id),
            "quote": lambda: m.remember(f"As noted: {text}", derives_from=[id]),
            "title": lambda: m.remember("See above", title=text, derives_from=[id]),
            "data": lambda: m.remember("See the data", data={"deep": [{"quote": text}]}, derives_from=[id]),
            "tag": lambda: m.remember("See the tag", tags=[text[:200]], derives_from=[id]),
            "skill": lambda: m.skill_promote(
                m.reflect("Keep ledgers dry", derives_from=[id]).record.id, name=self.name(), description="Dry."
            ),
            "persona": lambda: m.persona("ledger"),
            "own persona": lambda: self.portray(id),
            "compact": lambda: m.compact(self.effort, "So far, so good."),
            "consolidate": lambda: m.consolidate(),
            "reason": lambda: m.forget(m.remember(self.name()).record.id, reason=f"It clashes with: {text}"),
            "guard": lambda: m.feedback(id, "helpful"),
            "action": lambda: m.check_action("shell", f"echo '{text}'"),
            "held": lambda: self.hold(id, text),
            "forget": lambda: m.forget(id, reason=f"{self.words[id]} is wrong"),
        }[how]()

    def portray(self, id):
        self.memory.link(self.memory.remember("Works late", kind="fact").record.id, "related_to", id)
        if self.memory.get(id).record.kind == "entity":
            self.memory.persona(id)

    def hold(self, id, text):
        self.memory.policy_set(write="approval")
        try:
            self.intern.revise(id, text + " Held.")
            self.intern.remember(text)
        finally:
            self.memory.policy_set(reset=True)


COPYING = [
    *("revise", "pin", "share", "atomise", "quote", "title", "data", "tag", "skill", "persona", "own persona"),
    *("compact", "consolidate", "reason", "guard", "action", "held", "forget"),
]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_erased_words_are_nowhere_and_all_others_stay(opened, db, seed):
    world = World(opened, db, seed := 2 * seed + ("://" in db))
    memory, pick = world.memory, world.random
    for kind in pick.sample([*WRITTEN, *MADE], len(WRITTEN) + len(MADE)):
        world.original(kind)
    steps = [(how, id) for id in world.words for how in pick.sample(COPYING, 5)]
    steps += [(how, id) for id in world.words for how in COPYING if memory.get(id).record.kind == "turn"]
    done = set()
    for how, id in pick.sample(steps, len(steps)):
        try:
            world.copy(how, id)
            done.add(how)
        except RemanentError as error:
            assert error.status < 500
    assert len(done) > len(COPYING) - 4

    left = dict(world.words)
    for id in pick.sample(list(world.words), len(world.words)):
        word = left.pop(id)
        erased = memory.erase(id, reason=f"{word} asked for it")
        assert left.keys().isdisjoint(erased.affected)
        stored = everything_stored(db).lower()
        stored += "".join(path.read_text().lower() for path in Path("folder").glob("*/*.md"))
        for trace in (word.lower(), token(terms(word)[0])):
            assert (found := stored.find(trace)) < 0, stored[max(found - 300, 0) : found + 100]
        assert all(other in world.text(kept) for kept, other in left.items())
    assert memory.verify().problems == []
