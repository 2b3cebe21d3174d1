import json
import os
from pathlib import Path

import pytest

from tests.helpers import note, only_sqlite, refused
from tests.surfaces.test_mcp import converse

FILES = {
    "SKILL.md": b"---\r\nname: tidy-up\r\ndescription: Use to tidy a walrus.\r\nlicense: MIT\r\n---\r\nRun it.\r\n",
    "scripts/run.sh": b"#!/bin/sh\necho tidy\n",
    "assets/logo.png": bytes(range(256)),
}


@pytest.fixture
def folder():
    for name, content in FILES.items():
        (path := Path("tidy-up", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    Path("tidy-up/scripts/run.sh").chmod(0o755)
    return Path("tidy-up")


def test_a_skill_keeps_its_bytes_and_its_versions(memory, opened, folder):
    first = memory.skill_register(folder)
    assert first.signer and not memory.skill_register(folder).changed
    assert memory.recall("tidy a walrus").hits[0].id == first.record.id
    (folder / "scripts/run.sh").rename(folder / "scripts/go.sh")
    second = memory.skill_register(folder)
    assert (second.version, [s.digest for s in memory.skills().skills]) == (2, [second.digest]) != (2, [first.digest])
    assert memory.skill_get("tidy-up", file="assets/logo.png").binary
    out = Path(memory.skill_export("tidy-up", "out", version=1).path)
    assert {name: (out / name).read_bytes() for name in FILES} == FILES and os.access(out / "scripts/run.sh", os.X_OK)
    other = opened("other.db")
    with refused("conflict", "digest"):
        other.skill_register(out, digest=second.digest)
    assert other.skill_register(out, digest=first.digest).digest == first.digest
    with refused("conflict", "overwrite"):
        memory.skill_export("tidy-up", "out")
    memory.skill_export("tidy-up", out, overwrite=True)
    assert [path.name for path in out.glob("scripts/*")] == ["go.sh"]


def test_nothing_leads_outside_a_skills_folder(memory, opened, folder):
    Path("secret").write_text("outside")
    (folder / "inside").symlink_to("SKILL.md")
    assert "inside" in memory.skill_register(folder).files
    for target in ("../secret", ".."):
        (folder / "link").symlink_to(target)
        with refused("invalid_argument", "link"):
            memory.skill_register(folder)
        (folder / "link").unlink()
    Path("out").mkdir()
    Path("out/tidy-up").symlink_to(folder.absolute())
    with refused("conflict"):
        memory.skill_export("tidy-up", "out", overwrite=True)
    with refused("invalid_argument", "cannot name a skill"):
        memory.skill_promote(
            memory.reflect("R", derives_from=[note(memory, "N")]).record.id, name="../up", description="D"
        )
    memory.export("all.jsonl")
    whole, forged = opened("whole.db"), opened("forged.db")
    whole.import_("all.jsonl")
    assert whole.skill_get("tidy-up").signer == memory.skill_get("tidy-up").signer
    Path("all.jsonl").write_text(Path("all.jsonl").read_text().replace("scripts/run.sh", "../run.sh"))
    forged.import_("all.jsonl")
    assert forged.skill_get("tidy-up").failed
    with refused("conflict", "signed"):
        forged.skill_export("tidy-up", "elsewhere")


def test_a_secret_is_masked_before_signing_and_erasure_reaches_the_references(memory, opened, folder):
    (folder / "notes.md").write_text("API_TOKEN=sk-abcdefghijklmnopqrstuvwxyz123456")
    masked = memory.skill_register(folder)
    exported = memory.skill_export("tidy-up", "out").path
    assert masked.redacted == 1 and opened("other.db").skill_register(exported).digest == masked.digest
    source = note(memory, "Ines earns a lot")
    memory.skill_promote(memory.reflect("Pay well", derives_from=[source]).record.id, name="payroll", description="Pay")
    assert "Ines" in memory.skill_get("payroll", file="references/source-1.md").content
    edited = Path(memory.skill_export("payroll", "out").path)
    (edited / "more.md").write_text("More")
    assert source in memory.skill_register(edited).record.sources
    memory.erase(source)
    assert "payroll" not in json.dumps(memory.call("skills", history=True))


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
