import json
import os
import socket
from pathlib import Path

import pytest
from huggingface_hub import constants

from remanent import Memory
from tests.helpers import Scrambler, eventually, note, only_sqlite, refused, said, texts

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


@only_sqlite
def test_notes_that_share_no_word_with_the_query_are_found_among_many(memory):
    subjects = ("tomato", "violin", "mortgage", "sailing", "chess", "wedding", "bread", "football", "museum", "dentist")
    wordings = (
        "Ask Ines about the {}",
        "The {} costs more than last year",
        "Read a book on the {}",
        "A photo of the {}",
    )
    for number in range(200):
        memory.remember(f"{wordings[number // 10 % 4].format(subjects[number % 10])}, item {number}")
    wanted = {
        note(memory, text)
        for text in (
            "Goroutines are lightweight threads that the Go scheduler multiplexes, and they talk over channels",
            "The GIL lets only one thread execute Python bytecode at a time",
            "Erlang actors share no state and exchange messages between isolated processes",
            "MVCC lets readers see a snapshot while transactions write, without taking locks",
            "Rust's borrow checker rules out data races between threads at compile time",
            "Isolation levels decide which anomalies simultaneous transactions may observe",
        )
    }
    assert wanted <= {hit.id for hit in memory.recall("concurrency control in language runtimes").hits}


@only_sqlite
def test_the_multilingual_model_ties_a_russian_question_to_an_english_note(opened, db):
    memory = opened(db, model="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", require_model=True)
    for text in (NOTE, "Staging runs Postgres 16", "The ferry leaves at dawn"):
        memory.remember(text)
    found = memory.recall("Когда я иду к стоматологу?")
    assert (texts(found)[0], found.mode) == (NOTE, "hybrid") and "multilingual" in memory.discover().features["search"]


@only_sqlite
def test_an_endpoint_can_embed(opened, db, endpoint, embedder, monkeypatch):
    endpoint.embed = lambda texts, key: embedder.embed(texts) if key == "Bearer k" else []
    address = os.environ["REMANENT_LLM_URL"] + "#small"
    opened(db, model=address).remember(NOTE)
    assert "status 401" in opened(db, model=address).recall("dentist").degraded[0]
    monkeypatch.setenv("REMANENT_MODEL_KEY", "k")
    memory = opened(db, model=address)
    assert (
        texts(memory.recall(PARAPHRASE)) == [NOTE]
        and memory.discover().features["search"] == "hybrid, with small@endpoint"
    )


@only_sqlite
def test_reranking_reads_query_and_text_together_and_says_whether_it_ran(memory, opened, db, monkeypatch):
    answer = note(
        memory, "Berlin had a population of 3,520,031 registered inhabitants in an area of 891 square kilometers"
    )
    note(memory, "Many people who live in Berlin like its many museums")
    query = "How many people live in Berlin?"
    memory._engine.download_wait = None
    plain, reranked = memory.recall(query), memory.recall(query, rerank=True, explain=True)
    assert (plain.mode, reranked.mode) == ("hybrid", "hybrid+rerank")
    assert [hit.id for hit in reranked.hits if hit.explain.get("rerank", 0) > 0.5] == [answer]
    assert sum(reranked.hits[0].explain.values()) == pytest.approx(reranked.hits[0].score)
    assert "ms-marco" in memory.discover().features["rerank"]
    monkeypatch.setenv("REMANENT_RERANKER", "/no/model")
    without = opened(db)
    assert without.recall(query, rerank=True).mode == "hybrid" and without.discover().features["rerank"].startswith(
        "off"
    )
