"""A deny guard and a quota stop every writing operation, by every route."""

import io
import json
import os
from pathlib import Path

import pytest

from remanent import Guard, RemanentError
from remanent.memory import OPERATIONS
from remanent.surfaces.cli import main
from remanent.surfaces.cli.commands import Invocation
from remanent.surfaces.cli.console import Console
from tests.capabilities.consolidation.support import claim
from tests.examples import Examples
from tests.helpers import eventually, note, only_sqlite, said, sql
from tests.projects import add
from tests.surfaces.test_mcp import converse

WRITING = [name for name, operation in OPERATIONS.items() if operation.access != "read"]
STORES_NOTHING = {"approve", "deny", "check_action", "index", "consolidate_next", "skill_export", "bind", "unbind"}
"""They add no record, link or reason of their own, so there is nothing for a quota to count. Admins' need none."""
METERED = [
    name for name in WRITING if OPERATIONS[name].access == "write" and name not in {*STORES_NOTHING, "sync_exchange"}
]


def code_of(work):
    try:
        return work().get("error", {}).get("code")
    except RemanentError as error:
        return error.code


@pytest.fixture(params=["python", "cli", "mcp", "http"])
def route(request, opened, db, serve):
    """Runs operations by one route, and gives each one's error code."""

    def by_cli(name, arguments):
        console = Console(io.StringIO(), io.StringIO(), io.StringIO(), os.environ, Path.cwd())
        main.run(["call", name, json.dumps(arguments)], Invocation(console))
        return json.loads(console.stdout.getvalue())

    def run(calls, token):
        async def by_mcp(client):
            replies = {n: await client.call_tool("call", {"operation": n, "arguments": a}) for n, a in calls.items()}
            return {name: reply.structured_content.get("error", {}).get("code") for name, reply in replies.items()}

        if request.param == "mcp":
            calls = {name: given for name, given in calls.items() if OPERATIONS[name].access != "admin"}
            return converse(by_mcp, "--as", "asker")
        if request.param == "cli":
            return {name: code_of(lambda n=name, a=given: by_cli(n, a)) for name, given in calls.items()}
        if request.param == "http":
            calls = {name: given for name, given in calls.items() if not OPERATIONS[name].on_disk}
        memory = opened(serve().url, token=token) if request.param == "http" else opened(db)
        return {name: code_of(lambda n=name, a=given: memory.call(n, **a)) for name, given in calls.items()}

    run.name = request.param
    return run


def contents(db):
    return [
        sql(db, f"SELECT * FROM {table} ORDER BY id") for table in ("records", "links", "policies", "peers", "webhooks")
    ]


@only_sqlite
def test_a_deny_guard_stops_every_writing_operation(memory, db, home, route):
    token = memory.token_create("asker", grants=["/=admin"]).secret
    deny = ["echo", '{"action": "deny"}']
    (home / "config.toml").write_text(f'[[guards]]\nevents = ["pre_write"]\nrun = {json.dumps(deny)}')
    before = contents(db)
    codes = route({name: OPERATIONS[name].example for name in WRITING}, token)
    assert set(codes.values()) == {"guard_denied"} and len(codes) > 25 and contents(db) == before


@only_sqlite
def test_a_quota_stops_every_operation_that_stores_something(memory, opened, db, route):
    token = memory.token_create("asker", grants=["/=admin"]).secret
    (turn,) = memory.capture([said("I prefer tabs to spaces in every file")]).ids
    asker = opened(db, actor="asker") if route.name in ("mcp", "http") else memory
    answer = {"claims": [claim("I prefer tabs", (turn, "I prefer tabs"))]}
    special = {"consolidate_submit": {"task": asker.consolidate_next().task.id, "answer": answer}}
    memory.capture([said("I prefer green tea in the morning")], space="talk")
    special |= {"consolidate": {"space": "talk"}, "replay": {"space": "talk"}}
    facts = [note(memory, f"It is {v}", kind="fact", data={"entity": "a", "property": "b", "value": v}) for v in "xy"]
    special["compare"] = dict(zip(("id", "other"), facts, strict=True))
    special["reaffirm"] = {"id": note(memory, "Resting", derives_from=[gone := note(memory, "Gone")])}
    memory.forget(gone)
    Path("notes.md").write_text("# Notes\nA walrus")
    special |= {
        "import": {"path": "notes.md"},
        "skill_promote": Examples(memory, opened, db)("skill_promote") | {"name": "new"},
    }
    calls = {name: special.get(name) or Examples(memory, opened, db)(name) for name in METERED}
    Path("skills/safe-deploys/more.md").write_text("More")
    calls["unlink"] = dict(zip(("source", "target"), facts, strict=True)) | {"relation": "related_to"}
    asker.call("link", **calls["unlink"])
    memory.policy_set(space="/", max_bytes=0)
    before = contents(db)
    codes = route(calls, token)
    assert codes == dict.fromkeys(codes, "quota_exceeded") and len(codes) > 15 and contents(db) == before


@pytest.fixture(params=["guard", "quota"])
def stopped(request, memory, opened, db):
    """Opens the store once nothing may be written to it. Also gives the words of the refusal."""

    def stop(**options):
        if request.param == "quota":
            memory.policy_set(space="/", records_per_day=0)
            return opened(db, **options), "records a day"
        deny = Guard(["pre_intake", "pre_consolidate"], lambda event: {"action": "deny", "reason": "closed"})
        return opened(db, guards=[deny], **options), "denied it: closed"

    return stop


def test_they_stop_an_import(stopped):
    Path("notes.md").write_text("# Notes\nA walrus")
    memory, why = stopped()
    with pytest.raises(RemanentError, match=why):
        memory.import_("notes.md")
    assert memory.stats().records == 0


def test_they_stop_a_folder(stopped, memory, opened):
    memory.bind("folder")
    memory, why = stopped()
    (author := opened("author.db")).bind("folder")
    author.remember("Move billing", kind="effort", data={"slug": "billing"})
    add(author, "finding", "A walrus")
    listed = memory.records()
    assert listed.records == [] and why in listed.degraded[0]


def test_they_stop_consolidation_on_its_timer(stopped, memory, caplog):
    memory.capture([said("I prefer tabs to spaces in every file")])
    memory, why = stopped(consolidate_every=0.05)
    eventually(lambda: why in caplog.text)
    assert memory.stats().records == 1


def test_they_stop_a_peer(stopped, memory, opened):
    laptop = opened("laptop.db", home="laptop")
    memory.peer_add("ines", keys=laptop.peers().public_key, space="personal")
    laptop.peer_add("team", keys=memory.peers().public_key, space="personal")
    note(laptop, "A walrus")
    laptop.sync("team", send="bundle")
    memory, why = stopped()
    assert (memory.sync("ines", receive="bundle").waiting, memory.stats().records) == (1, 0)
    assert why in memory.dead_letters().letters[0].reason
