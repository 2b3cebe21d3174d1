from tests.helpers import note, refused


def reached(walked):
    return [hop.record.text for hop in walked.hops]


def test_a_walk_holds_for_its_time_and_ends_on_a_cycle(memory):
    ids = {name: note(memory, name, at="2020-01-01") for name in "abcd"}
    for source, target, at in (("a", "b", "2021"), ("b", "c", "2022"), ("c", "a", "2023"), ("a", "d", "2024")):
        memory.link(ids[source], "causes", ids[target], at=f"{at}-01-01")
    memory.unlink(ids["a"], "causes", ids["b"], at="2024-06-01")
    for as_of, expected in (("2020-06-01", ""), ("2021-06-01", "b"), ("2024-02-01", "bdca"), (None, "d")):
        assert reached(memory.graph(ids["a"], direction="out", depth=10, as_of=as_of)) == list(expected)
    assert reached(memory.graph(ids["a"], direction="in", depth=1)) == ["c"]
    timeline = memory.graph(ids["a"], timeline=True)
    assert reached(timeline) == list("bcd") and timeline.hops[0].link.valid_until.month == 6
    memory.forget(ids["c"])
    assert reached(memory.graph(ids["b"])) == [] and reached(memory.graph(ids["b"], history=True)) == list("cad")


def test_paths_come_shortest_first_and_never_pass_what_is_hidden(memory, agent):
    a, b, c, d = (note(memory, name) for name in "abcd")
    hidden = note(memory, "hidden", private=True)
    for source, target in ((a, b), (b, c), (c, d), (a, hidden), (d, hidden)):
        memory.link(source, "related_to", target)
    assert memory.graph(a, to=d).paths == [[a, hidden, d], [a, b, c, d]]
    assert agent.graph(a, to=d).paths == memory.graph(a, to=d, direction="out").paths == [[a, b, c, d]]
    assert agent.graph(a, to=d, depth=2).paths == [] and reached(agent.graph(a, depth=2)) == ["b", "c"]


def test_only_its_author_or_an_admin_ends_a_link(memory, agent, opened, db):
    a, b = note(memory, "a"), note(memory, "b")
    for ender in (agent, memory):
        agent.link(a, "related_to", b)
        with refused("forbidden", "helper"):
            opened(db, actor="other").unlink(a, "related_to", b)
        assert ender.unlink(a, "related_to", b).changed
