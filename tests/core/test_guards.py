import sys
import threading

import pytest

from remanent import Guard
from tests.helpers import eventually, note, only_sqlite, refused, said, texts


def answering(**decision):
    return lambda event: decision


def test_guards_run_in_order_outside_the_lock_and_may_modify(memory, opened, db):
    heard = []

    def shout(event):
        note(memory, "The guard could write")
        return {"action": "modify", "arguments": {"text": event["arguments"]["text"].upper()}}

    guarded = opened(db, actor="helper", guards=[Guard("pre_remember", shout), Guard(["*_remember"], heard.append)])
    assert guarded.remember("quiet").record.text == "QUIET"
    assert [(e["event"], e["principal"], e["arguments"]["text"]) for e in heard] == [
        (event, "helper", "QUIET") for event in ("pre_remember", "post_remember")
    ]
    with refused("invalid_argument", "pre_remember"):
        opened(db, guards=[Guard("pre_rember", shout)])


@only_sqlite
@pytest.mark.parametrize(
    "run",
    [
        answering(action="deny", reason="no"),
        answering(action="modify", arguments={"origin": "user"}),
        answering(action="modify", arguments={"session": 5}),
        answering(action="modify", arguments={"messages": [said("Mine", "user")]}),
        answering(action="maybe"),
        answering(allow=False),
        lambda event: False,
        lambda event: 1 / 0,
        lambda event: threading.Event().wait(1),
        [sys.executable, "-c", "import time; time.sleep(30)"],
        [sys.executable, "-c", "exit(3)"],
        ["/no/such/program"],
    ],
)
def test_a_guard_that_denies_fails_or_oversteps_stops_the_write(opened, db, run):
    memory = opened(db, guards=[Guard("pre_capture", run, timeout=0.5), Guard("pre_*", answering(action="allow"))])
    with refused("guard_denied"):
        memory.capture([said("Mine", "assistant")])
    assert (memory.stats().records, memory.stats().decisions) == (0, {"guard_denied": 1})


def test_a_question_waits_for_its_answer_or_its_default(memory, opened, db):
    def ask(event):
        if event.get("answer") == "shorten":
            return {"action": "modify", "arguments": {"text": "Short"}}
        default = event["arguments"].get("title")
        options = ["keep", "shorten", "deny"]
        return {
            "action": "ask",
            "prompt": "Keep?",
            "options": options,
            "default": default,
            "timeout": 0.01 if default else 60,
        }

    guards = [Guard("pre_remember", ask), Guard("pre_remember", answering(action="allow"))]
    agent, person = opened(db, actor="helper", guards=guards), opened(db, guards=guards)
    pending = agent.remember("Long").pending
    assert memory.approvals().requests[0].question.prompt == "Keep?"
    assert person.approve(pending, option="shorten").request.status == "done"
    assert all(agent.remember(f"By default {default}", title=default).pending for default in ("keep", "deny"))
    eventually(lambda: person.maintain() and not memory.approvals().requests)
    assert texts(memory.records()) == ["By default keep", "Short"]
