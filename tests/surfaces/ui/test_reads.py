"""The short cuts that keep the page's lists quick give what the long way would."""

from tests.helpers import note, said, texts


def test_the_stale_list_misses_no_way_of_being_stale(memory):
    names = ("revised", "forgotten", "erased", "rejected", "sound")
    sources = {name: note(memory, name, space="library", kind="decision") for name in names}
    for source in sources.values():
        for space in ("library", "shop/api"):
            middle = note(memory, f"on {source}", space=space, derives_from=[source])
            note(memory, f"above {middle}", space="shop/api", derives_from=[middle])
    effort = note(memory, "An effort", space="shop/api", kind="effort")
    proposal = note(memory, "A proposal", space="shop/api", kind="decision", effort=effort)
    memory.compact(effort, "A summary", derives_from=[proposal])
    memory.transition(proposal, "accepted")
    memory.revise(sources["revised"], text="revised again")
    memory.forget(sources["forgotten"])
    memory.erase(sources["erased"])
    memory.transition(sources["rejected"], "rejected")
    for space, count in (("/", 17), ("shop", 13), ("shop/api", 13), ("library", 4)):
        expected = [record.id for record in memory.records(space=space).records if record.stale]
        assert [record.id for record in memory.records(space=space, stale=True).records] == expected
        assert len(expected) == count


def test_all_spaces_are_listed_in_one_order(memory):
    assert texts(memory.records(space="/")) == []
    for day in range(1, 8):
        note(memory, f"day {day}", space=f"space{day % 3}", at=f"2026-01-0{day}")
    first = memory.records(space="/", limit=4)
    listed = texts(first) + texts(memory.records(space="/", cursor=first.next_cursor))
    assert listed == [f"day {day}" for day in range(7, 0, -1)] and first.total == 7


def test_get_says_where_a_turn_stands_among_those_of_the_same_time(memory):
    ids = memory.capture([said(f"turn {i}", at="2026-01-01") for i in range(5)], session="s").ids
    assert [memory.get(id, around=2).before for id in ids] == [0, 1, 2, 2, 2]
