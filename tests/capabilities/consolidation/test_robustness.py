"""No turn ends consolidation, and its cost follows the work."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import apsw
import pytest

from remanent.capabilities.consolidation import pipeline, statements, structure
from remanent.model import times
from tests.capabilities.consolidation.support import derived, model_reads, tell
from tests.helpers import only_sqlite, said


@pytest.fixture
def wait(monkeypatch):
    """Moves the clock on."""

    def move(**span):
        now = times.now
        monkeypatch.setattr(times, "now", lambda: now() + timedelta(**span) // timedelta(microseconds=1))

    return move


@pytest.mark.parametrize("in_one_message", [False, True])
def test_any_number_of_statements_is_distilled(memory, in_one_message):
    statements = [f"Shed{n} is in Oslo." for n in range(130)]
    memory.capture([said(" ".join(statements))] if in_one_message else list(map(said, statements)))
    assert memory.consolidate().status == "ok" and memory.records(kinds=["fact"]).total == 130


@pytest.mark.parametrize(
    ("module", "function", "stage"),
    [(statements, "derive", "facts"), (structure, "content_terms", "episodes"), (pipeline, "why_unimportant", "facts")],
)
def test_a_turn_that_breaks_a_stage_is_set_aside_alone(memory, monkeypatch, module, function, stage):
    sound = getattr(module, function)

    def faulty(*arguments, **keywords):
        if any("Shed13 " in argument for argument in arguments if isinstance(argument, str)):
            raise ValueError("Shed13 cannot be read")
        return sound(*arguments, **keywords)

    ids = memory.capture([said(f"Shed{n} is in Oslo.") for n in range(30)]).ids
    with monkeypatch.context() as patch:
        patch.setattr(module, function, faulty)
        run = memory.consolidate()
        assert run.status == "partial" and f"{stage} in personal: {ids[13]} was set aside" in run.errors[0]
        assert [id for id in ids if memory.get(id).stages[stage].status == "set_aside"] == [ids[13]]
        assert "ValueError" in (reason := memory.get(ids[13]).stages[stage].reason) and "Shed" not in reason
        assert len(derived(memory)) == (29 if stage == "facts" else 30)
        assert (later := memory.consolidate()).errors == [] and "set aside" in later.degraded[0]
    assert memory.consolidate(retry=True).degraded == [] and len(derived(memory)) == 30


@pytest.mark.parametrize("days", [range(1, 21), [*range(2, 21, 2), *range(1, 21, 2)]])
def test_a_new_value_meets_only_its_neighbours_in_time(memory, days):
    for day in days:
        model_reads(memory, f"My weight is {60 + day} kg.", f"{60 + day} kg", day)
    assert 19 <= memory.records(kinds=["contradiction"]).total <= 29
    model_reads(memory, "My weight changed to 90 kg.", "90 kg", 25)
    assert [fact.text for fact in derived(memory)] == ["My weight changed to 90 kg."]
    assert memory.records(kinds=["contradiction"], state=["open"], history=True).total == 0


@only_sqlite
@pytest.mark.parametrize("dated", [False, True])
def test_a_long_session_is_summed_up_once_it_goes_quiet(memory, wait, dated):
    for n in range(60):
        at = {"at": datetime(2025, 3, 1, tzinfo=UTC) + timedelta(minutes=n)} if dated else {}
        memory.capture(
            [said(f"How is shed {n} doing?", **at), said(f"Shed {n} leaks.", "assistant", **at)], session="s"
        )
        memory.consolidate()
    assert len(derived(memory, "conversation", history=True)) == dated
    wait(minutes=31)
    memory.consolidate()
    (summary,) = derived(memory, "conversation")
    assert "shed 19" in summary.text and memory.stats().links < 150


def test_a_fact_fades_on_reading_until_it_is_repeated_and_never_expires(memory, wait):
    tell(memory, "The office is in Oslo.")
    memory.consolidate()
    (fact,), events = derived(memory), memory.stats().events
    wait(weeks=3, hours=1)
    memory.consolidate()
    assert memory.get(fact.id).record.confidence == round(0.8 * 0.95**3, 4) and memory.stats().events == events
    assert [len(derived(memory, confidence_tier=[tier])) for tier in ("likely", "ambiguous")] == [0, 1]
    tell(memory, "The office is in Oslo.", 2)
    memory.consolidate()
    assert derived(memory)[0].confidence > 0.8
    wait(weeks=500)
    memory.consolidate()
    assert [(f.id, f.confidence) for f in derived(memory)] == [(fact.id, 0.5)] and memory.verify().ok


@only_sqlite
@pytest.mark.parametrize("answerer", ["rules", "endpoint", "agent"])
def test_an_idle_run_takes_no_write_lock(db, endpoint, opened, answerer):
    memory = opened(db)
    for tenant in "abc":
        tell(memory, "The office is in Oslo.", space=tenant, session="s")
    memory.consolidate(space="/", answerer=answerer)
    with closing(apsw.Connection(db)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        run = memory.consolidate(space="/", answerer=answerer)
        assert memory.maintain().erased == 0
    assert run.status == "ok" and ("facts" in run.waiting) == (answerer != "endpoint")
