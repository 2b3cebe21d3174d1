"""The page in a real browser. Starting the server takes seconds, so each test walks through several things."""

import json
import os
import re
from pathlib import Path

import pytest

from remanent import Guard
from remanent.search.ranking.ranker import NO_CONTEXT
from tests.helpers import ROOT, note, only_sqlite, said, sql, stale, texts
from tests.surfaces.ui.project import furnish
from tests.surfaces.ui.tab import Tab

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


def test_a_link_works_once_and_new_tabs_share_its_session(ui, visit):
    server = ui()
    tab = visit(server.link)
    assert "Nothing is remembered here yet" in tab.drawn() and "code" not in tab.page.url
    assert tab.page.context.cookies() == [] and tab.page.evaluate("localStorage.length") == 0
    tab.page.reload()
    assert "Nothing is remembered here yet" in tab.drawn()
    for address, shown in {
        "efforts": "No efforts yet",
        "review": "Nothing waits",
        "journal": "No events",
        "record/missing": "no such memory",
        "record/%": "no such memory",
        "constructor": "There is no such view",
    }.items():
        assert shown in tab.go(address)

    beside = Tab(tab.page.context, f"{tab.url}#/review")
    assert "Nothing waits" in beside.drawn() and beside.faults == []
    second = visit(server.link)
    assert "This link has been used" in second.drawn() and "Press Enter" in second.drawn()
    assert "not signed in" in second.go("review")
    second.page.goto(server.new_link())
    assert "Nothing is remembered here yet" in second.drawn()


def standings(memory, *ids):
    return [memory.get(id).record.standing for id in ids]


def test_the_first_screen_shows_what_is_known_and_what_an_agent_is_told(memory, made, ui, visit, cli):
    with ui() as earlier:
        assert visit(earlier.link).texts(".fresh") == []
    added = note(memory, "Invoices go out on the first", kind="fact")
    tab = visit(ui().link)
    assert [text.rsplit(" ", 1)[0] for text in tab.texts("section h2")] == [
        *("Rules", "Facts and decisions", "Lessons", "Open work", "Notes")
    ]
    assert (
        "Commit" in tab.texts("section h3") and tab.page.locator(".line:has(.fresh)").get_attribute("data-id") == added
    )

    line = tab.line("use pnpm instead")
    assert line.locator("mark").inner_text() == "no, use pnpm instead of npm"
    before = memory.get(id := line.get_attribute("data-id")).record
    tab.click("Pin", "use pnpm")
    assert memory.get(id).record == before.model_copy(
        update={"pinned": True, "confidence": pytest.approx(before.confidence, 0.01)}
    )
    tab.click("Correct", "use pnpm")
    tab.page.get_by_label("Text").fill("Use bun, not npm")
    tab.press("Enter")
    assert "Use bun, not npm" in tab.texts(".told")[0] and "pnpm" not in tab.texts(".told")[0]
    tab.click("Undo")
    assert standings(memory, id) == ["live"] and "bun" not in tab.drawn()
    tab.click("Mark as outdated", "use pnpm")
    assert standings(memory, id) == ["invalidated"] and "pnpm" not in tab.drawn()
    assert "pnpm" in tab.press("Control+z")

    tab.click("Add")
    tab.page.get_by_label("Text").fill("Write dates as ISO 8601")
    tab.click("Save")
    assert "ISO 8601" in tab.texts(".told")[0]

    memory.consolidate()  # as the hook does at the start
    tab.go("known?space=personal")
    tab.page.get_by_label("Try a prompt").fill(prompt := "what did the replay of the March invoices show?")
    tab.drawn()
    environment = os.environ | {"REMANENT_SPACE": "personal", "REMANENT_HOOK_SECONDS": "60"}
    injected = [
        json.loads(cli("hook", input=json.dumps(event), env=environment).stdout or "{}").get("hookSpecificOutput", {})
        for name in ("SessionStart", "UserPromptSubmit")
        for event in [{"hook_event_name": name, "session_id": "s", "cwd": str(Path.cwd()), "prompt": prompt}]
    ]
    lines = [line for one in reversed(injected) for line in one.get("additionalContext", "").split("\n")[1:-1] if line]
    assert tab.texts(".brief p") == [line.removeprefix("## ") for line in lines]
    assert re.search(r"\d+ tokens", tab.texts(".told h3")[0])


def test_forgetting_takes_the_same_words_and_a_conversation_shows_what_was_kept(memory, made, ui, visit):
    twin = note(memory, "Never commit straight to main.", kind="note")
    tab = visit(ui().link)
    tab.line("Never commit straight")
    assert "6 messages" in tab.click("Read the conversation", role="link")
    assert "Never commit straight to main." in tab.texts("mark") and "Kept as rule" in tab.drawn()
    tab.page.go_back()
    tab.drawn()
    tab.click("Forget", "Never commit straight")
    assert [text.split()[0] for text in tab.texts("dialog .choices li")] == ["message", "note"]
    tab.click("Forget")
    assert "straight to main" not in str(texts(memory.recall("commit to main"))) + memory.brief(query="our main").text
    tab.click("Undo")
    assert standings(memory, twin) == ["live"]
    tab.click("Forget", "Never commit straight")
    tab.page.locator("dialog .choices input").last.uncheck()
    tab.click("Forget")
    assert standings(memory, twin) == ["live"] and len(memory.records(retracted="only").records) >= 2


def test_a_long_list_is_cleaned_up_and_keeps_its_place(memory, ui, visit):
    ids = [note(memory, f"Filler number {number}", tags=["a, b"]) for number in range(70)][::-1]
    tab = visit(ui().link)
    tab.go("search?kind=note")
    tab.click("Show more")
    boxes = tab.page.locator(".pick")
    boxes.nth(40).click()
    boxes.nth(44).click(modifiers=["Shift"])
    events, top = memory.verify().events, tab.page.evaluate("scrollY")
    assert "Forgot 5 memories" in tab.click("Forget") and memory.verify().events == events + 1
    assert set(standings(memory, *ids[40:45])) == {"retracted"} and abs(tab.page.evaluate("scrollY") - top) < 200
    tab.press("Control+z")
    assert set(standings(memory, *ids)) == {"live"}

    boxes.nth(50).focus()
    tab.press("Shift+ArrowDown", "j", "x", "Delete")
    assert standings(memory, *ids[50:54]) == ["retracted"] * 3 + ["live"]
    assert ids.index(tab.page.evaluate("document.activeElement.value")) == 53
    tab.page.locator(".words").nth(50).click()
    tab.drawn()
    assert "67 memories" in tab.click("a, b", role="link")
    for _ in range(2):
        tab.page.go_back()
        tab.drawn()
    assert len(tab.texts(".words")) == 60 and tab.page.evaluate("scrollY") > 1000
    top = tab.page.evaluate("scrollY")
    for name in ("Review", "Search"):  # with the mouse alone, since a locator's click may scroll first
        box = tab.page.get_by_role("link", name=name, exact=True).bounding_box()
        tab.page.mouse.click(box["x"] + 5, box["y"] + 5)
        tab.page.wait_for_url(f"**/{name.lower()}*")
        tab.drawn()
    assert tab.page.input_value("[name=kind]") == "note" and tab.page.evaluate("scrollY") == top

    note(memory, "A first note", space="newly/made")
    tab.page.get_by_label("Space").focus()
    tab.page.get_by_label("Space").select_option(label="newly")
    assert "1 memory" in tab.drawn()


def test_every_view_shows_its_part(memory, made, db, ui, visit):
    tab = visit(ui().link)
    tab.go("search?q=what is the job queue")
    assert tab.texts(".words")[0] == "Our job queue runs on Postgres."
    tab.page.locator("summary").first.click()
    assert "It has words that you typed" in tab.drawn()
    fitted = json.loads((ROOT / "src/remanent/search/ranking/weights.json").read_text())
    unexplained = tab.page.evaluate(
        """async (names) => { const { REASONS } = await import("/explain.js");
             return names.filter((name) => !REASONS.some(([pattern]) => pattern.test(name))); }""",
        [NO_CONTEXT, *(name.rpartition(":")[2] for name in fitted["hybrid"]["turn"])],
    )
    assert unexplained == [], "give these features a reason in explain.js"

    tab.page.get_by_label("Kind").select_option("fact")
    tab.page.get_by_label("Also replaced and forgotten").check()
    tab.drawn()
    assert "replaced" in tab.texts(".badge") and set(tab.texts(".kind")) == {"fact"}
    for filters, found in {"tag=retries": DECISION, "q=replay of March": "Replay of March"}.items():
        assert found in tab.go(f"search?{filters}")
    assert "The From date is later than the To date" in tab.go("search?since=2026-05-01&until=2026-04-01")

    shown = tab.go(f"record/{made.decision}")
    assert all(words in shown for words in ("Replaced by: Our job queue runs on Postgres", "design review", RUNBOOK))
    assert tab.texts(".node.dead a") == ["Our job queue runs on Redis."] and made.decision not in shown
    assert tab.texts("mark") == ["Our job queue runs on Redis.", "41 of 12,000 invoices failed once"]
    assert tab.page.locator(".tree path:not(.tip)").count() == 4
    tab.page.locator("mark").first.click()
    assert "Believed instead" in tab.drawn()
    tab.go(f"record/{made.redis}")
    assert tab.texts(".compact .words")[:2] == ["Our job queue runs on Postgres.", "Our job queue runs on Redis."]

    tab.go("efforts")
    assert "Resting on dead records" in tab.click("Move billing to a queue", role="link")
    assert "accepted" in tab.texts(".timeline .kind") and made.decision in tab.texts(".brief a")

    for space in ("acme/a", "acme/b"):
        note(memory, f"Kept in {space}", space=space)
    assert "Kept in acme/a" in tab.go("journal?space=acme/a") and len(tab.texts(".events > li")) == 1
    assert "Verified" in tab.click("Verify")
    sql(db, f"UPDATE records SET text = 'Deploy at will' WHERE id = '{made.runbook}'")
    assert "Not verified" in tab.click("Verify")


def test_records_are_corrected_and_the_queue_is_settled(memory, agent, made, opened, ui, visit):
    def dispute(thing):
        about = {"entity": thing, "property": "colour"}
        sides = [note(memory, f"The {thing} is {v}", kind="fact", data=about | {"value": v}) for v in ("red", "blue")]
        memory.compare(*sides)
        return sides

    logo, banner, button = map(dispute, ("logo", "banner", "button"))
    note(memory, "Old habits", space="archive")
    memory.policy_set(space="archive", forget="approval")
    denied = agent.forget(space="archive").pending
    question = {"action": "ask", "prompt": "Keep it for how long?", "options": ["briefly", "always", "deny"]}
    asking = opened(actor="helper", guards=[Guard(["pre_remember"], lambda event: question)])
    asked = asking.remember("The office wifi is slow").pending
    memory.token_create("colleague", grants=["releases=write"], person=True)
    memory.remember("My own request", space="releases")
    tab = visit(ui().link)

    assert "Fridays" not in tab.go("review?space=archive") and "That would take 1 memory" in tab.drawn()
    tab.click("Deny", "Old habits")
    assert "cannot be undone" in tab.texts("dialog")[0] and memory.approvals(id=denied).requests[0].status == "pending"
    assert "Denied." in tab.click("Deny")
    tab.go("review")
    assert tab.page.locator("li", has_text="My own request").get_by_role("button").all_inner_texts() == ["Deny"]
    assert "Approved and done." in tab.click("Approve", "Fridays")
    tab.click("always", "how long?")
    assert [memory.approvals(id=id).requests[0].status for id in (made.request, denied, asked)] == [
        *("done", "denied", "done")
    ]
    assert "wifi" not in str(tab.click("Undo") and texts(memory.records()))
    for choice, about, sides, outcome in (
        ("Keep the later", "Staging", (made.old, made.new), ["superseded", "live"]),
        ("Keep the earlier", "logo", logo, ["live", "invalidated"]),
        ("Both are true", "banner", banner, ["live", "live"]),
        ("Keep neither", "The button", button, ["invalidated", "invalidated"]),
    ):
        for _ in range(2):
            assert standings(memory, *sides) == ["live", "live"] and memory.get(sides[0]).record.contradictions
            tab.click(choice, about)
            assert standings(memory, *sides) == outcome and about not in tab.texts("main")[0]
            tab.click("Undo")
    tab.click("Still true", DECISION)
    assert not stale(memory, made.runbook) and RUNBOOK not in tab.drawn()
    tab.click("Undo")
    assert stale(memory, made.runbook) and RUNBOOK in tab.drawn()

    tab.go(f"record/{made.decision}")
    assert "proposed again" in tab.click("Correct")
    tab.page.get_by_label("Text").fill("Retry failed invoices from a table")
    assert "What rested on the old words" in tab.click("Save")
    head = memory.get(made.decision, head=True).record
    assert (head.state, head.origin) == ("accepted", "user") and head.id in tab.page.url
    tab.click("Correct")
    tab.page.get_by_label("Text").fill("Typed too late")
    memory.revise(head.id, text="Someone else was quicker")
    assert "Someone has changed this" in tab.click("Save")
    assert tab.page.get_by_label("Text").input_value() == "Typed too late"

    tab.go(f"record/{(issue := memory.records(kinds='issue').records[0].id)}")
    tab.click("Mark as resolved")
    tab.page.get_by_role("radio").first.check()
    tab.click("Save")
    assert memory.get(issue).record.state == "resolved" and memory.verify().ok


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
    views = ("known", "search", "search?q=walrus", "efforts", f"efforts/{effort}", "review", f"conversation/{turn}")
    for address in (*views, "journal", *records):
        tab.go(address)
        tab.page.evaluate("document.querySelectorAll('details').forEach((details) => { details.open = true; })")
        shown = tab.drawn()
        assert "<img src=x onerror=alert(1)>" in shown and "\\u202eevil" in shown, address
        assert not re.search("[\u202a-\u202e\u2066-\u2069\x1b]", shown), address
        assert tab.page.locator("main :is(img, script), a:not([href^='#/']), [role=alert]").count() == 0, address
        assert tab.overflow() == 0, address
    assert "javascript:alert(3)" in shown and "<script>alert(2)" in tab.texts("mark")
    assert "erased" in tab.texts(".node.dead .badge")
    tab.click("Correct")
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
    tab.tab_to("Always run the tests")
    tab.press("Enter")
    tab.tab_to("Correct")
    tab.press("Enter", "Escape")
    assert tab.focused() == "Correct"
    tab.press("Enter", "End")
    tab.page.keyboard.type(" All of them.")
    assert "Corrected." in tab.press("Enter") and "All of them." in memory.brief().text

    tab.press("/")
    tab.page.keyboard.type("sorted set a/b")
    assert "by words alone" in tab.press("Enter") and tab.texts("#degraded p")
    tab.tab_to(RUNBOOK)
    tab.press("Enter")
    assert tab.focused() == RUNBOOK
    tab.tab_to("Forget")
    assert "Forgot 1 memory" in tab.press("Enter") and memory.get(made.runbook).history[-1].author == "reviewer"
    tab.tab_to("Undo")
    assert "Undone" in tab.press("Enter")
    assert "no admin access" in tab.go("journal")


@only_sqlite
def test_on_a_phone_the_keys_start_from_the_rows_in_view_and_the_bar_hides_none(memory, ui, visit):
    for number in range(40):
        note(memory, f"Filler number {number}")
    tab = visit(ui().link)
    tab.page.set_viewport_size({"width": 375, "height": 667})
    tab.go("search")
    tab.page.evaluate("document.activeElement.blur(); scrollTo(0, 900)")
    tab.press("j", "x")
    assert abs(tab.page.evaluate("scrollY") - 900) < 100
    bar = tab.page.get_by_role("toolbar")
    assert all(box["x"] + box["width"] <= 375 for box in (one.bounding_box() for one in bar.locator("button").all()))
    for _ in range(10):
        tab.press("j")
        assert tab.page.evaluate("document.activeElement.getBoundingClientRect().bottom") < bar.bounding_box()["y"]
