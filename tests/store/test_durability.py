import random
import time

WRITER = """
import sys
from remanent import Memory

with Memory(model="/no/model") as memory:
    for i in range(int(sys.argv[2])):
        print(memory.remember(f"walrus w{sys.argv[1]}n{i}").record.id, flush=True)
"""


def test_eight_processes_write_to_a_new_store_at_once_and_lose_nothing(db, spawn, opened):
    writers = [spawn(WRITER, number, 100) for number in range(8)]
    acknowledged = {id for writer in writers for id in writer.stdout.read().split()}
    assert [writer.wait() for writer in writers] == [0] * 8
    memory = opened(db)
    assert {record.id for record in memory.records(limit=1000).records} == acknowledged
    assert {hit.id for hit in memory.recall("walrus", mode="keyword", limit=1000).hits} == acknowledged
    checked = memory.verify()
    assert (len(acknowledged), checked.ok, checked.events, len(checked.signers)) == (800, True, 800, 1)


def test_kill_9_loses_no_acknowledged_record(db, spawn, opened):
    acknowledged = []
    for number in range(6):
        writer = spawn(WRITER, number, 5000)
        acknowledged += [writer.stdout.readline().strip() for _ in range(5)]
        time.sleep(random.Random(number).uniform(0, 0.05))
        writer.kill()
        acknowledged += writer.stdout.read().split()
    memory = opened(db)
    assert all(memory.get(id).record.text.startswith("walrus") for id in acknowledged)
    assert memory.verify().ok
