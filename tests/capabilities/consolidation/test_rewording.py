"""A model reads turns after the classifier, and its statements take the place of the classifier's."""

import json

import pytest

from benchmarks.lasting import as_person
from remanent.model.cards import card
from tests.capabilities.consolidation.support import answer, claim, derived, task_of, tell
from tests.helpers import ROOT, note, only_sqlite, said, stale, texts

LEEDS, DIET = "I live in Leeds.", "I'm allergic to peanuts."
REWORDED = "The user's home is in Leeds."


def test_a_rewording_replaces_the_pick_without_correcting_anything_and_a_later_change_reaches_all(memory):
    turn = tell(memory, f"{LEEDS} {DIET}")
    assert "reword" in memory.consolidate().a_model_would[0]
    pick, _ = derived(memory)
    resting = note(memory, "Send parcels to Yorkshire", derives_from=[pick.id])
    memory.revise(pick.id, pinned=True)
    memory.reaffirm(resting)
    assert answer(memory, "facts", claim(REWORDED, (turn, LEEDS))).stages["facts"]["reworded"] == 1
    assert {(one.text, one.pinned) for one in memory.records(kinds=["fact", "preference"]).records} == {
        (REWORDED, True),
        (DIET, False),
    }
    assert not stale(memory, resting) and not memory.get(turn).record.corrections

    later = tell(memory, "Finally unpacked in the new flat in Otley", 2)
    (old,) = [record["id"] for record in task_of(memory, "facts").context if record["text"] == REWORDED]
    answer(memory, "facts", claim("The user lives in Otley.", (later, "new flat in Otley"), replaces=[old]))
    assert memory.get(old).record.standing == "superseded" and stale(memory, resting) and memory.verify().ok
    assert f"drawn from “{LEEDS}”, was superseded" in card(memory.get(turn).record)


@only_sqlite
@pytest.mark.parametrize("act", ["forget", "revise", "erase"])
def test_what_the_user_did_to_a_pick_holds_against_a_rewording(memory, act):
    turn = tell(memory, f"{LEEDS} {DIET}")
    memory.consolidate()
    getattr(memory, act)(derived(memory)[0].id, *["I live in York."] * (act == "revise"))
    if act == "erase":
        assert getattr(memory.consolidate_next().task, "stage", None) != "facts"
        return
    answer(memory, "facts", claim(REWORDED, (turn, LEEDS)), claim("The user cannot eat peanuts.", (turn, DIET)))
    assert texts(memory.records(kinds=["fact", "preference"], origins=["derived"])) == ["The user cannot eat peanuts."]


@only_sqlite
def test_a_model_drops_a_pick_replaces_within_a_task_closes_work_and_accepts_a_confirmed_order(memory):
    turns = [
        said("Deploy with Heroku for now."),
        said("We still need to write the audit log."),
        said(LEEDS),
        said("get us onto Fly please"),
        said("Checking the configuration first.", "assistant"),
        said("The app now deploys to Fly, and auditing has shipped.", "assistant"),
    ]
    heroku, todo, home, order, _, report = memory.capture(turns, session="s").ids
    memory.consolidate()
    task = task_of(memory, "facts")
    assert {todo, home} <= {record["id"] for record in task.inputs if record.get("guess")}
    claims = [
        claim("The app deploys to Heroku.", (heroku, "Deploy with Heroku"), kind="decision"),
        claim(
            "The app deploys to Fly.",
            (order, "onto Fly"),
            (report, "deploys to Fly"),
            kind="decision",
            replaces=[heroku],
        ),
        claim("Auditing is done.", (report, "auditing has shipped"), kind="done", replaces=[todo]),
    ]
    assert memory.consolidate_submit(task.id, {"claims": claims, "drops": [home]}).status == "ok"
    assert [(one.kind, one.state) for one in derived(memory)] == [("todo", "done"), ("decision", "accepted")]
    assert derived(memory)[1].text == "The app deploys to Fly."


@only_sqlite
def test_tasks_are_at_most_two_and_a_half_times_the_conversation(memory):
    messages = as_person(json.loads((ROOT / "tests/histories/project.json").read_text()))["messages"]
    memory.capture([{name: message[name] for name in ("role", "text", "at")} for message in messages])
    memory.consolidate()
    size = 0
    while task := memory.consolidate_next().task:
        size += len(task.model_dump_json())
        memory.consolidate_submit(task.id, {"claims": []})
    assert 1 < size / sum(len(message["text"]) for message in messages) <= 2.5


@only_sqlite
@pytest.mark.parametrize("act", ["forget", "pin"])
def test_a_claim_that_quotes_the_whole_turn_concerns_only_its_own_pick(memory, act):
    turn = tell(memory, both := f"{LEEDS} {DIET}")
    memory.consolidate()
    leeds = derived(memory)[0].id
    memory.forget(leeds) if act == "forget" else memory.revise(leeds, pinned=True)
    task = task_of(memory, "facts")
    memory.consolidate_submit(
        task.id, {"claims": [claim("The user is allergic to peanuts.", (turn, both))], "drops": [turn]}
    )
    live = {(one.text, one.pinned) for one in memory.records(kinds=["fact", "preference"]).records}
    assert live == {("The user is allergic to peanuts.", False), *[(LEEDS, True)] * (act == "pin")}


@only_sqlite
@pytest.mark.parametrize("has_claims", [False, True])
def test_a_drop_does_not_lose_a_fact_whose_claim_was_refused_or_that_an_empty_answer_names(memory, has_claims):
    home, rent = tell(memory, LEEDS), tell(memory, "My rent is 900 pounds.", 2)
    memory.consolidate()
    claims = [claim(REWORDED, (home, LEEDS)), claim("The rent is 950.", (rent, "My rent"))] * has_claims
    memory.consolidate_submit(task_of(memory, "facts").id, {"claims": claims, "drops": [home, rent]})
    assert len(derived(memory)) == 2


@only_sqlite
@pytest.mark.parametrize("when", ["during the task", "by the old id"])
def test_an_erased_statement_is_gone_in_both_wordings(memory, when):
    turn = tell(memory, LEEDS)
    memory.consolidate()
    (pick,), task = derived(memory), task_of(memory, "facts")
    if when == "during the task":
        memory.erase(pick.id)
    memory.consolidate_submit(task.id, {"claims": [claim(REWORDED, (turn, LEEDS))]})
    if when == "by the old id":
        memory.erase(pick.id)
    assert derived(memory, history=True) == [] and memory.verify().ok


@only_sqlite
def test_a_weak_models_answer_leaves_memory_no_worse(memory):
    chatter = [
        "Morning! First time trying this thing.",
        "What is the capital of Peru?",
        "Write me a limerick about rain.",
    ]
    chatter += ["Can you make it a bit shorter?", "Thanks, that one made me laugh.", "How long should eggs boil?"]
    *idle, home = memory.capture([said(text) for text in (*chatter, LEEDS)]).ids
    memory.consolidate()
    claims = [*(claim(text, (id, text)) for id, text in zip(idle, chatter, strict=True)), claim("fact", (home, LEEDS))]
    assert memory.consolidate_submit(task_of(memory, "facts").id, {"claims": claims, "drops": [home]}).errors
    assert [one.text for one in derived(memory)] == [LEEDS]
