from pathlib import Path

import pytest

from tests.helpers import note, refused, said, sql, texts


@pytest.fixture
def history(memory):
    first = note(memory, "first")
    note(memory, "second", derives_from=[first])
    memory.forget(first, reason="why not")
    memory.capture([said("last")])
    checked = memory.verify()
    assert (checked.ok, checked.events, checked.degraded) == (True, 4, [])
    return first


def test_recover_goes_back_to_a_backup_and_journals_it(memory, history, opened, db):
    assert memory.backup("backup.db").events == 4
    memory.remember("The walrus came later")
    memory.remember("So did this space", space="other")
    watcher = opened(db)
    assert texts(watcher.recall("walrus"))
    recovered = memory.recover("backup.db")
    assert texts(watcher.recall("walrus")) == [] and texts(watcher.recall("second"))[0] == "second"
    checked = memory.verify()
    assert (checked.ok, checked.events, checked.degraded) == (True, 6, [])
    assert "rewound_from" in str(sql(db, "SELECT body FROM events"))
    assert texts(opened(recovered.previous).recall("walrus"))


def test_recover_refuses_what_is_no_sound_backup(memory, history):
    memory.backup("edited.db")
    sql("edited.db", "UPDATE records SET text = 'edited'")
    Path("junk.db").write_text("junk" * 500)
    for path in ("edited.db", "junk.db", "missing.db"):
        with refused("unreadable_input"):
            memory.recover(path)
    assert memory.verify().events == 4


def test_migrate_moves_a_whole_store_there_and_back(opened, new_postgres):
    def seen(memory):
        found = memory.call("recall", query="where do we work?", space="/")
        checked = memory.verify()
        assert (checked.ok, checked.degraded, memory.stats().backlog) == (True, [], 0)
        return (
            [hit["id"] for hit in found["hits"]],
            memory.call("records", space="/", history=True),
            memory.call("tokens"),
            checked.events,
        )

    source = opened("source.db")
    source.capture([said("Our office is in Oslo"), said("Noted", "assistant")], space="a")
    source.revise(note(source, "The office is in Oslo", space="b"), "The office is in Bergen")
    source.erase(note(source, "gone"))
    source.token_create("bot", grants=["a=read"])
    source.index()
    url = new_postgres()
    assert source.migrate(url).database == "postgresql"
    there = opened(url)
    assert seen(there) == seen(source)
    there.remember("Written on PostgreSQL")
    there.index()
    there.migrate("back.db")
    assert seen(opened("back.db")) == seen(there)
    rehearsal = new_postgres()
    there.migrate(rehearsal)
    opened(rehearsal).remember("Written on the copy alone")
    assert there.verify().ok
    with refused("conflict", "already holds"):
        source.migrate(url)
