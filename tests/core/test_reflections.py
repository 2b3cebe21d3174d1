from tests.helpers import note, refused, said


def test_depth_is_capped_journalled_and_cannot_be_laundered(memory):
    (turn,) = memory.capture([said("The walrus barked")]).ids
    memory.policy_set(max_depth=2)
    first = memory.reflect("One", derives_from=[turn]).record.id
    second = memory.reflect("Two", derives_from=[turn, first]).record.id
    assert next(n for n in memory.why(second).sources if n.id == first).sources[0].record.text == "The walrus barked"
    with refused("invalid_argument", "depth"):
        memory.reflect("Shallow", derives_from=[turn], depth=1)
    with refused("invalid_argument", "reflect"):
        memory.remember("Shallow", kind="reflection")
    with refused("evidence_required"):
        memory.reflect("Baseless", derives_from=[])
    memory.link(linked := note(memory, "Linked afterwards"), "derives_from", second)
    cut_loose = memory.revise(note(memory, "Copied", derives_from=[second]), derives_from=[]).record.id
    shallow = memory.reflect("Shallow", derives_from=[turn]).record.id
    events = memory.stats().events
    for attempt in (
        *(lambda id=id: memory.reflect("Three", derives_from=[id]) for id in (second, linked, cut_loose)),
        lambda: memory.link(shallow, "derives_from", second),
        lambda: memory.revise(shallow, derives_from=[second]),
    ):
        with refused("depth_exceeded"):
            attempt()
    assert memory.stats().events == events + 5 and memory.verify().ok
