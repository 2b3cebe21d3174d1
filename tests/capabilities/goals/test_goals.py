from tests.helpers import note, refused


def test_goals_form_a_tree_in_which_abandoning_is_no_success(memory):
    root = note(memory, "Launch", kind="goal", ref="launch")
    built, tested, marketed = (
        note(memory, text, kind="goal", data={"parent": "launch"}) for text in ("Build", "Test", "Market")
    )
    coded = note(memory, "Code", kind="goal", data={"parent": built})
    with refused("conflict", "beneath itself"):
        memory.revise(root, data={"parent": coded})
    memory.revise(root, "Launch in May")
    memory.transition(marketed, "abandoned")
    for id in (coded, tested):
        memory.transition(id, "completed")
    top, *below = memory.goals().goals
    assert (top.record.state, top.children, top.progress) == ("active", {"completed": 2, "abandoned": 1}, 2 / 3)
    assert [(goal.level, goal.record.state) for goal in below] == [
        (1, "completed"),
        (2, "completed"),
        (1, "completed"),
        (1, "abandoned"),
    ]
    with refused("invalid_argument", "active goal"):
        memory.remember("Late", kind="goal", data={"parent": built})
