"""Making each operation's own example runnable."""

import json
import re
from pathlib import Path

from remanent.memory import OPERATIONS
from tests.helpers import note, said

EARLIER = {
    "import": ["export"],
    "recover": ["backup"],
    "unlink": ["link"],
    "unbind": ["bind"],
    "restore": ["forget"],
    "token_revoke": ["token_create"],
    "token_renew": ["token_create"],
    "entity_get": ["entity_register"],
    "skill_get": ["skill_promote"],
    "skill_export": ["skill_promote"],
    "skill_register": ["skill_promote", "skill_export"],
    "bundle_verify": ["bundle_export"],
    "peer_remove": ["peer_add"],
    "sync": ["peer_add"],
}
"""Examples that must run first."""


class Examples:
    """Gives an operation's arguments, having stored whatever they name."""

    def __init__(self, memory, opened, db):
        self.memory, self.opened, self.db = memory, opened, db
        self.ids = {}

    def __call__(self, name):
        for earlier in EARLIER.get(name, ()):
            self.memory.call(earlier, **self.filled(earlier))
        if name == "persona":
            note(self.memory, "PostgreSQL is fast", kind="fact")
        return self.filled(name)

    def filled(self, name):
        example = json.dumps(OPERATIONS[name].example)
        return json.loads(re.sub(r"\b(?:[A-Z]+_)?(?:ID|EFFORT|KEY|BUNDLE)\b", self.value, example))

    def value(self, placeholder):
        if (name := placeholder[0]) not in self.ids:
            self.ids[name] = json.dumps(self.make(name))[1:-1]
        return self.ids[name]

    def make(self, name):
        memory = self.memory
        if name == "TASK_ID":
            memory.capture([said("I prefer tabs to spaces in every file")])
            return memory.consolidate_next().task.id
        if name == "REQUEST_ID":
            memory.policy_set(space="held", write="approval")
            return self.opened(self.db, actor="asker").remember("Please", space="held").pending
        if name == "BUNDLE":
            laptop = self.opened("laptop.db", home="laptop")
            memory.peer_add("ines", keys=laptop.peers().public_key, space="personal")
            laptop.peer_add("team", keys=memory.peers().public_key, space="personal")
            laptop.sync("team", send="laptop.bundle")
            return Path("laptop.bundle").read_text()
        return {
            "ID": lambda: note(memory, "one", kind="decision"),
            "OTHER_ID": lambda: note(memory, "two"),
            "EFFORT": lambda: note(memory, "three", kind="effort"),
            "LONG_ID": lambda: note(memory, "The walrus is fed at noon. " * 20),
            "RECALL_ID": lambda: memory.recall("one").recall_id,
            "REFLECTION_ID": lambda: memory.reflect("Deploy early", derives_from=note(memory, "Seen")).record.id,
            "RULE_ID": lambda: memory.rule_add("shell", "rm", reason="No").rules[0].id,
            "WEBHOOK_ID": lambda: memory.webhook_add("http://127.0.0.1:1/", operations="erase").webhooks[0].id,
            "PUBLIC_KEY": lambda: memory.peers().public_key,
        }[name]()
