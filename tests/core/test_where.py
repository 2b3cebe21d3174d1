import pytest

from tests.helpers import note, only_sqlite, refused, texts

DATA = {
    "cheap": {"price": 5, "shop": {"city": "Oslo"}, "on": "2026-01-05", "sizes": [1, 2]},
    "dear": {"price": 100.0, "shop.city": "Bergen", "on": "2026-03-01"},
    "odd": {"price": "100", "shop": {"city.part": {"n": 1}}},
    "flag": {"price": True},
    "bare": None,
}
FOUND = [
    ({"price": {"$gte": 100}}, ["dear"]),
    ({"price": {"$gt": 0, "$lt": 100}}, ["cheap"]),
    ({"price": {"$lte": 5}}, ["cheap"]),
    ({"price": {"$ne": 5}}, ["dear", "flag", "odd"]),
    ({"price": {"$in": [1, 100, None]}}, ["dear"]),
    ({"price": [5, 100]}, ["cheap", "dear"]),
    ({"sizes": [1, 2]}, ["cheap"]),
    ({"on": {"$gt": "2026-02"}, "price": 100}, ["dear"]),
    ({"shop.city": "Oslo"}, ["cheap"]),
    ({"shop.city": {"$ne": "Oslo"}}, ["dear"]),
    ({"shop.city.part.n": 1}, ["odd"]),
    ({"shop": {"city": {"$in": ["Oslo"]}}}, ["cheap"]),
    ({"shop": {"city": "Oslo"}}, ["cheap"]),
    ({"absent": {"$ne": 1}}, []),
    ({"absent": None}, []),
]


def test_where_takes_operators_and_dotted_keys(memory):
    for name, data in DATA.items():
        note(memory, name, data=data)
    assert [(where, sorted(texts(memory.records(where=where)))) for where, _ in FOUND] == FOUND
    assert texts(memory.recall("cheap or dear", where={"price": {"$gt": 5}})) == ["dear"]
    memory.erase(space="personal", where={"on": {"$ne": "2026-01-05"}})
    assert sorted(texts(memory.records())) == ["bare", "cheap", "flag", "odd"]


@only_sqlite
@pytest.mark.parametrize("where", [{"a": {"$like": "x"}}, {"$or": []}, {"a": {"$in": 1}}, {"a": {"b": {"$gt": None}}}])
def test_a_condition_that_is_not_understood_is_refused(memory, where):
    with refused("invalid_argument"):
        memory.forget(space="personal", where=where)


def test_a_record_is_found_by_its_key(memory):
    ana, bo = memory.within("users", "ana"), memory.within("users", "bo")
    for handle, text in ((ana, "Oslo"), (ana, "Bergen"), (bo, "Porto")):
        note(handle, text, key="city")
    assert [ana.get("city").record.text, *texts(ana.records(key="city"))] == ["Bergen", "Bergen"]
    with refused("conflict", "several records"):
        memory.get("city", space="users")
    with refused("not_found"):
        memory.get("city")


def test_an_expiry_changes_in_place(memory):
    id = note(memory, "The door code is new", tier="short")
    resting = note(memory, "Tell the cleaner", derives_from=id)
    assert memory.revise(id, expires_at="2000-01-01").record.standing == "expired"
    record = memory.revise(id, expires_at="never").record
    assert (record.id, record.standing, record.expires_at) == (id, "live", None)
    assert not memory.get(resting).record.stale
    assert memory.revise(id, "The door code is newer", expires_at="2999-01-01").record.expires_at.year == 2999
    assert memory.verify().ok
