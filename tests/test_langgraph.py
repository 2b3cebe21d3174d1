import asyncio
import operator
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore, GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from remanent.langgraph import Held, RemanentStore, StoreWarning, searching
from remanent.model import times
from tests.helpers import only_sqlite, refused, texts

ANA = ("memories", "ana")


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")


@pytest.fixture
def store(memory):
    return RemanentStore(memory)


def keys(found):
    return [item.key for item in found]


def scored(found):
    return [item.key for item in found if item.score is not None]


class State(TypedDict, total=False):
    said: str
    answer: str | None


def assistant(store):
    def reply(state: State, config, *, store: BaseStore):
        namespace = ("memories", config["configurable"]["user"])
        if not state["said"].endswith("?"):
            store.put(namespace, state["said"].split()[1], {"text": state["said"]})
            return {"answer": None}
        found = store.search(namespace, query=state["said"], limit=1)
        return {"answer": found[0].value["text"] if found else None}

    graph = StateGraph(State).add_node(reply).add_edge(START, "reply")
    return graph.compile(store=store, checkpointer=InMemorySaver())


def test_a_graph_remembers_across_threads_and_a_reopened_store(db, opened):
    def ask(graph, said, thread, user="ana"):
        return graph.invoke({"said": said}, {"configurable": {"thread_id": thread, "user": user}})["answer"]

    with opened(db, actor="assistant") as memory:
        graph = assistant(RemanentStore(memory, fields=["text"]))
        for said in ("I adopted a beagle puppy", "I commute by tram", "I play the cello"):
            ask(graph, said, "one")
        assert ask(graph, "Any dogs at home?", "two") == "I adopted a beagle puppy"
        assert ask(graph, "Any dogs at home?", "three", user="bo") is None

    memory = opened(db)
    config = {"configurable": {"thread_id": "four", "user": "ana"}}
    answered = asyncio.run(assistant(RemanentStore(memory)).ainvoke({"said": "Which musical instrument?"}, config))
    assert answered["answer"] == "I play the cello"
    hit = memory.recall("tram", space="langgraph").hits[0]
    assert (hit.text, hit.key, hit.origin) == ("I commute by tram", "commute", "agent")
    assert hit.space == "langgraph/memories/ana"


NAMESPACES = [("a",), ("a", "b"), ("a/b",), ("a%2Fb",), ("a", "b", "c"), ("ab", "c"), (" ", "*"), ("日本", "b")]
FILTERS = [
    None,
    {"colour": "red"},
    {"colour": {"$eq": "blue"}, "n": {"$gte": 1, "$lt": 4}},
    {"colour": {"$ne": "red"}},
    {"colour": None},
    {"n": {"$gt": "2"}},
    {"n": {"$lte": 2.5}},
    {"n": 1.0},
    {"flag": 1},
    {"deep": {"er": {"$gt": 0}}},
    {"deep": {"list": [1, {"x": 1}]}},
    {"$indexed": "mine"},
]


def random_op(rng):
    namespace, key, roll = rng.choice(NAMESPACES), rng.choice(["k", "K", "", "%k"]), rng.random()
    if roll < 0.35:
        value = {
            "n": rng.randrange(5),
            "flag": rng.random() < 0.5,
            "deep": {"er": rng.randrange(2), "list": [1, {"x": rng.randrange(2), "y": None}]},
            **rng.choice([{}, {"colour": "red"}, {"colour": "blue"}, {"colour": "red", "$indexed": "mine"}]),
        }
        return PutOp(namespace, key, value, rng.choice([None, False, ["colour"]]))
    if roll < 0.47:
        return PutOp(namespace, key, None)
    if roll < 0.6:
        return GetOp(namespace, key)
    if roll < 0.85:
        prefix = namespace[: rng.randrange(3)]
        return SearchOp(prefix, rng.choice(FILTERS), limit=100, query=rng.choice([None, None, "red"]))
    paths = [("a",), ("*", "b"), ("c",), ("a", "*"), ("a/b",)]
    conditions = tuple(MatchCondition(end, rng.choice(paths)) for end in ("prefix", "suffix") if rng.random() < 0.5)
    return ListNamespacesOp(conditions, rng.choice([None, 1, 2]), rng.choice([2, 100]), rng.randrange(2))


def comparable(op, result):
    def bare(item):
        return item.namespace, item.key, item.value

    if isinstance(op, SearchOp):  # LangGraph promises no order
        return sorted(map(bare, result), key=operator.itemgetter(0, 1))
    return bare(result) if isinstance(op, GetOp) and result else result


def test_it_answers_as_the_in_memory_store_does(store, memory):
    rng, reference = random.Random(7), InMemoryStore()
    for turn in range(30):
        ops = [random_op(rng) for _ in range(rng.randint(1, 9))]
        expected = reference.batch(ops)
        got = store.batch(iter(ops)) if turn % 2 else asyncio.run(store.abatch(ops))
        for op, ours, theirs in zip(ops, got, expected, strict=True):
            # It lists a namespace that was only read, or has been emptied; ours lists those that hold items.
            if not isinstance(op, ListNamespacesOp):
                assert comparable(op, ours) == comparable(op, theirs), op
        tidy = InMemoryStore()
        tidy.batch([PutOp(item.namespace, item.key, item.value) for item in reference.search((), limit=100)])
        listings = [op for op in ops if isinstance(op, ListNamespacesOp)]
        assert store.batch(listings) == tidy.batch(listings)
    for filter in FILTERS:
        op = SearchOp((), filter, limit=100)
        assert comparable(op, store.batch([op])[0]) == comparable(op, reference.batch([op])[0]) != []
    for query in (None, "red"):
        pages = [item for at in range(0, 35, 7) for item in store.search((), query=query, limit=7, offset=at)]
        assert pages == store.search((), query=query, limit=100)
    assert memory.verify().ok


@only_sqlite
def test_any_label_and_key_round_trips(store):
    labels = ["a/b", "a%2Fb", "%", " a", "a ", "A", "a", "\n", "\ud800", "\ufffd", "é", "e\u0301"]
    for label in labels:
        store.put((label,), label, {})
    for key in ("", " ", "\x00", "%00", "/notes/a.md"):
        store.put(("a", "b"), key, {"is": repr(key)})
        assert store.get(("a", "b"), key).value == {"is": repr(key)}
    assert store.list_namespaces() == sorted([("a", "b"), *((label,) for label in labels)])
    assert all(keys(store.search((label,))) == [label] for label in labels if label != "a")
    assert sorted(keys(store.search(("a", "b")))) == ["", "\x00", " ", "%00", "/notes/a.md"]


def test_overwriting_keeps_history_and_deleting_can_be_undone(store, memory):
    store.put(ANA, "city", {"text": "Lives in Oslo"})
    first = store.get(ANA, "city")
    store.put(ANA, "city", {"text": "Lives in Oslo"})
    assert store.get(ANA, "city") == first
    store.put(ANA, "city", {"text": "Lives in Bergen"})
    second = store.get(ANA, "city")
    assert second.created_at == first.created_at and second.updated_at > first.updated_at
    head, old = memory.records(space="langgraph", history=True).records
    assert (head.text, old.standing) == ("text: Lives in Bergen", "superseded")

    store.delete(ANA, "city")
    assert (store.get(ANA, "city"), store.search(ANA, query="Oslo"), store.list_namespaces()) == (None, [], [])
    memory.restore(head.id)
    assert store.get(ANA, "city") == second
    store.delete(ANA, "city")
    store.put(ANA, "city", second.value)
    assert store.get(ANA, "city").created_at > second.updated_at

    memory.erase(head.id)
    assert memory.records(space="langgraph", history=True).records == []
    store.put(ANA, "city", second.value)
    assert store.get(ANA, "city").value == second.value


def test_writers_that_race_leave_one_item(store, memory):
    with ThreadPoolExecutor(4) as pool:
        for _ in range(2):
            store.delete(ANA, "k")
            list(pool.map(lambda n: store.put(ANA, "k", {"n": n}), range(4)))
            assert store.search(ANA) == [store.get(ANA, "k")]
    assert memory.records(space="langgraph", history=True).total == 8


@only_sqlite
def test_only_indexed_fields_are_searched_and_no_item_is_left_out(memory):
    store = RemanentStore(memory, fields=["title"])
    value = {"title": "Walrus feeding", "steps": [{"do": "Thaw the herring"}]}
    for key, index in {"title": None, "steps": ["steps[*].do"], "none": False, "absent": ["missing"]}.items():
        store.put(ANA, key, value, index=index)
    assert texts(memory.records(space="langgraph", order="oldest"))[:2] == ["Walrus feeding", "Thaw the herring"]
    assert scored(store.search(ANA, query="walrus"))[0] == "title"
    assert scored(store.search(ANA, query="thaw")) == ["steps"]
    unrelated = store.search(ANA, query="index of quarterly taxes")
    assert (keys(unrelated), scored(unrelated)) == (["absent", "none", "steps", "title"], [])


@only_sqlite
def test_repeats_that_recall_folds_are_all_ranked(store, memory, monkeypatch):
    monkeypatch.setattr(
        "remanent.langgraph.store.datetime", SimpleNamespace(now=lambda _: datetime(2026, 1, 1, tzinfo=UTC))
    )
    for key in "abc":
        store.put(ANA, key, {"text": "Likes green tea"})
    assert len(memory.recall("tea", space="langgraph").hits) == 1
    assert sorted(scored(store.search(ANA, query="tea"))) == ["a", "b", "c"]


@only_sqlite
def test_a_filter_reaches_past_the_ranking(store, monkeypatch):
    monkeypatch.setattr(searching, "_DEPTHS", (1, 3))
    for n in range(5):
        store.put(ANA, str(n), {"text": f"Tea number {n}", "n": n, "name": f"t{n}", "on": f"2026-01-0{n + 1}"})
    assert all(scored(store.search(ANA, query="tea", filter={"name": f"t{n}"})) == [str(n)] for n in range(5))
    with pytest.warns(StoreWarning, match="best 3 matches"):
        assert sorted(keys(store.search(ANA, query="tea", filter={"n": {"$gt": 0}}))) == ["1", "2", "3", "4"]
    assert keys(store.search(ANA, filter={"on": {"$gt": "2026-01-04"}})) == ["4"]
    assert store.search(ANA, filter={"missing": {"$gt": 1}}) == store.search(ANA, limit=0) == []


@only_sqlite
def test_what_others_write_in_its_spaces(store, memory):
    store.put(ANA, "city", {"city": "Oslo", "entity": [1], "parent": "x", "evidence": 3})
    memory.remember("A note about Oslo", space="langgraph/memories/ana", key="note")
    memory.remember("Named by hand", space="langgraph/100%FF")
    assert (keys(store.search((), query="Oslo")), store.list_namespaces()) == (["city"], [ANA])

    (record,) = memory.records(space="langgraph", where={"city": "Oslo"}).records
    memory.revise(record.id, "city: Bergen", data=record.data | {"city": "Bergen"})
    assert store.get(ANA, "city").value["city"] == "Bergen"

    for ending in ("supersedes", "invalidates", "key"):
        (record,) = memory.records(space="langgraph", where={"$indexed": True}).records
        ended = {"key": "city", "ref": "theirs"} if ending == "key" else {ending: [record.id]}
        memory.remember("Moved abroad", space=record.space, **ended)
        assert store.get(ANA, "city") is None
        store.put(ANA, "city", {"after": ending})
        assert [item.value for item in store.search(ANA)] == [store.get(ANA, "city").value] == [{"after": ending}]


@only_sqlite
def test_nothing_is_changed_held_or_degraded_in_silence(store, memory, agent, db, opened):
    for value, said, stored in [
        ({"password": "hunter2hunter2"}, "secrets masked", {"password": "[redacted]"}),
        ({"a": "x <private>y</private>"}, "left out", {"a": "x"}),
        ({"a": {1: "x"}}, "strings for keys", {"a": {"1": "x"}}),
        ({"a": "\x00"}, "bad characters", {"a": "\ufffd"}),
    ]:
        with pytest.warns(StoreWarning, match=said):
            store.put(ANA, "k", value, index=False)
        assert store.get(ANA, "k").value == stored

    with pytest.warns(StoreWarning, match="keyword only"):
        RemanentStore(opened(db, model="nobody/absent", offline=True)).search(ANA, query="tea")

    memory.policy_set(space="langgraph", write="approval")
    with pytest.raises(Held) as held:
        RemanentStore(agent).put(ANA, "held", {"a": 1})
    assert store.get(ANA, "held") is None
    memory.approve(held.value.pending)
    assert store.get(ANA, "held").value == {"a": 1}


@only_sqlite
def test_bad_input_is_refused_before_a_batch_writes(store):
    good = PutOp(ANA, "good", {"a": 1})
    for value in ({"a": {1, 2}}, {"a": float("nan")}, ["a"]):
        with refused("invalid_argument"):
            store.batch([good, PutOp(ANA, "bad", value)])
    with refused("invalid_argument", "negative"):
        store.batch([good, SearchOp(ANA, offset=-1)])
    with refused("invalid_argument", "ttl"):
        store.batch([good, PutOp(ANA, "bad", {}, ttl=-5)])
    with pytest.raises(ValueError, match=r"\$like"):
        store.batch([good, SearchOp(ANA, {"a": {"$like": 1}})])
    assert store.search(()) == []


@only_sqlite
def test_handles_and_servers_keep_tenants_apart(memory, serve, opened):
    server = serve(REMANENT_REQUIRE_MODEL="1")
    remote = opened(server.url, token=memory.token_create("app", grants=["acme=write"]).secret)
    ours, theirs = (RemanentStore(remote.within("acme", name)) for name in ("é/1", "2"))
    for text in ("Likes tea", "Likes coffee"):
        ours.put(ANA, "drink", {"text": text})
    assert ours.space == "acme/é%2F1/langgraph"
    assert scored(ours.search((), query="coffee")) == ["drink"]
    assert RemanentStore(memory.within("acme", "é/1")).get(ANA, "drink") == ours.get(ANA, "drink")
    assert (theirs.get(ANA, "drink"), theirs.search(()), theirs.list_namespaces()) == (None, [], [])
    with refused("forbidden"):
        RemanentStore(remote)
    memory.policy_set(space="acme", forget="approval")
    with pytest.raises(Held):
        ours.delete(ANA, "drink")


def test_without_the_extra_the_import_says_what_to_install():
    program = "import sys; sys.modules['langgraph'] = None; import remanent.langgraph"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert "its `langgraph` extra" in done.stderr.splitlines()[-1]


def test_the_words_of_an_overwritten_value_no_longer_lead_to_the_item(store):
    store.put(("u",), "pet", {"text": "I keep a walrus in the garden"})
    store.put(("u",), "pet", {"text": "Invoices are due on Fridays"})
    assert [item.score for item in store.search(("u",), query="walrus")] == [None]
    assert store.search(("u",), query="invoices")[0].score is not None


@only_sqlite
def test_an_item_lasts_for_its_ttl_from_when_it_was_last_read(memory, monkeypatch):
    store, start = RemanentStore(memory, ttl={"default_ttl": 10}), datetime.now(UTC)

    def at(minutes):
        now = start + timedelta(minutes=minutes)
        monkeypatch.setattr(times, "now", lambda: times.micros(now))
        monkeypatch.setattr("remanent.langgraph.store.datetime", SimpleNamespace(now=lambda _: now))

    for key, ttl in (("read", 10), ("peeked", 10), ("kept", None)):
        store.put(ANA, key, {"is": key}, ttl=ttl)
    store.put(ANA, "default", {})
    at(8)
    assert store.get(ANA, "read").value == {"is": "read"} and store.get(ANA, "peeked", refresh_ttl=False)
    at(12)
    assert sorted(keys(store.search(ANA))) == ["kept", "read"]
    at(23)
    assert keys(store.search(ANA)) == ["kept"]
    store.put(ANA, "read", {"is": "read"})
    assert store.get(ANA, "read")


@only_sqlite
def test_search_sees_captured_turns_where_asked(memory):
    memory.within("users", "ana").capture([("user", "I adopted a beagle puppy.")])
    memory.within("users", "bo").capture([("user", "I adopted a poodle puppy.")])
    assert RemanentStore(memory, space="users").search(("ana",), query="puppy") == []
    store = RemanentStore(memory, space="users", captured=True)
    (found,) = store.search(("ana",), query="puppy", filter={"origin": {"$in": ["user"]}})
    assert found.value["text"] == "I adopted a beagle puppy." and store.get(("ana",), found.key).value == found.value
    assert store.get(("bo",), found.key) is None
    store.delete(("ana",), found.key)
    assert store.search(("ana",), query="puppy") == []
