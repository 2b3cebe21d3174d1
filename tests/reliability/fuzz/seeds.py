"""Sound inputs for the fuzzer to start from. Those in Remanent's own formats are written by Remanent."""

import base64
import io
import json
import zipfile

import zstandard

from tests.projects import every_mutation
from tests.samples import AT, EXPORTS, LOGS, MEMORIES, NOTES, SKILL, jsonl

QUERIES = ["on 8 May 2023", "in june", "2024-02-29 or 2023-12", "last friday, this week, last month", "sept. 3rd"]


def outside(format):
    """Files of one of the formats that other programs write."""
    files = [jsonl(make()) for name, make in LOGS.items() if name.split()[0] == format]
    files += [json.dumps(samples[format]) for samples in (EXPORTS, MEMORIES) if format in samples]
    return [text.encode() for text in files + [NOTES] * (format == "markdown")]


def containers():
    chat, made = outside("messages")[0], [zstandard.compress(outside("codex")[0])]
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
            archive.writestr("chats/zoë.jsonl", chat)
            archive.writestr("a.md", "# A\nWalrus")
        made.append(packed.getvalue())
    return [*made, chat.decode().encode("utf-16")]


def queries():
    return [f"{now}\n{query}".encode() for query in QUERIES for now in (AT, "0001-01-01", "9999-12-31")]


def skills():
    return [SKILL.encode()]


def exports(memory, folder):
    _history(memory)
    memory.export(folder / "export")
    return [(folder / "export").read_bytes()]


def bundles(memory, folder, receiver_key):
    """With each event's body as an object, so that a mutation can reach into it."""
    _history(memory)
    memory.peer_add("receiver", keys=receiver_key, space="acme")
    memory.sync("receiver", send=folder / "bundle")
    bundle = json.loads(json.loads((folder / "bundle").read_text())["bundle"])
    for event in bundle["events"]["acme"]:
        event["body"] = json.loads(event["body"])
    return [json.dumps(bundle).encode()]


def proof_files(memory, folder):
    """Each starts with a line that holds its path."""
    memory.bind(folder / "proof")
    every_mutation(memory)
    return [f"{p.parent.name}/{p.name}\n".encode() + p.read_bytes() for p in sorted(folder.glob("proof/*/*.md"))]


def proof_journals():
    before, after = ({"exists": True, "base64": base64.b64encode(text).decode()} for text in (b"old", b"new"))
    journal = {
        "intent": {
            "targetGeneration": 2,
            "writes": [{"relativePath": "issues/a.md", "before": before, "after": after}],
        },
        "lock": {"token": "t", "pid": 0, "hostname": "elsewhere", "program": "flatbread", "heartbeatAt": 1},
        "generation": {"generation": 1},
    }
    return [json.dumps(journal | {"committed": committed}).encode() for committed in (True, False)]


def _history(memory):
    (turn,) = memory.capture([{"role": "user", "text": "We use NATS", "at": AT}], session="s").ids
    fact = memory.remember(
        "The queue is NATS",
        kind="fact",
        derives_from=[turn],
        key="queue",
        ref="r",
        tags=["ops"],
        data={"entity": "NATS"},
        citations=["notes.md"],
        source_span={"start": 0, "end": 4},
    ).record.id
    decision = memory.remember("Stay with it", kind="decision", derives_from=[fact]).record.id
    memory.transition(decision, "accepted", reason="agreed")
    memory.revise(fact, "The queue is Kafka")
    memory.reaffirm(decision)
    memory.forget(turn, reason="noise")
