"""A child process under mixed load, and the ledger of what it was told had been written."""

import json
import os
import random
import signal
import time
import traceback
import zlib
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from remanent import Memory, RemanentError

TURNS = 4
SPACES = ["acme", "acme/api", "beta"]


class WordEmbedder:
    """Costs nothing, and still puts texts with the same words close together."""

    name, revision = "words", "1"

    def embed(self, texts):
        def vector(word):
            return np.random.default_rng(zlib.crc32(word.encode())).normal(size=64)

        return [sum(map(vector, text.split() or [""])) for text in texts]


@dataclass
class Store:
    """A store, and its ledger."""

    address: str
    home: str
    texts: dict = field(default_factory=dict)
    standings: dict = field(default_factory=dict)
    """Those that each record may have: two, if a change to it was under way when its writer died."""
    writes: int = 0

    def open(self, **options):
        defaults = {"home": self.home, "model": WordEmbedder(), "space": SPACES, "background": False}
        return Memory(self.address, **defaults | options)

    def enter(self, report):
        self.writes += "acknowledged" in report
        self.texts |= report.get("acknowledged", {})
        self.standings |= {id: {"live"} for id in report.get("acknowledged", ())}
        for id, standing in report.get("may_become", {}).items():
            self.standings[id].add(standing)
        self.standings |= {id: {standing} for id, standing in report.get("became", {}).items()}

    def live(self):
        return [id for id, standings in self.standings.items() if standings == {"live"}]

    def check(self):
        """Nothing acknowledged is lost, no capture is stored in part, and the journal verifies."""
        with self.open() as memory:
            found, cursor = {}, None
            while (page := memory.records(history=True, limit=1000, cursor=cursor)).records:
                found |= {record.id: record for record in page.records}
                if not (cursor := page.next_cursor):
                    break
            for id, text in self.texts.items():
                assert id in found, f"{id} was acknowledged, and is lost"
                assert found[id].text == text and found[id].standing in self.standings[id], f"wrong: {found[id]}"
            sizes = Counter(r.session for r in found.values() if r.session and r.title != "revised")
            assert set(sizes.values()) <= {TURNS}, "a capture was stored in part"
            checked = memory.verify()
            assert checked.ok, checked.problems

    def check_recall(self, memory):
        """Every passage gets a vector, and a spread of the records are each found by their own words."""
        indexed = memory.index()
        assert (indexed.backlog, indexed.degraded) == (0, []), indexed
        live = self.live()
        assert live
        for id in live[:: len(live) // 10 + 1]:
            for mode in ("keyword", "hybrid"):
                recalled = memory.recall(self.texts[id], mode=mode)
                assert (recalled.mode, recalled.degraded) == (mode, []), recalled.degraded
                assert id in [hit.id for hit in recalled.hits], f"{mode} recall misses {id}"
        assert sum(memory.stats().models.values()) >= len(self.texts), "some records have no vector"


def work(store, seed, report):
    """Goes on until it is killed, or fails. `report` hears of a change before it is made, and after."""
    pick, live = random.Random(seed), store.live()

    def text():
        return " ".join(f"w{pick.getrandbits(32):x}" for _ in range(pick.choice([4, 4, 4, 30])))

    def noted(result, texts, **more):
        report({"acknowledged": texts, "degraded": result.degraded, **more})
        live.extend(texts)

    with store.open(background=True) as memory:
        for step in count():
            choice = (
                pick.choice(["remember", "remember", "capture", "revise", "forget", "recall"]) if live else "remember"
            )
            space, said = pick.choice(SPACES), text()
            if choice == "remember":
                done = memory.remember(said, space=space, derives_from=pick.sample(live, min(len(live), step % 2)))
                noted(done, {done.record.id: said})
            elif choice == "capture":
                turns = [text() for _ in range(TURNS)]
                done = memory.capture([{"role": "user", "text": turn} for turn in turns], space=space, session=said)
                noted(done, dict(zip(done.ids, turns, strict=True)))
            elif choice == "recall":
                report({"degraded": memory.recall(said).degraded})
            elif choice == "revise":
                report({"may_become": (change := {(id := live.pop(pick.randrange(len(live)))): "superseded"})})
                done = memory.revise(id, said, title="revised")
                noted(done, {done.record.id: said}, became=change)
            else:
                report({"may_become": (change := {(id := live.pop(pick.randrange(len(live)))): "retracted"})})
                noted(memory.forget(id), {}, became=change)


def run_child(store, seed, *, writes, linger=0.0, prepare=lambda: None):
    """Fork a worker, and kill it `linger` seconds after so many writes, unless an error ends it first.

    Returns that error, if there was one, and all that its results said in `degraded`.
    """
    source, sink = os.pipe()
    if (child := os.fork()) == 0:
        os.close(source)  # so that it dies of a broken pipe if the parent does
        _be_child(store, seed, sink, prepare)
    os.close(sink)
    goal, error, degraded = store.writes + writes, None, set()

    def take(line):
        nonlocal error
        store.enter(report := json.loads(line))
        assert "crash" not in report, f"not a Remanent error:\n{report['crash']}"
        degraded.update(report.get("degraded", ()))
        error = report.get("error", error)

    with os.fdopen(source) as reports:
        try:
            while store.writes < goal and (line := reports.readline()):
                take(line)
            time.sleep(linger)
        finally:
            os.kill(child, signal.SIGKILL)
            status = os.waitpid(child, 0)[1]
        for line in reports:
            take(line)
    assert error or (store.writes >= goal and os.WTERMSIG(status) == signal.SIGKILL), f"it died with status {status}"
    return error, degraded


def _be_child(store, seed, sink, prepare):
    def report(message):
        os.write(sink, json.dumps(message).encode() + b"\n")  # under PIPE_BUF, so a kill cannot tear it

    try:
        signal.alarm(300)  # a child that hangs ends by itself
        prepare()
        work(store, seed, report)
    except RemanentError as error:
        report(error.to_json())
    except BaseException:  # noqa: BLE001 - the parent fails with it
        report({"crash": traceback.format_exc()[-3000:]})
    finally:
        os._exit(1)
