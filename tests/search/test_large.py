"""Stores with more matches than a search reads, so that its short cuts are taken."""

import zlib

import numpy as np
import pytest

from remanent import Memory

NEEDLE = "The harbour crane was repainted."


class Words:
    """The sum of a random vector for each word, all far from the origin, as some models' vectors are."""

    name, revision = "words", "1"

    def embed(self, texts):
        return [40 + sum(map(self.of, text.lower().strip(".?").split())) * 8 for text in texts]

    def of(self, word):
        return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(100)


@pytest.fixture
def large(db):
    with Memory(db, model=Words(), background=False) as memory:
        memory.remember("Harbour crane: mind it.")
        memory.capture([{"role": "user", "text": NEEDLE, "data": {"wanted": True}}], session="first")
        memory.capture([{"role": "user", "text": "A harbour pilot waved.", "data": {"wanted": True}}], session="next")
        filler = [{"role": "user", "text": f"Harbour crane {n} lifted box b{n}."} for n in range(1700)]
        memory.capture(filler, session="filler")
        memory.index()
        yield memory


def test_old_rare_and_narrowly_filtered_records_are_found_among_many_matches(large):
    assert large.recall("was the harbour crane repainted").hits[0].text == NEEDLE
    for mode in ("hybrid", "keyword"):
        found = large.recall("harbour crane", where={"wanted": True}, mode=mode).hits
        assert found[0].text == NEEDLE
        assert {hit.session for hit in found} <= {"first", "next"}
    assert len(large.recall("harbour crane", limit=100).hits) == 100

    assert large.recall("harbour crane", mode="keyword").hits[0].kind == "note"

    note = large.remember("The harbour crane needs a new cable.").record
    assert large.recall("harbour crane cable").hits[0].id == note.id
    assert [hit.kind for hit in large.recall("harbour crane", kinds=["note"]).hits] == ["note", "note"]
    large.erase(note.id)
    assert note.id not in [hit.id for hit in large.recall("harbour crane cable").hits]


def test_long_records_do_not_use_up_the_search_by_meaning(db):
    class Graded:
        name, revision = "graded", "1"

        def embed(self, texts):
            return [Words().of("sea") * (9 if "ocean" in t else 2 if "boat" in t else 0) + Words().of(t) for t in texts]

    with Memory(db, model=Graded(), background=False) as memory:
        for n in range(5):
            memory.remember(f"Volume {n} on the oceanfront. " * 2500)
        boats = {memory.remember(f"boat {n}").record.id for n in range(4)}
        memory.index()
        assert boats <= {hit.id for hit in memory.recall("ocean").hits}
