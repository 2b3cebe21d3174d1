from tests.helpers import note, said, texts


def test_get_gives_the_turns_around_one(memory):
    ids = memory.capture([said(f"turn {i}") for i in range(7)], session="s").ids
    memory.capture([said("another conversation")], session="t")
    memory.forget(ids[2])
    assert [turn.text for turn in memory.get(ids[3], around=2).around] == ["turn 0", "turn 1", "turn 4", "turn 5"]


def test_get_pages_through_a_long_text(memory):
    text = "Ein längerer Satz. " * 200
    id, offset, pages = note(memory, text), 0, []
    while offset is not None:
        page = memory.get(id, offset=offset, budget=200)
        pages.append(page.record.text)
        offset = page.next_offset
    assert "".join(pages) == text and len(pages) > 4


def test_records_pages_without_gaps_or_repeats(memory):
    memory.capture([said(f"turn {i}", at="2025-01-01") for i in range(25)])
    for order in ("newest", "oldest"):
        seen, cursor = [], None
        for _ in range(3):
            page = memory.records(limit=10, cursor=cursor, order=order)
            seen, cursor = seen + texts(page), page.next_cursor
        assert cursor is None
        assert seen == [f"turn {i}" for i in range(25)][:: 1 if order == "oldest" else -1]


def test_records_lists_other_standings_only_when_asked(memory):
    memory.revise(note(memory, "old"), "new")
    memory.forget(note(memory, "forgotten"))
    assert texts(memory.records()) == ["new"]
    assert texts(memory.records(retracted="only")) == ["forgotten"]
    assert texts(memory.records(retracted="include")) == ["forgotten", "new"]
    assert texts(memory.records(history=True)) == ["forgotten", "new", "old"]
    assert texts(memory.records(history=True, retracted="exclude")) == ["new", "old"]


def test_spaces_and_stats_count_what_is_there(memory):
    memory.revise(note(memory, "old", space="acme/api", kind="fact"), "new")
    memory.capture([said("hello")], space="beta")
    assert [(s.space, s.records, s.live) for s in memory.spaces().spaces] == [("acme/api", 2, 1), ("beta", 1, 1)]
    stats = memory.stats()
    assert (stats.records, stats.links, stats.events, stats.backlog) == (3, 1, 3, 3)
    assert (stats.kinds, stats.standings) == ({"fact": 2, "turn": 1}, {"live": 2, "superseded": 1})
    assert stats.size > 0 and memory.stats(space="beta").records == 1
    assert (memory.index().indexed, memory.stats().backlog) == (3, 0)
