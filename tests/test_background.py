"""Background jobs outlive their faults, and a failing one is seen."""

import json
import shutil
import subprocess
from pathlib import Path

import httpx2

from tests.helpers import REMANENT, Scrambler, eventually, note, only_sqlite, said, sql


def background_checks():
    report = subprocess.run([REMANENT, "doctor", "--json"], capture_output=True, text=True).stdout
    return [(c["status"], c["message"]) for c in json.loads(report)["checks"] if c["name"] == "background"]


def test_a_failing_job_shows_in_health_and_doctor_until_it_works_again(db, serve, opened):
    server, memory = serve(REMANENT_CONSOLIDATE_EVERY="1", REMANENT_MODEL="/no/model"), opened(db)

    def health():
        answer = httpx2.get(f"{server.url}/health")
        assert answer.status_code == 200
        return answer.json()

    assert health() == {"status": "ok"}
    sql(db, "ALTER TABLE cursors RENAME TO mislaid")
    memory.capture([said("The office is in Oslo.")])
    eventually(lambda: health() == {"status": "degraded", "failing": ["consolidation"]})
    ((status, message),) = background_checks()
    assert status == "fault" and "consolidation is failing" in message

    sql(db, "ALTER TABLE mislaid RENAME TO cursors")
    eventually(lambda: health() == {"status": "ok"})
    assert len(memory.records(kinds=["fact"]).records) == 1
    assert background_checks() == [("ok", "No background job is failing.")]


@only_sqlite
def test_a_passage_that_the_model_refuses_holds_back_no_other(db, opened):
    class Choosy(Scrambler):
        def embed(self, texts):
            if any("walrus" in text for text in texts):
                raise ValueError("no walruses")
            return super().embed(texts)

    writer = opened(db, model="/no/model")
    note(writer, "The walrus is fed at noon", space="a")
    writer.capture([said(f"Shed {number} is painted") for number in range(10)], space="b")
    memory = opened(db, model=Choosy(), background=True)
    eventually(lambda: memory.stats(space="b").backlog == 0)
    eventually(lambda: "vectors is failing" in background_checks()[0][1])


@only_sqlite
def test_an_idle_store_is_whole_in_its_main_file(db, opened, cli):
    opened(db).stats()
    cli("remember", "Written by another process")

    def copied_alone():
        shutil.rmtree("copy", ignore_errors=True)
        Path("copy").mkdir()
        subprocess.run(["cp", db, "copy/memory.db"], check=True)  # opening it here would drop this process's locks
        return json.loads(cli("stats", "--json", "--db", "copy/memory.db").stdout)["records"] == 1

    eventually(copied_alone, seconds=20)


@only_sqlite
def test_verify_raises_no_alarm_over_what_another_handle_wrote(db, opened):
    checker, writer = opened(db, model="/no/model"), opened(db, model="/no/model")
    note(checker, "The first note")
    for round in range(6):
        for number in range(13 * round):
            note(writer, f"note number {round} {number}")
        assert checker.verify().problems == []
