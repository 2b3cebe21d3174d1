import json
import subprocess
import zipfile
from pathlib import Path

import pytest
import zstandard

from remanent.files.project import default_spaces
from tests.helpers import only_sqlite, refused, said, stale, texts
from tests.samples import AT, EPOCH, EXPORTS, LOGS, SPEECH, append, claude, codex, jsonl

SAMPLES = {
    **{f"{name} lines": lambda make=make: jsonl(make()) for name, make in LOGS.items()},
    **{
        f"{name} export": lambda value=value: json.dumps(value, indent=1, ensure_ascii=False)
        for name, value in EXPORTS.items()
    },
}


def speech(memory):
    return [(record.origin, record.text) for record in memory.records(space="/", order="oldest").records]


@only_sqlite
@pytest.mark.parametrize("name", SAMPLES)
def test_each_chat_format_is_detected_and_gives_only_speech(memory, name):
    Path("input").write_text(SAMPLES[name](), encoding="utf-8")
    assert memory.import_("input", dry_run=True).added == 2 and speech(memory) == []
    imported = memory.import_("input")
    assert (imported.format, imported.added, imported.degraded) == (name.split()[0], 2, [])
    assert speech(memory) == SPEECH
    assert {record["at"] for record in memory.call("records", space="/")["records"]} == {AT}
    asked, answered = memory.records(space="/", order="oldest").records
    memory.forget(asked.id)
    memory.erase(answered.id)
    again = memory.import_("input")
    assert (again.added, again.duplicates, speech(memory)) == (0, 1, [])


@only_sqlite
@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_reads_the_same_however_it_was_saved(memory, name):
    clean = SAMPLES[name]()
    untidy = "\n" + clean.replace("\n", "\n\n")
    if "lines" in name:
        untidy += '{"type": "novelty"}\n{"type": "user", "message": "é'
    for number, content in enumerate(
        (
            untidy.encode()[: -1 if "lines" in name else None],
            untidy.replace("\n", "\r\n").encode("utf-8-sig"),
            untidy.encode("utf-16"),
            untidy.encode("utf-16-be"),
        )
    ):
        Path("input").write_bytes(content)
        handle = memory.within(number)
        imported = handle.import_("input")
        assert (speech(handle), imported.degraded) == (SPEECH, [])
        assert imported.skipped.get("a torn last line") == (1 if "lines" in name else None)


@only_sqlite
def test_what_the_user_typed_is_kept_and_what_is_private_is_not(memory):
    typed = "Use MySQL after all"
    append(
        "log.jsonl",
        claude("user", "[Request interrupted by user] Rename <skill>Java</skill> in `a`<private>`pin`</private>"),
        claude("assistant", "Sure <private>half", message_id="m"),
        claude("assistant", "other half</private> done", message_id="m"),
        {"type": "queue-operation", "operation": "remove", "content": typed, "sessionId": "s1", "timestamp": AT},
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": typed}, "timestamp": AT},
        claude(
            "user",
            [{"type": "tool_result", "content": "output"}, {"type": "text", "text": "Stop there <system-reminder>cut"}],
        ),
    )
    memory.import_("log.jsonl")
    assert [text for _, text in speech(memory)] == [
        "Rename <skill>Java</skill> in `a`",
        "Sure\n\ndone",
        typed,
        "Stop there",
    ]


@only_sqlite
def test_a_resumed_or_forked_conversation_repeats_nothing(memory):
    lines, rollout = LOGS["claude-code"](), LOGS["codex newer"]()
    append("logs/1.jsonl", *lines)
    append("logs/2.jsonl", *(line | {"sessionId": "s2"} for line in lines))
    append("logs/3.jsonl", *rollout)
    append("logs/4.jsonl", codex("session_meta", id="c2", forked_from_id="c1", cwd="."), *rollout[1:])
    imported = memory.import_("logs")
    assert (imported.added, imported.duplicates) == (4, 4)


@only_sqlite
def test_zips_and_zstandard_are_read_in_place(memory):
    Path("rollout.jsonl.zst").write_bytes(zstandard.compress(jsonl(LOGS["codex newer"]()).encode()))
    with zipfile.ZipFile("chatgpt.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations-000.json", json.dumps(EXPORTS["chatgpt"]))
        archive.writestr("user.json", '{"id": "user-1"}')
    with zipfile.ZipFile("slack.zip", "w") as archive:
        archive.writestr("users.json", json.dumps([{"id": "U1", "profile": {"real_name": "Ines"}}]))
        archive.writestr(
            "general/2025-03-01.json",
            json.dumps(
                [{"type": "message", "user": "U1", "ts": str(EPOCH), "text": "<@U1> &amp; <https://a.example|this>"}]
            ),
        )
    assert memory.import_("rollout.jsonl.zst").added == 2
    assert memory.import_("chatgpt.zip").skipped == {
        "a message on an abandoned branch": 1, "a system, tool or hidden message": 3, "a file of no known format": 1,
    }  # fmt: skip
    memory.import_("slack.zip", space="slack")
    (turn,) = memory.records(space="slack").records
    assert (turn.speaker, turn.session, turn.text) == ("Ines", "general/2025-03-01", "@Ines & this (https://a.example)")


@only_sqlite
@pytest.mark.parametrize(
    ("sound", "damaged"),
    [
        ("ë".encode(), b"\xc3("),  # its name is not UTF-8
        (b"zo", b"\0o"),  # its name is empty
        (b"\x05\x00\x5d", b"\x05\x00\xff"),  # its LZMA header
    ],
)
def test_a_damaged_zip_is_unreadable_input(memory, sound, damaged):
    with zipfile.ZipFile("chat.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("zoë.jsonl"), SAMPLES["messages lines"](), zipfile.ZIP_LZMA)
    Path("damaged.zip").write_bytes(Path("chat.zip").read_bytes().replace(sound, damaged))
    with refused("unreadable_input", "damaged.zip"):
        memory.import_("damaged.zip")
    assert memory.import_("chat.zip").added == 2


@only_sqlite
def test_a_zip_that_would_expand_too_far_is_refused_unread(memory):
    with zipfile.ZipFile("bomb.zip", "w") as archive:
        archive.writestr("conversations.json", "[]")
        archive.filelist[0].file_size = 5 << 30
    with refused("too_large", "4,294,967,296"):
        memory.import_("bomb.zip")


@only_sqlite
@pytest.mark.parametrize(
    ("name", "content", "mentioning"),
    [
        ("a.json", '[{"colour": "red"}]', "no format"),
        ("a.csv", "a,b\n1,2", "no format"),
        ("a.jsonl", "", "is empty"),
        ("conversations.json", "[]\n", "is empty"),
        ("a.json", '[{"mapping": {}}]', "no messages"),
        ("a.jsonl", '{"type": "summary", "leafUuid": "x"}', "a line of type summary"),
        ("a.md", "\n", "no messages"),
        ("a.zip", "not a zip", "Cannot read"),
        ("a.jsonl.zst", "not zstandard", "Cannot read"),
    ],
)
def test_an_unknown_format_or_no_messages_is_an_error(memory, name, content, mentioning):
    Path(name).write_text(content)
    with refused("unreadable_input", mentioning):
        memory.import_(name)
    assert memory.stats().events == 0


def test_a_transcript_goes_to_its_project_unless_that_has_opted_out(memory, agent, home):
    for name in ("api", "secret"):
        subprocess.run(["git", "init", "-q", name], check=True)
        append(f"history/{name}.jsonl", claude("user", f"About {name}", session=name, cwd=name))
    Path("secret/.remanent-off").touch()
    imported = memory.import_("history")
    assert (imported.spaces, imported.skipped) == (
        default_spaces(Path("api"), home)[:1],
        {"a turn from a project that has opted out": 1},
    )
    agent.import_("history", space="named")
    assert speech(memory) == [("user", "About api"), ("agent", "About api")]


@only_sqlite
def test_an_interrupted_import_resumes_and_a_cut_file_says_so(opened, db):
    def interrupt(task, done, total):
        raise KeyboardInterrupt

    whole = json.dumps([said(f"message {i} " + "x" * 900) for i in range(2500)])
    Path("chat.json").write_text(whole)
    with pytest.raises(KeyboardInterrupt):
        opened(db, progress=interrupt).import_("chat.json")
    Path("chat.json").write_text(whole[:-20])
    resumed = opened(db).import_("chat.json")
    assert (resumed.added, resumed.duplicates) == (1499, 1000) and "could not be read" in resumed.degraded[0]


@only_sqlite
def test_a_message_past_the_limit_is_split_and_nothing_is_lost(memory):
    text = " ".join(f"word{i}" for i in range(150_000))
    Path("chat.jsonl").write_text(jsonl([said(text)]))
    assert memory.import_("chat.jsonl").added > 1
    assert "".join(texts(memory.records(order="oldest"))) == text


def test_the_reference_servers_graph(memory):
    entities = [
        {"type": "entity", "name": name, "entityType": "person", "observations": [f"Speaks {tongue}"]}
        for name, tongue in (("Ines", "Basque"), ("Tomas", "Czech"))
    ]
    Path("memory.jsonl").write_text(
        jsonl([{"type": "relation", "from": "Ines", "to": "Tomas", "relationType": "reports_to"}, *entities]).strip()
    )
    first, second = memory.import_("memory.jsonl"), memory.import_("memory.jsonl")
    assert (first.format, first.added, first.links, second.added, second.links) == ("server-memory", 5, 4, 0, 0)
    assert texts(memory.recall("what does Ines speak?"))[0] == "Speaks Basque"
    assert texts(memory.records(kinds=["relation"])) == ["Ines reports to Tomas"]


def test_mem0_keeps_users_apart_and_follows_a_changed_memory(memory):
    def listing(text):
        entries = [
            {"id": "1", "memory": text, "user_id": "a/b", "created_at": AT},
            {"id": "2", "memory": "Likes tea", "user_id": "c"},
        ]
        Path("mem0.json").write_text(json.dumps({"count": 2, "results": entries}))
        return memory.import_("mem0.json")

    assert listing("Lives in Oslo").spaces == ["personal/a%2Fb", "personal/c"]
    assert listing("Lives in Bergen").added == 1
    assert texts(memory.within("personal", "a/b").records()) == ["Lives in Bergen"]


def test_ai_memory_keeps_the_validity_of_links(memory):
    memories = [
        {"id": id, "namespace": "global", "title": id, "content": f"Text {id}", "priority": 7, "created_at": AT}
        for id in "abcd"
    ]
    memories += [{"id": "e", "namespace": "global", "content": "Bad", "lifecycle_state": "quarantined"}]
    links = [
        {"source_id": "a", "target_id": "b", "relation": "supersedes", "created_at": AT, "signature": [1, 2]},
        {
            "source_id": "c",
            "target_id": "d",
            "relation": "supersedes",
            "valid_from": AT,
            "valid_until": "2025-04-01T00:00:00Z",
        },
        {"source_id": "c", "target_id": "a", "relation": "reflects_on", "created_at": AT},
    ]
    Path("export.json").write_text(json.dumps({"count": 5, "links": links, "memories": memories}))
    assert [memory.import_("export.json").links for _ in range(2)] == [3, 0]
    assert set(texts(memory.records())) == {"Text a", "Text c", "Text d"}
    assert memory.call("get", id="ai-memory-d")["links"][0]["valid_until"] == "2025-04-01T00:00:00Z"
    assert stale(memory, "ai-memory-c") == set()
    (forgotten,) = memory.forget("ai-memory-a").affected
    assert stale(memory, "ai-memory-c") == {(forgotten, "retracted")}


GUIDE = """---
tags: [team, how-to]
---
# Guide
## Building
Run make.
```sh
# not a heading
```
<private>
## Salaries
Secret.
</private>
## Releasing
On Tuesdays.
"""


@only_sqlite
def test_markdown_is_split_by_heading_with_its_place(memory):
    Path("vault/.obsidian").mkdir(parents=True)
    Path("vault/.obsidian/hidden.md").write_text("Settings")
    Path("vault/CLAUDE.md").write_bytes(GUIDE.replace("\n", "\r\n").encode("utf-16"))
    assert memory.import_("vault").added == 2
    building, releasing = memory.records(order="oldest").records
    assert (building.text, building.tags) == ("## Building\nRun make.\n```sh\n# not a heading\n```", ["team", "how-to"])
    assert (releasing.title, releasing.origin) == ("CLAUDE.md › Guide › Releasing", "agent")
    assert releasing.source_uri == Path("vault/CLAUDE.md").resolve().as_uri()
    assert GUIDE[releasing.source_span.start : releasing.source_span.end] == releasing.text


def test_a_changed_file_supersedes_its_old_passages(memory):
    def write(**sections):
        Path("notes.md").write_text("".join(f"# {heading}\n{body}\n" for heading, body in sections.items()))
        memory.import_("notes.md")
        return {text.split("\n")[-1] for text in texts(memory.records())}

    write(A="one", B="two", C="three")
    a, b, c = (record.id for record in memory.records(order="oldest").records)
    assert write(A="one", B="changed") == {"one", "changed"}
    assert [memory.get(id).record.standing for id in (a, b, c)] == ["live", "superseded", "superseded"]
    assert write(A="one", B="two", C="three") == {"one", "two", "three"}
    memory.revise(a, "corrected here")
    memory.forget(memory.get(b).record.ref)
    assert write(A="one", Renamed="two", C="three") == {"corrected here", "three"}
    assert write(A="one", B="new words", C="three") == {"corrected here", "new words", "three"}
    assert write() == set() and memory.verify().ok


@only_sqlite
@pytest.mark.parametrize("folder", ["loop", "a/" * 100_000], ids=["loop", "endless"])
def test_a_transcript_may_name_a_folder_that_cannot_exist(memory, folder):
    Path("loop").symlink_to("loop")
    append("log.jsonl", claude("user", "Hello", cwd=folder))
    assert memory.import_("log.jsonl").added == 1
