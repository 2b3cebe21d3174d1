"""A guard on an operation hears the same change from an import, a folder or a peer."""

import pytest

from remanent import Guard, RemanentError
from tests.helpers import everything_stored, note, only_sqlite, said, texts
from tests.projects import add, file_of

CHANGES = {
    "remember": lambda m, finding, decision: add(m, "finding", "Walrus food costs €9"),
    "revise": lambda m, finding, decision: m.revise(finding, "It costs €9"),
    "link": lambda m, finding, decision: m.link(decision, "derives_from", finding),
    "transition": lambda m, finding, decision: m.transition(decision, "accepted"),
    "forget": lambda m, finding, decision: m.forget(finding, reason="wrong"),
    "capture": lambda m, finding, decision: m.capture([said("It costs €9")]),
}


def against(operation):
    def judge(event):
        arguments = event["arguments"]
        words = {"remember": lambda: arguments["text"], "capture": lambda: arguments["messages"][0]["text"]}
        return {"action": "deny", "reason": "Not here"} if "€" in words.get(operation, lambda: "€")() else None

    return Guard(f"pre_{operation}", judge)


def state_of(memory):
    return sorted((r.text, r.standing, r.state or "", len(r.sources)) for r in memory.records(history=True).records)


@only_sqlite
@pytest.mark.parametrize(
    ("way", "operation"),
    [(w, o) for w in ("import", "folder", "peer") for o in CHANGES if (w, o) != ("folder", "capture")],
)
def test_a_guard_holds_on_every_way_in(db, opened, way, operation):
    there, here = opened("there.db", home="there"), opened(db, guards=[against(operation)])
    if way == "folder":
        there.bind("folder"), here.bind("folder")
    for one, other, name in ((there, here, "here"), (here, there, "there")):
        one.peer_add(name, keys=other.peers().public_key, space="personal")

    def carry():
        """Returns whatever was said against it."""
        if way == "folder":
            return str(here.records().degraded)
        if way == "peer":
            there.sync("here", send="out.bundle", overwrite=True), here.sync("there", receive="out.bundle")
            return str(here.dead_letters().letters)
        there.export("out.jsonl", overwrite=True)
        try:
            return str(here.import_("out.jsonl").degraded)
        except RemanentError as error:
            return error.message

    note(there, "Billing", kind="effort", data={"slug": "billing"})
    finding, decision = add(there, "finding", "The queue is slow"), add(there, "decision", "Batch the writes")
    assert carry() == "[]" and len(before := state_of(here)) == 3
    CHANGES[operation](there, finding, decision)
    assert "Not here" in carry() and state_of(here) == before


@only_sqlite
def test_a_guard_that_would_change_the_words_keeps_them_out_and_one_that_asks_holds_the_import(db, opened, tmp_path):
    (notes := tmp_path / "notes.md").write_text("Walrus food costs €9")

    def guarded(**answer):
        return opened(db, actor="helper", guards=[Guard("pre_remember", lambda event: answer)])

    with pytest.raises(RemanentError, match="as they are"):
        guarded(action="modify", arguments={"text": "Walrus food has a price"}).import_(notes)
    assert guarded(action="ask", prompt="A price?").import_(notes).pending
    assert texts(opened(db).records()) == []
    assert guarded(action="modify", arguments={"tags": ["seen"]}).import_(notes).added == 1


@only_sqlite
def test_deleting_a_file_is_heard_as_forgetting(db, opened):
    memory = opened(db, guards=[against("forget")])
    memory.bind("folder")
    note(memory, "Billing", kind="effort", data={"slug": "billing"})
    file_of(memory, add(memory, "constraint", "Never round prices")).unlink()
    listed = memory.records(kinds=["constraint"])
    assert texts(listed) == ["Never round prices"] and "Not here" in listed.degraded[0]


@only_sqlite
def test_a_guards_reason_for_refusing_a_peers_record_goes_when_the_peer_erases_it(db, opened):
    quoting = Guard("pre_remember", lambda event: {"action": "deny", "reason": event["arguments"]["text"]})
    there, here = opened("there.db", home="there"), opened(db, guards=[quoting])
    for one, other, name in ((there, here, "here"), (here, there, "there")):
        one.peer_add(name, keys=other.peers().public_key, space="personal")
    id = note(there, "Zorblat has pancreatitis")
    for is_erased in (False, True):
        there.erase(id, dry_run=not is_erased)
        there.sync("here", send="out.bundle", overwrite=True), here.sync("there", receive="out.bundle")
        assert ("Zorblat" in everything_stored(db)) != is_erased
