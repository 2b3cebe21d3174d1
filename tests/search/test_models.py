import json
import os
import socket
from pathlib import Path

import pytest
from huggingface_hub import constants

from remanent import Memory
from tests.helpers import Scrambler, eventually, refused, said, texts

NOTE, PARAPHRASE = "The dentist sees me on Tuesday", "teeth appointment"


def test_with_no_network_writes_succeed_and_recall_says_degraded(cli, tmp_path):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        cut_off = os.environ | {
            "HF_HOME": str(tmp_path / "empty"),
            "HF_ENDPOINT": f"http://127.0.0.1:{unanswered.getsockname()[1]}",
        }
        cli("remember", NOTE, env=cut_off)
        found = json.loads(cli("recall", "dentist", "--json", env=cut_off).stdout)
    assert ([hit["text"] for hit in found["hits"]], found["mode"]) == ([NOTE], "keyword")
    assert "Cannot download" in found["degraded"][0]
    assert NOTE in cli("recall", PARAPHRASE).stdout


def test_the_first_download_is_announced_and_can_be_forbidden(cli, tmp_path):
    fresh = os.environ | {"HF_HOME": str(tmp_path / "empty")}
    cli("remember", NOTE, env=fresh)
    assert "not been downloaded" in cli("recall", "dentist", env=fresh | {"REMANENT_OFFLINE": "1"}).stderr
    assert not list((tmp_path / "empty").rglob("*.onnx"))
    done = cli("recall", PARAPHRASE, env=fresh)
    assert "Downloading" in done.stderr and NOTE in done.stdout


def test_a_model_folder_works_and_a_missing_model_can_be_an_error(opened, db):
    folder = next(Path(constants.HF_HUB_CACHE).glob("*MiniLM-L6-v2/snapshots/*"))
    memory = opened(db, model=folder, offline=True, require_model=True)
    memory.remember(NOTE)
    assert texts(memory.recall(PARAPHRASE)) == [NOTE]
    with refused("model_unavailable", "holds no embedding model"):
        Memory(db, model="/no/model", require_model=True)


@pytest.mark.parametrize("before", [Scrambler(), Scrambler("2")], ids=["another model", "another revision"])
def test_a_change_of_model_embeds_again_while_keywords_go_on(opened, db, embedder, before):
    first = opened(db, model=before)
    first.capture([said(NOTE), *(said(f"filler {i}") for i in range(300))])
    first.index()
    memory = opened(db, model=embedder if before.revision == "1" else Scrambler("3"))
    assert texts(memory.recall(PARAPHRASE)) == []
    waiting = memory.recall("dentist", limit=1)
    assert texts(waiting) == [NOTE] and "wait" in waiting.degraded[0]
    assert memory.stats().backlog == memory.index().indexed == 301
    assert memory.recall("dentist").degraded == []
    assert (NOTE in texts(memory.recall(PARAPHRASE))) == (before.revision == "1")
    assert list(memory.stats().models.values()) == [301, 301]
    assert memory.index(rebuild=True).indexed == sum(memory.stats().models.values()) == 301


def test_a_failing_embedder_loses_no_write(opened, db):
    flaky = Scrambler()
    memory = opened(db, model=flaky, require_model=True)
    flaky.embed = lambda texts: 1 / 0
    assert "division by zero" in memory.remember(NOTE).degraded[0]
    found = memory.recall("dentist")
    assert (texts(found), found.mode) == ([NOTE], "keyword") and found.degraded


def test_open_memories_share_the_background_work(opened, db):
    class Counting(Scrambler):
        seen = []

        def embed(self, texts):
            self.seen += [text for text in texts if text.startswith("turn")]
            return super().embed(texts)

    opened(db, model=Counting()).capture([said(f"turn {i}") for i in range(500)])
    memory, _ = (opened(db, model=Counting(), background=True) for _ in range(2))
    eventually(lambda: not memory.stats().backlog)
    assert (memory.stats().backlog, len(Counting.seen)) == (0, 500)
