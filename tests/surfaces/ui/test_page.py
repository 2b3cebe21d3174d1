"""The page in a real browser. Starting the server takes seconds, so each test walks through several things."""

import json
import re

import pytest

from remanent import Guard
from remanent.search.ranking.ranker import NO_CONTEXT
from tests.helpers import ROOT, note, said, sql, stale
from tests.surfaces.ui.project import furnish

DECISION = "Retry failed invoices from a Redis sorted set, three times at most"
RUNBOOK = "Drain the sorted set before a deploy"
HOSTILE = (
    "<img src=x onerror=alert(1)><script>alert(2)</script></textarea>\"'><a href=//elsewhere.invalid>walrus</a>"
    f"\u202eevil\u2066\x1b[2J {'W' * 90}"
)


@pytest.fixture
def db(home):
    return str(home / "memory.db")


@pytest.fixture
def made(memory, agent):
    return furnish(memory, agent)


def test_a_link_signs_in_one_tab_once(ui, visit):
    server = ui()
    tab = visit(server.link)
    assert "Nothing is remembered here yet" in tab.drawn() and "code" not in tab.page.url
    assert tab.page.context.cookies() == [] and tab.page.evaluate("localStorage.length") == 0
    tab.page.reload()
    assert "Nothing is remembered here yet" in tab.drawn()
    for address, shown in {
        "efforts": "No efforts yet",
        "review": "No operation waits",
        "journal": "No events",
        "record/missing": "not_found",
        "record/%": "not_found",
        "constructor": "There is no such view",
    }.items():
        assert shown in tab.go(address)

    second = visit(server.link)
    assert "This link has been used" in second.drawn() and "Press Enter" in second.drawn()
    assert "not signed in" in second.go("review")
    second.page.goto(server.new_link())
    assert "Nothing is remembered here yet" in second.drawn()


def test_every_view_shows_its_part(memory, made, db, ui, visit):
    memory.capture([said(f"Filler number {number}") for number in range(35)], space="chat/general")
    memory.index()
    tab = visit(ui().link)
    assert len(tab.texts(".rows > li")) == 30
    assert DECISION in tab.click("Show more")

    tab.page.fill("#query", "what is the job queue")
    tab.press("Enter")
    assert tab.texts(".words")[0] == "Our job queue runs on Postgres."
    tab.page.locator("summary").first.click()
    assert "Has the words you typed" in tab.drawn() and tab.page.locator(".bar").first.is_visible()
    fitted = json.loads((ROOT / "src/remanent/search/ranking/weights.json").read_text())
    weighed = {name.rpartition(":")[2] for name in fitted["hybrid"]["turn"]}
    labels = tab.page.evaluate(
        """async (explain) => [...(await import("/explain.js")).explanation({ explain, score: 0 })
             .querySelectorAll("th")].map((cell) => cell.textContent)""",
        dict.fromkeys([*weighed, NO_CONTEXT], 1),
    )
    assert [label for label in labels if label.islower()] == [], "give this feature plain words in explain.js"

    tab.page.get_by_label("Kind").select_option("fact")
    tab.page.get_by_label("Include history").check()
    assert "superseded" in tab.drawn() and set(tab.texts(".kind")) == {"fact"}
    tab.page.go_back()
    assert "superseded" not in tab.drawn() and tab.page.input_value("[name=kind]") == "fact"
    for filters, found in {
        "tags=retries": DECISION,
        "origin=tool": "Replay of March",
        "since=2026-04-10&until=2026-04-20": "runs on Postgres",
    }.items():
        assert found in tab.go(f"search?{filters}") and len(tab.texts(".words")) == 1
    assert "is later than" in tab.go("search?since=2026-05-01&until=2026-04-01") and "Swap them." in tab.drawn()
    tab.go("search")
    tab.page.get_by_label("Space").select_option(label="chat")
    assert "35 records" in tab.drawn() and "No efforts yet" in tab.click("Efforts", role="link")

    shown = tab.go(f"record/{made.decision}")
    assert (
        "Replaced by: Our job queue runs on Postgres" in shown
        and "agreed at design review" in shown
        and RUNBOOK in shown
    )
    assert tab.texts(".node.dead a") == ["Our job queue runs on Redis."]
    assert tab.texts("mark") == ["Our job queue runs on Redis.", "41 of 12,000 invoices failed once"]
    assert tab.page.locator(".tree path:not(.tip)").count() == 4
    tab.page.locator("mark").first.click()
    assert "Believed instead" in tab.drawn()
    assert [text[:7] for text in tab.texts(".compact .words")] == ["What sh", "Nothing", "Then I "]
    tab.go(f"record/{made.redis}")
    assert tab.texts(".compact .words") == ["Our job queue runs on Postgres.", "Our job queue runs on Redis."]

    tab.go("efforts")
    assert "Resting on dead records" in tab.click("Move billing to a queue", role="link")
    assert DECISION in tab.texts(".timeline .words") and made.decision in tab.texts(".brief a")

    tab.go("journal")
    assert "Verified" in tab.click("Verify")
    sql(db, f"UPDATE records SET text = 'Deploy at will' WHERE id = '{made.runbook}'")
    assert "Not verified" in tab.click("Verify") and made.runbook in tab.texts(".box.bad a")
    for number in range(15):
        note(memory, f"One more event, number {number}")
    tab.go("journal")
    tab.click("Show more")
    assert len(tab.texts(".events > li")) == len(memory.audit(limit=100).events) > 25
    tab.go(f"journal?id={made.decision}")
    assert tab.texts(".events strong")[-1] == "remember" and "transition" in tab.texts(".events strong")


def test_records_are_corrected_and_the_queue_is_settled(memory, agent, made, opened, ui, visit):
    def dispute(thing):
        about = {"entity": thing, "property": "colour"}
        sides = [note(memory, f"The {thing} is {v}", kind="fact", data=about | {"value": v}) for v in ("red", "blue")]
        memory.compare(*sides)
        return sides

    def standings(*ids):
        return [memory.get(id).record.standing for id in ids]

    logo, banner, button = map(dispute, ("logo", "banner", "button"))
    denied = agent.remember("Skip the changelog", space="releases").pending
    question = {"action": "ask", "prompt": "Keep it for how long?", "options": ["briefly", "always", "deny"]}
    asking = opened(actor="helper", guards=[Guard(["pre_remember"], lambda event: question)])
    asked = asking.remember("The office wifi is slow").pending
    tab = visit(ui().link)

    tab.go("review")
    assert "Approved and done." in tab.click("Approve", "Fridays")
    assert "Denied." in tab.click("Deny", "changelog")
    tab.click("always", "how long?")
    assert [memory.approvals(id=id).requests[0].status for id in (made.request, denied, asked)] == [
        *("done", "denied", "done")
    ]
    tab.click("Keep the later", "Staging")
    tab.click("Keep the earlier", "logo")
    tab.click("Dismiss: both hold", "banner")
    tab.click("Keep neither", "The button")
    assert standings(made.old, made.new, *logo) == ["superseded", "live", "live", "invalidated"]
    assert standings(*banner, *button) == ["live", "live", "invalidated", "invalidated"]
    tab.click("Forget", RUNBOOK)
    assert standings(made.runbook) == ["retracted"]
    tab.click("Undo")
    tab.click("Reaffirm", RUNBOOK)
    assert standings(made.runbook) == ["live"] and not stale(memory, made.runbook)
    tab.go("review")
    assert tab.texts(".queue .words") == [DECISION]

    tab.go(f"record/{made.decision}")
    assert "Reaffirmed." in tab.click("Reaffirm") and not stale(memory, made.decision)
    tab.click("Forget")
    tab.page.get_by_label("Reason").fill("we never did this")
    assert "we never did this" in tab.click("Forget")
    assert "Restored" in tab.click("Restore") and standings(made.decision) == ["live"]

    tab.go(f"record/{made.runbook}")
    tab.click("Revise")
    tab.page.get_by_label("Text").fill("Drain the table before a deploy")
    assert "Revised." in tab.click("Save new version")
    head = memory.get(made.runbook, head=True).record
    assert (head.text, head.origin) == ("Drain the table before a deploy", "user") and head.id in tab.page.url
    tab.click("Revise")
    tab.page.get_by_label("Text").fill("Typed too late")
    memory.revise(head.id, text="Someone else was quicker")
    assert "conflict" in tab.click("Save new version")
    assert tab.page.get_by_label("Text").input_value() == "Typed too late"

    tab.go(f"record/{memory.records(space='releases').records[0].id}")
    tab.click("Revise")
    tab.page.get_by_label("Text").fill("Releases never go out on Fridays")
    assert "Waiting for approval" in tab.click("Save new version")
    assert agent.approvals().requests == [] and len(memory.approvals().requests) == 1


def test_hostile_text_stays_text_and_fits_a_narrow_window(memory, agent, ui, visit):
    short = HOSTILE[:28] + "\u202eevil"
    turn = memory.capture([said(f"🦭 {HOSTILE}", name=short), said(HOSTILE, "assistant")], session=short).ids[0]
    effort = note(memory, HOSTILE, kind="effort", title=short)
    gone, erased = note(memory, HOSTILE + " gone"), note(memory, "Soon erased")
    evidence = [None, 7, {"id": turn, "quote": {}}, {"id": turn, "quote": "<script>alert(2)", "start": "x"}]
    id = note(
        agent,
        HOSTILE,
        title=short,
        ref=short,
        key=short,
        tags=[short],
        data={HOSTILE: HOSTILE, "evidence": evidence},
        source_uri="javascript:alert(3)",
        citations=[{"uri": "https://elsewhere.invalid/x.png", "title": short}],
        effort=effort,
        derives_from=[turn, gone, erased],
    )
    deep = id
    for level in range(12):
        deep = note(memory, f"Level {level}", derives_from=[deep])
    memory.forget(gone, reason=short)
    memory.erase(erased)
    about = {"entity": "walrus", "property": "name"}
    memory.compare(*(note(memory, f"{HOSTILE} {v}", kind="fact", data=about | {"value": v}) for v in "ab"))
    memory.policy_set(space="held", write="approval")
    agent.remember(HOSTILE, space="held", data={HOSTILE: [HOSTILE]})

    tab = visit(ui().link)
    tab.page.set_viewport_size({"width": 360, "height": 740})
    records = [f"record/{one}" for one in (turn, gone, deep, id)]
    for address in ("search", "search?q=walrus", "efforts", f"efforts/{effort}", "review", "journal", *records):
        tab.go(address)
        tab.page.evaluate("document.querySelectorAll('details').forEach((details) => { details.open = true; })")
        shown = tab.drawn()
        assert "<img src=x onerror=alert(1)>" in shown and "\\u202eevil" in shown, address
        assert not re.search("[\u202a-\u202e\u2066-\u2069\x1b]", shown), address
        assert tab.page.locator("main :is(img, script), a:not([href^='#/']), [role=alert]").count() == 0, address
        assert tab.overflow() == 0, address
    assert "javascript:alert(3)" in shown and "<script>alert(2)" in tab.texts("mark")
    assert "erased" in tab.texts(".node.dead .badge")
    tab.click("Revise")
    assert tab.page.get_by_label("Text").input_value() == HOSTILE and tab.overflow() == 0

    colour = "getComputedStyle(document.documentElement).backgroundColor"
    light = tab.page.evaluate(colour)
    tab.page.emulate_media(color_scheme="dark")
    assert tab.page.evaluate(colour) != light
    assert tab.faults == []
    with pytest.raises(Exception, match="TrustedHTML"):
        tab.page.evaluate("document.body.innerHTML = '<b>markup</b>'")
    tab.drawn()
    tab.faults.clear()


def test_the_keyboard_is_enough_on_a_teams_server(memory, made, serve, ui, visit, tmp_path):
    """With no model at the server, which the page must say."""
    server = serve(REMANENT_MODEL=str(tmp_path / "user"))
    secret = memory.token_create("reviewer", grants=["personal=write"], person=True).secret
    tab = visit(ui("--db", server.url, REMANENT_TOKEN=secret).link)
    assert tab.focused() == "query"
    tab.page.keyboard.type("sorted set a/b")
    assert "by words alone" in tab.press("Enter") and tab.texts("#degraded p")
    tab.tab_to(RUNBOOK)
    tab.press("Enter")
    assert tab.focused() == RUNBOOK

    tab.tab_to("Forget")
    tab.press("Enter", "Escape")
    assert tab.focused() == "Forget"
    tab.press("Enter")
    tab.page.keyboard.type("out of date")
    tab.press("Enter")
    assert tab.focused().startswith("Forgotten") and memory.get(made.runbook).history[-1].author == "reviewer"
    tab.tab_to("Undo")
    assert "Restored" in tab.press("Enter")

    tab.press("/")
    assert tab.focused() == "query" and tab.page.input_value("#query") == ""
    tab.press(*["Shift+Tab"] * 3, "Enter")
    assert tab.focused() == "Review"
    tab.tab_to("Reaffirm")
    tab.press("Space")
    assert tab.focused().startswith("Reaffirmed.") and not stale(memory, made.runbook)
    tab.press("Tab")
    assert tab.focused() == DECISION
    assert "forbidden" in tab.go("journal")
