"""Knowing which statement on a subject is current, and which say the same."""

import math

import pytest

from remanent.model.cards import card
from tests.capabilities.consolidation.support import derived, tell
from tests.helpers import note, only_sqlite, said, texts


def told(memory, *sentences):
    for day, text in enumerate(sentences, 1):
        tell(memory, text, day, session=str(day))
    memory.consolidate()
    return derived(memory, history=True)


@only_sqlite
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("CI runs on Jenkins", "We migrated CI to Buildkite"),
        ("I like coffee.", "I no longer like coffee."),
        ("We decided to use Postgres.", "We decided to use MySQL instead of Postgres."),
        ("The deadline is March 15.", "The deadline moved to April 2."),
        ("The API uses REST.", "The API switched to gRPC."),
        ("Staging runs Postgres 16", "Staging now runs Postgres 17"),
        ("I prefer tabs over spaces.", "I prefer spaces over tabs."),
        ("Use ruff format instead of black from now on.", "ruff format mangles our tables, go back to black pls"),
    ],
)
def test_a_stated_change_supersedes(memory, first, second):
    assert [record.standing for record in told(memory, first, second)] == ["superseded", "live"]


@pytest.mark.parametrize(
    ("query", "first", "second"),
    [
        ("Where do I live?", "I live in Leeds.", "I live in Otley."),
        ("Do I live in Leeds?", "I live in Leeds.", "I moved to Otley last week."),
        ("Do we use npm?", "We use npm.", "We switched to pnpm."),
        ("What is my rent?", "My rent is $1500.", "The landlord put my rent up to $1700 for the coming year."),
        ("tabs", "Always use tabs.", "Never use tabs."),
        ("tabs", "Always use tabs for indentation.", "4 spaces from now on, no more tabs."),
        ("Which Node version?", "We use Node 18.", "bump that, we're on node 22"),
        (
            "request timeout",
            "We raised the request timeout to 60 seconds.",
            "Request timeout is 45s now, 60 was too long.",
        ),
        ("caching in CI", "Always enable caching in CI.", "Always disable caching in CI."),
        ("Do I like cilantro?", "I like cilantro.", "I dislike cilantro."),
        ("lockfile", "Always include the lockfile in commits.", "Always exclude the lockfile from commits."),
    ],
)
def test_the_earlier_is_never_shown_without_the_later_ahead_of_it(memory, query, first, second):
    told(memory, first, second)
    hits = memory.recall(query, explain=True).hits
    assert hits[0].text == second == memory.recall(query, limit=1).hits[0].text
    assert all(math.isclose(sum(hit.explain.values()), hit.score) for hit in hits)
    for record in memory.records(limit=50, kinds=["turn", "fact", "decision", "constraint"]).records:
        assert record.text != first or second in card(record)


@only_sqlite
@pytest.mark.parametrize(
    ("query", "first", "second"),
    [
        ("Which Postgres does staging run?", "Staging runs Postgres 16", "Production runs Postgres 14"),
        ("Where do I live?", "I live in Leeds.", "My sister moved to Bristol."),
        ("Do I have a dog?", "I have a dog.", "I also have a cat."),
        ("Is staging on Heroku?", "Staging is on Heroku.", "Production runs on AWS."),
        ("Where does my sister live?", "My sister lives in Oslo.", "My brother moved to Bergen."),
        ("What is the API rate limit?", "The API rate limit is 100.", "Should the API rate limit be 500?"),
    ],
)
def test_two_things_that_are_both_true_both_stay(memory, query, first, second):
    assert {record.standing for record in told(memory, first, second)} == {"live"}
    assert memory.recall(query).hits[0].text == first


@only_sqlite
@pytest.mark.parametrize(
    "pair",
    [
        ("We use Postgres.", "We switched to Slack."),
        ("I live in Oslo.", "I moved to the couch."),
        ("My daughter is Emma.", "My daughter is 7 now."),
        ("I work at Acme.", "I work at night now."),
        ("Staging is on Heroku.", "Production moved to AWS."),
        ("The meeting is on Monday.", "The meeting is at 3pm."),
        ("I'm vegetarian.", "My wife is not vegetarian anymore."),
        ("I work at Acme.", "My wife no longer works at Acme."),
        ("Staging runs Postgres 16.", "Production no longer runs Postgres 16."),
        ("The office is in Oslo.", "The office has not moved to Bergen."),
        ("Staging runs Postgres 14.", "We haven't upgraded staging to Postgres 16."),
        ("I live in Leeds.", "I moved to York in 2009, before I came to Leeds."),
        ("We deploy the API to Heroku.", "We moved the docs site from Heroku to Netlify."),
        ("We use Redis for the job queue.", "We no longer use Redis for sessions, they're in Postgres now."),
        ("Always write tests with Jest.", "At my last job we switched from Jest to Vitest and it was a nightmare."),
        ("I'm vegetarian, so never suggest meat or fish.", "btw I started eating fish again, doctor's orders"),
        ("Always use pytest.", "run pytest now"),
        ("Use ruff format instead of black.", "At my last job we went back to black after ruff broke our tables."),
        ("Use ruff format instead of black.", "The docs team switched back to black because ruff is slow there."),
        ("Errors from production go to Sentry.", "Turned Sentry off for local dev, it was eating our quota."),
        ("No deploys on Fridays.", "Someone proposed allowing Friday deploys now that we have canaries."),
    ],
)
def test_a_change_of_something_else_ends_nothing(memory, pair):
    assert {record.standing for record in told(memory, *pair)} == {"live"}


@only_sqlite
@pytest.mark.parametrize(
    "pair",
    [
        (
            "Always write the migration first.",
            "We went through the migration last week because the orders table had grown too big, and it took all"
            " night.",
        ),
        (
            "Our releases are built on Jenkins.",
            "I dropped the Jenkins logs into the project root since you can't reach the server from here.",
        ),
        (
            "I am new to Rust, so always explain the borrow errors to me.",
            "Since I decided to learn Rust in public, I now put all of my notes on a blog.",
        ),
        (
            "We follow a trunk-based workflow.",
            "I actually moved the workflow notes to the wiki, but nobody on the team reads them there.",
        ),
    ],
)
def test_a_remark_that_shares_a_word_and_tells_of_some_change_ends_nothing(memory, pair):
    assert [record.standing for record in told(memory, *pair)] == ["live", "live"]


@only_sqlite
@pytest.mark.parametrize(
    ("work", "report", "state"),
    [
        ("We still need to add retry logic to the uploader.", "The retry logic is done.", "done"),
        ("We still need to add retry logic to the uploader.", "The retry logic is half done.", "open"),
        ("I still need to book the dentist.", "I booked the hotel today.", "open"),
        ("I still need to renew my passport.", "I renewed my passport today.", "done"),
        ("We still need to migrate the staging database.", "I migrated the production database.", "open"),
    ],
)
def test_only_a_report_of_that_very_work_closes_it(memory, work, report, state):
    assert told(memory, work, report)[0].state == state


@only_sqlite
def test_a_forgotten_fact_does_not_return_from_an_earlier_turn_in_more_words(memory):
    (fact,) = told(memory, "I live in Leeds.")
    tell(memory, "btw been living in Leeds for years now", 2)
    memory.forget(fact.id)
    memory.consolidate()
    assert not derived(memory)


@only_sqlite
@pytest.mark.parametrize(
    ("second", "count", "is_updated"),
    [
        ("Always run the tests before committing.", 2, False),
        ("Never push to staging.", 2, False),
        ("Please stop pushing to main!", 1, False),
        ("You can push to main now, that rule is gone.", 2, True),
    ],
)
def test_a_rule_stands_until_it_is_taken_back(memory, second, count, is_updated):
    found = told(memory, "Never push to main.", second)
    assert (len(found), bool(found[0].later) or found[0].standing != "live") == (count, is_updated)


@only_sqlite
@pytest.mark.parametrize("order", ["that line is 120 long now", "run the 3 slow tests"])
def test_a_passing_number_that_changes_nothing_is_not_kept(memory, order):
    assert [record.text for record in told(memory, "Max line length is 88.", order)] == ["Max line length is 88."]


def test_a_subjects_history_is_read_through_get(memory):
    first, *_ = told(memory, "I live in Leeds.", "I live in Otley.", "My dog is called Miso", "I live in York.")
    assert [record.text for record in memory.get(first.id).subject] == ["I live in York.", "I live in Otley."]


@only_sqlite
def test_a_note_is_never_ended_by_a_guess_but_the_later_one_leads(memory):
    memory.remember("Office is in Oslo", at="2025-01-01")
    memory.remember("Office moved to Bergen", at="2025-06-01")
    memory.consolidate()
    assert texts(memory.recall("where is the office?")) == ["Office moved to Bergen", "Office is in Oslo"]


@only_sqlite
def test_a_repeat_in_other_words_strengthens_one_record(memory):
    (rule,) = told(memory, "Run tests with pytest", "Tests are run with pytest")
    assert rule.confidence > 0.8 and len(memory.recall("how are tests run?").hits) == 1


@only_sqlite
def test_notes_that_say_the_same_take_one_slot(memory):
    notes = ("Run tests with pytest", "Tests are run with pytest")
    ids = {note(memory, text) for text in notes}
    memory.consolidate()
    (hit,) = memory.recall(notes[0]).hits
    assert {hit.id, *hit.duplicates} == ids


@only_sqlite
@pytest.mark.parametrize(
    "pair",
    [
        ("Staging runs Postgres 16", "Staging runs Postgres 17"),
        ("Deploy on Fridays", "Do not deploy on Fridays"),
        ("Ines manages Tomas", "Tomas manages Ines"),
        ("Turn the cache on", "Turn the cache off"),
        ("Her blood type is A+", "Her blood type is A-"),
        ("Keep the freezer at -18 degrees", "Keep the freezer at 18 degrees"),
        ("Alert when latency > 200 ms", "Alert when latency < 200 ms"),
        ("The plan costs $50 a month", "The plan costs €50 a month"),
        ("Users can delete their account in settings", "Users can rarely delete their account in settings"),
        ("We chose plan A", "We chose plan B"),
        ("Enable the nightly backup", "Disable the nightly backup"),
    ],
)
def test_records_that_disagree_are_never_folded(memory, pair):
    for text in pair:
        memory.remember(text)
    memory.consolidate()
    assert set(texts(memory.recall(pair[0]))) == set(pair)


@only_sqlite
def test_a_fuller_statement_is_not_lost_in_a_shorter_one(memory):
    for text in ("Noor is allergic to peanuts and shellfish", "Noor is allergic to peanuts"):
        memory.remember(text)
    memory.consolidate()
    assert "Noor is allergic to peanuts and shellfish" in texts(memory.recall("Noor peanuts"))


def test_the_agents_echo_carries_a_correction_of_the_users_words(memory):
    turns = [said("Staging is on Heroku"), said("Got it, staging is on Heroku.", "assistant")]
    mine, echo = memory.capture(turns, session="s").ids
    memory.consolidate()
    memory.revise(mine, "Staging is on Render")
    assert "Render" in card(memory.get(echo).record)
