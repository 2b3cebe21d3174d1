"""Writes a small store of the present format that holds every kind, and what it should show. Run it once a format."""

import gzip
import json
import os
import tempfile
from contextlib import chdir
from pathlib import Path

from remanent import Memory
from remanent.model.kinds import KINDS
from remanent.store.migrations import VERSION
from tests.capabilities.consolidation.support import answer, claim, model_reads, tell
from tests.helpers import note

HERE = Path(__file__).parent
DATA = {
    "failure": {"reason": "no batching", "lesson": "Batch updates"},
    "issue": {"kind": "blocker"},
    "risk": {"likelihood": "low", "severity": "high"},
}


def contents(memory):
    """All that a store's owner can read from it."""
    everything = {"space": "/", "history": True, "retracted": "include", "limit": 1000}
    ids = [record.id for record in memory.records(**everything).records]
    return {
        "records": {id: memory.call("get", id=id) for id in ids},
        "audit": memory.call("audit", space="/", limit=1000)["events"],
        "policy": memory.call("policy_get", space="acme"),
        "skill": memory.call("skill_get", name="deploy-early"),
        **{name: memory.call(name) for name in ("tokens", "peers", "webhooks")},
    }


def fill(memory, agent):
    tell(memory, "I prefer tabs to spaces in every file.", session="first")
    tell(memory, "Noted: tabs it is, in every file from now on.", role="assistant", session="first")
    tell(memory, "I live in Leeds.", day=2)
    tell(memory, "I live in Otley.", day=3)
    memory.consolidate(answerer="rules")
    model_reads(memory, "The build cache is 40 GB.", "40 GB", day=4)
    model_reads(memory, "The build cache is 90 GB.", "90 GB", day=5)
    goal, step = note(memory, "Ship the app", kind="goal"), note(memory, "The beta is out", tags=["release", "β"])
    answer(memory, "goals", claim("The beta is a step", (step, "beta is out"), about=goal, verdict="progress"))

    effort = note(memory, "Move billing to the queue", kind="effort")
    for name, kind in KINDS.items():
        if kind.made_by == "remember" and name not in ("effort", "goal"):
            text = "https://example.com/spec" if name == "citation" else f"A {name} about the billing queue"
            note(memory, text, kind=name, data=DATA.get(name), effort=effort if kind.prefix else None, ref=name)
    memory.transition("decision", "accepted")
    memory.compact(effort, "The queue is chosen.", derives_from=["decision"])
    memory.focus("Draining the old queue", expires_at="2999-01-01")

    old = note(memory, "Staging runs Postgres 16", kind="fact", key="staging")
    note(memory, "Migrations may use MERGE", derives_from=[old], pinned=True)
    memory.revise(old, "Staging runs Postgres 14", reason="it was never upgraded")
    note(memory, "The walrus was misread", invalidates=[note(memory, "The walrus is fed at noon")])
    memory.forget(note(memory, "Lunch is at one"), reason="not worth keeping")
    memory.erase(note(memory, "Something to be rid of"))
    note(memory, "The freeze lasts a day", at="2025-01-01", valid_until="2025-01-02")
    note(memory, "Резервные копии хранятся год", space="acme/api", private=True, data={"years": 1, "off": [None]})
    memory.link(step, "related_to", goal)
    memory.unlink(step, "related_to", goal)

    memory.entity_register("Postgres", aliases=["PG"])
    memory.persona("Postgres")
    lesson = memory.reflect("Deploy early in the week", derives_from=[step]).record
    memory.skill_promote(lesson.id, name="deploy-early", description="When to deploy.")
    memory.feedback(step, "helpful")
    agent.notify("owner", "The queue is drained.")

    memory.policy_set(space="acme", max_depth=2)
    memory.rule_add("shell", "rm -rf", reason="Too wide.", space="acme")
    memory.token_revoke(memory.token_create("ci-bot", grants=["acme=read"]).token.id)
    with Memory("laptop.db", home="laptop", background=False) as laptop:
        memory.peer_add("laptop", keys=laptop.peers().public_key, space="acme")
    memory.webhook_add("http://127.0.0.1:1/hook", space="acme", operations=["erase"])
    memory.index()


if __name__ == "__main__":
    os.environ["REMANENT_PRIVATE_WEBHOOKS"] = "1"
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        Memory("memory.db", home="home", background=False) as owner,
        Memory("memory.db", home="home", background=False, actor="builder") as builder,
    ):
        fill(owner, builder)
        shown = contents(owner)
        missing = KINDS.keys() - {found["record"]["kind"] for found in shown["records"].values()}
        assert not missing, missing
        owner.backup("store.db")
        owner.export("export.jsonl")
        made = {"db": Path("store.db").read_bytes(), "jsonl": Path("export.jsonl").read_bytes()}
        for suffix, content in (made | {"json": json.dumps(shown).encode()}).items():
            with (HERE / f"format-{VERSION}.{suffix}.gz").open("xb") as file:
                file.write(gzip.compress(content, mtime=0))
