import json
import os
from pathlib import Path

import pytest

from tests.helpers import note, refused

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
