from pathlib import Path

import pytest

from tests.helpers import refused, stale
from tests.projects import add, commit, git

SOURCE = """\
class Queue:
    def send(self, message):
        body = encode(message)
        for attempt in range(3):
            if post(body):
                return True
        return False

    def close(self):
        self.socket.close()
        self.closed = True
        log("closed")
        flush()
        return self
"""


@pytest.fixture
def governed(db, opened, repository):
    Path("src").mkdir()
    Path("src/queue.py").write_text(SOURCE)
    commit(repository)
    memory = opened(db, project=repository)
    memory.bind(".remanent")
    memory.remember("Move billing to a queue", kind="effort", data={"slug": "billing"})
    anchor = add(memory, "citation", "src/queue.py#Queue.send", data={"role": "code"})
    return memory, anchor, add(memory, "constraint", "Try three times at most", cites=[anchor])


def test_a_record_is_stale_while_its_code_is_gone_or_rewritten(governed, opened):
    memory, anchor, rule = governed
    above = add(memory, "decision", "No dead letter queue", derives_from=[rule])
    assert memory.get(anchor).record.text == f"src/queue.py#Queue.send@{git('.', 'rev-parse', 'HEAD')[:12]}"
    rewritten = SOURCE.replace("encode", "pack").replace("range(3)", "count()").replace("post", "put")
    for source, why in (
        (SOURCE.replace("range(3)", "range(4)").replace("    ", "\t").replace("close", "end"), None),
        (SOURCE.replace("def send", "def post"), "code_gone"),
        (rewritten.replace("return", "yield"), "code_rewritten"),
    ):
        Path("src/queue.py").write_text(source)
        assert stale(memory, rule) == stale(memory, above) == ({(anchor, why)} if why else set())
    assert [record.id for record in memory.records(stale=True).records] == [above, rule]
    memory.reaffirm(rule)
    assert not memory.records(stale=True).records and not opened("../other.db", project=".").records(stale=True).records
    Path("src/queue.py").unlink()
    assert stale(memory, rule) == {(anchor, "code_gone")}


def test_recall_by_path_follows_renames(governed):
    memory, _, rule = governed
    mention = add(memory, "finding", "Most of the time goes in src/queue.py")
    add(memory, "finding", "The queue is fine")

    def found(path, *query):
        return [hit.id for hit in memory.recall(*query, path=path).hits]

    assert found("src/queue.py") == found(str(Path("src/queue.py").absolute())) == [rule, mention]
    assert found("src/queue.py", "where does the time go?") == [mention, rule]
    assert found("src") == found("send") == [rule] and found("src/other.py") == []
    git(".", "mv", "src/queue.py", "src/outbox.py")
    commit(".")
    assert found("src/outbox.py") == [rule] and not stale(memory, rule)
    for text in ("../secret.py", "/etc/passwd", "src/missing.py", "src/outbox.py#missing"):
        with refused("invalid_argument"):
            add(memory, "citation", text, data={"role": "code"})
    shallow = add(memory, "citation", "src/outbox.py@0123456789ab", data={"role": "code"})
    assert "could not be compared" in memory.get(add(memory, "finding", "Old", cites=[shallow])).degraded[0]


def test_code_that_is_not_committed_yet_is_its_own_baseline(governed):
    memory, *_ = governed
    body = "".join(f"    step_{number}()\n" for number in range(9))
    source = f'@overload\ndef send(m: int): ...\ndef send(m):\n    run("""\nSELECT 1\n""")\n{body}'
    Path("new.py").write_text(source)
    anchor = add(memory, "citation", "new.py#send", data={"role": "code"})
    rule = add(memory, "constraint", "Keep the order", cites=[anchor])
    commit(".")
    assert (stale(memory, rule), memory.get(rule).degraded) == (set(), [])
    Path("new.py").write_text(source.replace("step", "stage"))
    assert stale(memory, rule) == {(anchor, "code_rewritten")}
