import io
import json
import zipfile
from pathlib import Path

import pytest

from tests.helpers import only_sqlite, refused, said, texts
from tests.samples import AT, EPOCH, EXPORTS, LOGS, chatgpt_node, codex, codex_event, codex_response, jsonl

pytestmark = only_sqlite


def imported(memory, name, content):
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return memory.import_(name), texts(memory.records(space="/", order="oldest"))


def zipped(**files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name.replace("_", "."), content)
    return packed.getvalue()


@pytest.mark.parametrize("name", LOGS)
def test_what_was_read_and_skipped_is_what_the_file_holds(memory, name):
    result, _ = imported(memory, "log.jsonl", jsonl(lines := LOGS[name]()))
    assert result.added + result.duplicates + sum(result.skipped.values()) == len(lines)


def test_front_matter_is_kept_and_an_empty_note_is_counted(memory):
    Path("vault").mkdir()
    Path("vault/Dune.md").write_text('---\n\nauthor:\n  - "[[Frank Herbert]]"\nread on: 2021-02-03\nrating:\n---\n')
    Path("vault/memo.md").write_text("---\nTo: Ines\nSubject: Re: issue #12\n---\nSee me.\n")
    Path("vault/empty.md").write_text("---\nrating:\n---\n")
    assert memory.import_("vault").skipped == {"a file with no text in it": 1}
    assert set(texts(memory.records())) == {
        "author: [[Frank Herbert]]\nread on: 2021-02-03", "To: Ines\nSubject: Re: issue #12", "See me."
    }  # fmt: skip
    assert memory.recall("Herbert").hits[0].title == "Dune.md"


@pytest.mark.parametrize(
    "hidden", ["<!--\n# no\n-->", "Text <!-- a\n# no\n-->", "    # no", "> # no", "~~~\n# no\n~~~"]
)
def test_only_a_heading_starts_a_passage(memory, hidden):
    assert len(imported(memory, "a.md", f"# One\n\n{hidden}\n\nMore.\n\nTwo\n---\nEnd.\n")[1]) == 2


def test_chatgpts_markers_are_removed(memory):
    reply = (
        '\ue200i\ue202turn0image2\ue201\ue203Go to \ue200entity\ue202["city","Oslo",0]\ue201\ue204.'
        " \ue200cite\ue202turn0search1\ue202turn1news3\ue201 It is cold【4†source】. 【重要】 citeturn0search12"
    )
    export = [{"id": "c", "mapping": {"a": chatgpt_node(None, "assistant", reply)}}]
    assert imported(memory, "conversations.json", export)[1] == ["Go to Oslo. It is cold. 【重要】"]


def test_zips_within_zips_and_folders_are_read_to_a_depth(memory):
    inner = zipped(conversations_json=json.dumps(EXPORTS["chatgpt"]))
    assert imported(memory, "export.zip", zipped(chats_zip=inner))[0].added == 2
    Path("parts").mkdir()
    Path("parts/1.zip").write_bytes(zipped(conversations_json=json.dumps(EXPORTS["claude-ai"])))
    Path("parts/2.zip").write_bytes(b"cut short")
    result = memory.import_("parts", space="other")
    assert result.added == 2 and "2.zip" in str(result.skipped) and result.degraded
    with refused("too_large", "3 other zips"):
        imported(memory, "deep.zip", zipped(a_zip=zipped(b_zip=zipped(c_zip=inner))))


def test_only_the_branch_of_claude_that_stands(memory):
    root = "00000000-0000-4000-8000-000000000000"
    messages = [
        {"uuid": id, "parent_message_uuid": parent, "sender": "human", "text": id, "created_at": AT}
        for id, parent in (("first", root), ("edited away", "first"), ("its reply", "edited away"), ("edit", "first"))
    ]
    result, stored = imported(memory, "conversations.json", [{"uuid": "c", "chat_messages": messages}])
    assert (stored, result.skipped) == (["first", "edit"], {"a message on an abandoned branch": 2})


def test_no_value_is_stored_as_python_prints_it(memory):
    entity = {"name": "Ines", "entityType": "person", "observations": [{"text": "Speaks Basque"}, {"odd": 1}, None]}
    result, stored = imported(memory, "memory.jsonl", entity)
    assert (stored, sum(result.skipped.values())) == (["Ines (person)", "Speaks Basque"], 2)


def test_slacks_comments_and_attachments_are_turns(memory):
    day = [
        {"subtype": "file_comment", "text": "commented", "comment": {"user": "U1", "comment": "Looks right"}},
        {"text": "", "attachments": [{"title": "Build 7", "text": "failed", "color": "red"}]},
        {"text": "", "files": [{"name": "plan.pdf"}]},
    ]
    day = [message | {"type": "message", "ts": f"{EPOCH}.{number}"} for number, message in enumerate(day)]
    assert imported(memory, "day.json", day)[1] == ["Looks right", "[attachment: Build 7 failed]", "[file: plan.pdf]"]


def test_a_rollout_gives_the_turns_with_events_and_those_without(memory):
    lines = [codex("session_meta", id="c", cwd=".")]
    lines += [codex_response(role, text) for role, text in (("user", "yes"), ("assistant", "Done"), ("user", "yes"))]
    lines += [codex_event("user_message", message="yes"), codex_response("assistant", "Again")]
    assert imported(memory, "rollout.jsonl", jsonl(lines))[1] == ["yes", "Done", "yes", "Again"]


def test_a_further_page_is_warned_of(memory):
    page = {"next": "https://example.invalid/?page=2", "results": [{"id": "1", "memory": "Tea", "score": float("nan")}]}
    result, stored = imported(memory, "mem0.json", page)
    assert (stored, result.skipped) == (["Tea"], {}) and "one page of several" in result.degraded[0]


def test_half_an_emoji_spoils_nothing_beside_it(memory):
    messages = [said(f"{number} \ud83dA \udc00😀 \\ud83d " + "é" * 999) for number in range(100)]
    assert imported(memory, "chat.json", messages)[0].added == 100
    assert {text.partition(" ")[2] for text in texts(memory.records(limit=100))} == {"A 😀 \\ud83d " + "é" * 999}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "Café"),
        ("a.json", '[{"role": "user", "text": "Café"}]'),
        ("a.jsonl", '{"role": "user", "text": "Café"}\n' * 2),
    ],
)
def test_another_encoding_is_named_and_never_stored_garbled(memory, name, text):
    with refused("unreadable_input", "UTF-8"):
        imported(memory, name, text.encode("cp1252"))
    assert memory.stats().records == 0


@pytest.mark.parametrize(
    "keys",
    ["name: a\ndescription: Use when: it fails", "name: 2048\ndescription: [beta] Plays\nargument-hint: [a] [b]"],
)
def test_a_skill_that_clients_load_is_registered(memory, keys):
    Path("skill").mkdir()
    Path("skill/SKILL.md").write_text(f"---\n{keys}\n---\nSteps.\n")
    memory.skill_register("skill")
    assert keys.split("\n")[1].partition(": ")[2] in memory.records(kinds=["skill"]).records[0].model_dump_json()
