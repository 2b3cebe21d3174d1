import json
from pathlib import Path

from tests.curate.support import claim
from tests.helpers import note, only_sqlite, refused, said, stale
from tests.surfaces.test_mcp import converse

LONG = """\
# Deploys

Releases go out every Tuesday from the main branch. They are announced in the shipping channel an hour before.
The canary takes five percent of the traffic for twenty minutes.

Never do these on a Friday:
- Rotate the database certificates
- Change the walrus quota

# Rollback

A rollback is one command, and needs no approval from anybody on the team:

```sh
ship undo. Now.
```

Marta keeps the pager for the whole of a release week, and hands it over on Mondays.
"""


@only_sqlite
def test_experience_becomes_a_skill_in_another_store_and_goes_stale_with_its_source(db):
    async def learn(client):
        async def call(operation, **arguments):
            return (await client.call_tool("call", {"operation": operation, "arguments": arguments})).structured_content

        seen = [
            (await call("remember", text=f"Ines rolled back the deploy on {day}", kind="observation"))["record"]["id"]
            for day in ("3 May", "10 May", "17 May")
        ]
        made, sources = [], seen
        for depth, text in enumerate(("Ines rolls back on Fridays", "Friday deploys fail", "Deploy early"), 1):
            record = (await call("reflect", text=text, derives_from=sources))["record"]
            assert record["depth"] == depth
            made += (sources := [record["id"]])
        assert (await call("reflect", text="Too far", derives_from=sources))["error"]["code"] == "depth_exceeded"
        await call("entity_register", name="Ines")
        persona = (await call("persona", entity="ines"))["record"]
        assert all(id in persona["text"] for id in made) and "Deploy early[^1]" in persona["text"]
        skill = await call("skill_promote", id=made[-1], name="deploy-early", description="Use before a deploy.")
        exported = await call("skill_export", name="deploy-early", path="skills")
        await call("forget", id=seen[0])
        for id in (*made, persona["id"], skill["record"]["id"]):
            assert (await call("get", id=id))["record"]["stale"] == [{"id": seen[0], "why": "retracted"}]
        return exported

    exported = converse(learn)
    assert "on 10 May" in Path(exported["path"], "references/source-2.md").read_text()
    arguments = {"operation": "skill_register", "arguments": {"path": exported["path"]}}
    registered = converse(lambda client: client.call_tool("call", arguments), "--db", "second.db").structured_content
    assert (registered["digest"], registered["changed"]) == (exported["digest"], True)


def test_depth_is_capped_journalled_and_cannot_be_laundered(memory):
    (turn,) = memory.capture([said("The walrus barked")]).ids
    memory.policy_set(max_depth=2)
    first = memory.reflect("One", derives_from=[turn]).record.id
    second = memory.reflect("Two", derives_from=[turn, first]).record.id
    assert next(n for n in memory.why(second).sources if n.id == first).sources[0].record.text == "The walrus barked"
    with refused("invalid_argument", "depth"):
        memory.reflect("Shallow", derives_from=[turn], depth=1)
    with refused("invalid_argument", "reflect"):
        memory.remember("Shallow", kind="reflection")
    with refused("evidence_required"):
        memory.reflect("Baseless", derives_from=[])
    memory.link(linked := note(memory, "Linked afterwards"), "derives_from", second)
    cut_loose = memory.revise(note(memory, "Copied", derives_from=[second]), derives_from=[]).record.id
    shallow = memory.reflect("Shallow", derives_from=[turn]).record.id
    events = memory.stats().events
    for attempt in (
        *(lambda id=id: memory.reflect("Three", derives_from=[id]) for id in (second, linked, cut_loose)),
        lambda: memory.link(shallow, "derives_from", second),
        lambda: memory.revise(shallow, derives_from=[second]),
    ):
        with refused("depth_exceeded"):
            attempt()
    assert memory.stats().events == events + 5 and memory.verify().ok


def test_a_reflection_is_read_only_by_those_who_can_read_its_sources(memory, agent):
    api, web, own = (
        note(memory, "A", space="acme/api"),
        note(memory, "W", space="acme/web"),
        note(memory, "P", private=True),
    )
    both = memory.reflect("Both", derives_from=[api, web]).record
    assert both.space == "acme" and memory.reflect("Own", derives_from=[own, api]).record.private
    for attempt in (
        lambda: memory.reflect("Wider", derives_from=[api, web], space="acme/api"),
        lambda: memory.link(both.id, "derives_from", own),
        lambda: memory.skill_promote(both.id, name="wider", description="Wider", space="other"),
    ):
        with refused("forbidden", "cannot read its source"):
            attempt()


def test_rules_split_by_structure_and_recall_prefers_the_atoms(memory):
    with refused("source_too_small"):
        memory.atomise(note(memory, "One thing. And another."))
    source = note(memory, LONG, title="Handbook")
    atoms = memory.atomise(source).atoms
    assert [(atom.title.removeprefix("Handbook › "), atom.text[:20]) for atom in atoms] == [
        ("Deploys", "Releases go out ever"),
        ("Deploys", "The canary takes fiv"),
        ("Deploys", "Never do these on a "),
        ("Deploys", "Never do these on a "),
        ("Rollback", "A rollback is one co"),
        ("Rollback", "Marta keeps the page"),
    ]
    assert all(atom.text.endswith(LONG[atom.source_span.start : atom.source_span.end]) for atom in atoms)
    assert atoms[3].text == "Never do these on a Friday: Change the walrus quota"
    assert (again := memory.atomise(source)).atoms == atoms and not again.changed
    memory.consolidate()
    found = [hit.id for hit in memory.recall("how much traffic does the canary take in a release?").hits]
    assert found[0] == atoms[1].id and source not in found
    memory.revise(source, "Ask Marta")
    assert stale(memory, atoms[0].id) == {(source, "superseded")}
    assert [hit.text for hit in memory.recall("how much traffic does the canary take?").hits] == ["Ask Marta"]
    assert len(memory.erase(source).affected) == 8


def test_a_model_rewrites_through_the_gate_and_all_or_nothing(memory, opened, db, endpoint):
    source = note(memory, LONG)
    good = [
        claim(
            "Releases are announced an hour before",
            (source, "They are announced in the shipping channel an hour before"),
        ),
        claim("Marta hands the pager over on Mondays", (source, "hands it over on Mondays")),
    ]
    endpoint.every_stage = True
    for bad in (
        claim("The canary takes 50 percent", (source, "five percent")),
        claim("It needs approval", (source, "needs no approval")),
    ):
        endpoint.script = lambda records, bad=bad: [*good, bad]
        refusal = opened(db).atomise(source)
        assert refusal.failed and memory.records(kinds="claim").total == 0
    task = memory.atomise(source, answerer="agent").task
    added = memory.consolidate_submit(task.id, {"claims": good}).added
    assert [(atom.id, atom.data["label"]) for atom in memory.atomise(source).atoms] == [
        (id, "inferred") for id in added
    ]

    memory.entity_register("Marta Lind", aliases=["Marta"])
    fact = note(memory, "Marta leads releases", kind="fact")
    endpoint.script = lambda records: [claim("Marta Lind is in charge of releases", (fact, "leads releases"))]
    assert opened(db).persona("marta").record.text.startswith("- Marta Lind is in charge of releases[^1]\n\n[^1]: fact")


def test_each_persona_is_a_new_signed_version(memory):
    memory.entity_register("Ines Aalto", aliases=["Nessa"])
    note(memory, "Nessa has a secret", kind="fact", private=True)
    memory.entity_register("Ines Berg", aliases=["Ines"])
    memory.entity_register("Ines Aalto", aliases=["Ines"])
    for text in ("Vanessa rows", "Nessa Holm was fired", "Ines sails", "Ines Berg skis"):
        note(memory, text, kind="fact")
    with refused("evidence_required"):
        memory.persona("Nessa")
    fact = note(memory, "Nessa rows on Sundays", kind="fact")
    first = memory.persona("Nessa").record
    assert (first.sources, first.origin) == ([fact], "derived") and memory.verify(first.id).ok
    changed = memory.revise(fact, "Nessa rows on Mondays").record.id
    assert stale(memory, first.id) == {(fact, "superseded")}
    second = memory.persona("ines aalto").record
    assert (second.data["version"], second.sources, second.stale) == (2, [changed], [])
    assert memory.entity_get("Nessa").persona.id == second.id == memory.get(first.id, head=True).record.id
    with refused("invalid_argument", "persona"):
        memory.revise(second.id, "Anything")
    memory.erase(changed)
    assert "rows on" not in json.dumps(memory.call("records", history=True))
