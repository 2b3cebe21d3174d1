import asyncio
import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import remanent
from remanent import Memory
from remanent.memory import OPERATIONS
from tests.helpers import note, refused, said, texts


def test_every_public_name_exists():
    assert all(getattr(remanent, name) for name in remanent.__all__)


def test_operations_can_be_awaited(memory):
    async def converse():
        await asyncio.gather(*(memory.remember.aio(f"Walrus number {i}") for i in range(5)))
        return await memory.recall.aio("walrus")

    assert len(asyncio.run(converse()).hits) == 5


def test_a_memory_is_shared_between_threads(opened, db):
    memory = opened(db, background=True)
    with ThreadPoolExecutor(8) as pool:
        found = list(
            pool.map(lambda i: note(memory, f"item{i}x") in [h.id for h in memory.recall(f"item{i}x").hits], range(48))
        )
    assert all(found) and memory.verify().events == 48


def test_editors_and_mypy_see_the_types(memory):
    assert "derives_from" in inspect.signature(memory.remember).parameters and "Args:" in memory.remember.__doc__
    Path("program.py").write_text(
        "from remanent import Memory\n"
        "async def main(m: Memory) -> None:\n"
        "    reveal_type(m.recall('q', space='a', kinds=['fact']).hits[0].score)\n"
        "    reveal_type((await m.remember.aio('t')).record.text)\n"
        "    m.recall('q', spcae='a')\n"
    )
    report = subprocess.run([sys.executable, "-m", "mypy", "program.py"], capture_output=True, text=True).stdout
    assert 'float"' in report and 'str"' in report and '"spcae"' in report and "Found 1 error" in report


def test_within_escapes_its_segments(memory):
    names = ["a/b", "a%2Fb", "..", "a", " a", "a ", "/", "\0", 7]
    for name in names:
        memory.within("u", name).remember(f"of {name!r}")
    assert [texts(memory.within("u").within(name).records()) for name in names] == [[f"of {name!r}"] for name in names]
    for segments in ((), ("",), ("u", ""), ("u", None)):
        with refused("invalid_argument"):
            memory.within(*segments)


def test_a_private_record_is_its_authors_alone(memory, agent):
    source = note(agent, "The walrus is a secret", private=True)
    shared = note(agent, "A public conclusion", derives_from=[source])
    assert texts(agent.recall("walrus")) and not texts(memory.recall("walrus"))
    assert memory.remember("The walrus is a secret").similar == []
    agent.forget(source)
    assert source not in str(memory.call("get", id=shared)) + str(memory.call("why", id=shared))
    assert [cause.why for cause in memory.get(shared).record.stale] == ["retracted"]


@pytest.mark.parametrize("name", [name for name, operation in OPERATIONS.items() if operation.access == "admin"])
def test_an_agent_is_no_admin(agent, name):
    with refused("forbidden", "admin"):
        agent.call(name, **OPERATIONS[name].example)


def test_discover_says_what_is_on(memory, opened, db):
    assert memory.discover().features["search"].startswith("hybrid")
    assert opened(db, model="/no/model").discover().features["search"].startswith("keyword only")


def test_an_argument_beats_the_environment_which_beats_the_file(home, opened, monkeypatch):
    home.mkdir()
    (home / "config.toml").write_text('space = "file"\ndb = "other.db"')
    assert opened().remember("x").record.space == "file" and (home / "other.db").exists()
    monkeypatch.setenv("REMANENT_SPACE", "environment")
    assert opened().remember("x").record.space == "environment"
    assert opened(space="argument").capture([said("x")]).added == opened().stats(space="argument").records
    (home / "config.toml").write_text("ofline = true")
    with refused("invalid_argument", "'offline'"):
        Memory()


def test_a_closed_memory_says_so(memory):
    memory.within("a").close()
    memory.stats()
    memory.close()
    with refused("unavailable", "closed"):
        memory.stats()
