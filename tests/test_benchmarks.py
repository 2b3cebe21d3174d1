"""The benchmarks' readers and metrics, on small inputs."""

import json
import subprocess
import sys
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest

from benchmarks import data
from benchmarks.peers import plot, report, results, selection
from tests.helpers import ROOT


def haystack(id, *, has_answer=True):
    return {
        "question_id": id,
        "question_type": "single-session-user",
        "question": "What colour is my kayak?",
        "haystack_session_ids": ["answer_1", "filler_1", "filler_2"],
        "answer_session_ids": ["answer_1"],
        "haystack_dates": ["2023/05/20 (Sat) 02:21", "2023/05/01 (Mon) 14:05", "2023/05/02 (Tue) 09:00"],
        "haystack_sessions": [
            [
                {"role": "user", "content": "My kayak is green.", "has_answer": has_answer},
                {"role": "assistant", "content": "A fine colour.", "has_answer": False},
            ],
            [{"role": "user", "content": "Suggest a soup."}, {"role": "assistant", "content": " "}],
            [],
        ],
    }


def load(tmp_path, content):
    path = tmp_path / "longmemeval.json"
    path.write_text(json.dumps(content))
    return data.load(path)


def answer(evidence, refs, seconds=0.01):
    return results.Answer(data.Question("?", frozenset(evidence)), list(refs), 7, seconds)


def result(product, write_seconds=1.0, **answers):
    timings = {"listing_seconds": [1.2], "import_seconds": [1.0]} if product == "remanent" else {}
    return results.Result(product, product, answers, turns=100, write_seconds=write_seconds, **timings)


def test_longmemeval_gives_a_conversation_for_each_answerable_question(tmp_path):
    (talk,) = load(tmp_path, [haystack("q1"), haystack("q2_abs"), haystack("q3", has_answer=False)])
    assert talk.space == "longmemeval-q1"
    assert talk.questions == [data.Question("What colour is my kayak?", frozenset({"0:0"}), "single-session-user")]
    assert [[turn["ref"] for turn in session] for session in talk.sessions] == [["1:0"], ["0:0", "0:1"]]
    at = datetime(2023, 5, 20, 2, 21, tzinfo=UTC)
    assert talk.turns[1] == {"role": "user", "text": "My kayak is green.", "at": at, "ref": "0:0"}


@pytest.mark.parametrize("content", [{"a": 1}, [{"question_id": "q"}], [haystack("q") | {"haystack_dates": []}], []])
def test_a_file_of_another_kind_is_refused_by_name(tmp_path, content):
    with pytest.raises(SystemExit, match=r"longmemeval\.json"):
        load(tmp_path, content)


def test_a_cut_keeps_only_the_questions_that_it_can_answer(tmp_path):
    (talk,) = load(tmp_path, [haystack("q1")])
    assert selection.choose([talk], None) == [talk] == [selection.cut(talk, None, None)]
    assert selection.cut(talk, 2, None).questions == talk.questions
    assert selection.cut(talk, 1, None) == data.Conversation(talk.corpus, talk.name, talk.sessions[:1], [])
    with pytest.raises(SystemExit, match="no other"):
        selection.choose([talk], ["other"])


def test_recall_as_share_any_and_all():
    answers = [answer("ab", "axxxxb"), answer("c", "c"), answer("d", ""), answer("ef", "ee")]
    assert results.recall_at(answers, 5) == (0.5, 0.75, 0.25)
    assert results.recall_at(answers, 10) == (0.625, 0.75, 0.5)


def test_percentiles_are_by_nearest_rank():
    assert [results.percentile(range(20, 0, -1), percent) for percent in (50, 95)] == [10, 19]
    assert results.percentile([3.0], 95) == 3.0


def test_ratios_pass_over_peers_that_find_too_little_or_failed(capsys):
    broken = result("hindsight", quick=[answer("a", "a", 0.001)])
    broken.failure = "no database"
    measured = [
        result("remanent", hybrid=[answer("a", "a", 0.01)]),
        result("mem0", 4.0, slow=[answer("a", "a", 0.06)], blind=[answer("a", "x", 0.002)]),
        broken,
    ]
    report.show(measured)
    shown = capsys.readouterr().out
    assert "| mem0, slow | 6.00 |" in shown
    assert "| mem0 | 4.00 |" in shown
    assert "in 1.20 times" in shown
    assert "hindsight failed: no database" in shown
    assert "hindsight, quick" not in shown
    assert "mem0, blind" in ElementTree.fromstring(plot.draw(results.modes(measured))).itertext()


def test_a_history_goes_through_the_hooks_and_is_measured(db, tmp_path):
    decision = "We decided to use NATS as the message queue for billing."
    turns = [
        {"role": "user", "text": decision},
        {"role": "tool", "name": "Bash", "input": {"command": "ls"}, "output": "queue.py"},
        {"role": "assistant", "text": "The cost of this was too high."},
    ]
    prompts = [
        {"prompt": "Which queue for billing?", "needles": [needle], "outdated": []} for needle in ("NATS", "Kafka")
    ]
    (path := tmp_path / "history.json").write_text(
        json.dumps({"sessions": [{"date": "2025-03-01", "turns": turns}], "prompts": prompts})
    )
    command = [sys.executable, "-m", "benchmarks.sessions", path, "--db", db]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "| Remanent | 1 of 2 |" in done.stdout and "'turn': 2" in done.stdout
