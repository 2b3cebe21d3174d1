import json

from tests.capabilities.consolidation.support import claim
from tests.helpers import note, only_sqlite, refused, stale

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
        claim("Rollbacks need Ingrid's approval", (source, "needs no approval")),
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
