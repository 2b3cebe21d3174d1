import json
import os
import random
from itertools import count, permutations
from pathlib import Path

import pytest

from remanent import Guard, RemanentError
from remanent.capabilities.peers import bundles
from remanent.store.keys import SigningKey
from tests.helpers import everything_stored, note, only_sqlite, refused, said, stale, texts

NUMBERS = count()


@pytest.fixture
def stores(opened, db):
    """Three stores with their own keys, each enrolled with the others. The first is on the database under test."""
    made = {name: opened(db if name == "a" else f"{name}.db", home=name, space="acme") for name in "abc"}
    for one, other in permutations(made, 2):
        made[one].peer_add(other, keys=made[other].peers().public_key, space="acme")
    return made


def sent(stores, source, target):
    stores[source].sync(target, send=(path := f"{next(NUMBERS)}.bundle"))
    return path


def push(stores, source, target):
    return stores[target].sync(source, receive=sent(stores, source, target))


def settle(stores):
    while sum(push(stores, *pair).applied for pair in permutations(stores, 2)):
        pass


def beliefs(memory):
    records = memory.records(history=True, limit=1000).records
    return {
        r.id: (r.text, r.standing, r.state, sorted(r.sources), r.stale, sorted({d.id for d in r.contradictions}))
        for r in records
        if r.kind != "contradiction" or (r.standing, r.state) == ("live", "open")
    }


def test_what_a_peer_says_keeps_its_signer_and_never_passes_for_the_users_own(stores):
    a, b, c = stores.values()
    (turn,) = a.capture([said("I like walruses")]).ids
    insight = a.reflect("Likes animals", derives_from=[turn]).record
    for kept in ({"private": True}, {"space": "personal"}):
        note(a, "Stays at home", **kept)
    assert push(stores, "a", "b").applied == push(stores, "b", "c").applied == 2
    assert "Stays at home" not in "".join(path.read_text() for path in Path().glob("*.bundle"))
    arrived = c.get(insight.id)
    assert (arrived.record.signer, arrived.record.peer, arrived.record.arrival_depth) == (insight.signer, "b", 1)
    assert {arrived.record.attestation, arrived.links[0].attestation} == {"peer_attested"}
    assert (b.get(turn).record.origin, c.get(turn).record.author) == ("agent", "owner@a@b")
    b.peer_add("a", relay=True)
    (later,) = a.capture([said("And seals")]).ids
    a.forget(turn)
    settle(stores)
    assert b.get(later).record.origin == "user" and stale(c, insight.id) == {(turn, "retracted")}


def test_replayed_forged_and_out_of_scope_events_are_refused(stores):
    a, b, _ = stores.values()
    note(a, "One")
    assert b.sync("a", receive=(first := sent(stores, "a", "b"))).applied == 1
    assert b.sync("a", receive=first).refused == {"replayed": 1}
    assert b.sync("c", receive=first).refused == {"forged": 1}
    push(stores, "b", "a")
    note(a, "Two")
    key, second = SigningKey(Path("a")), Path(sent(stores, "a", "b")).read_text()
    Path("edited").write_text(second.replace("Two", "Owt"))
    bundle = bundles.unseal(second, [key.public.hex()])
    next(iter(bundle.events["acme"][0].rows.values()))["text"] = "Owt"
    Path("resealed").write_text(bundles.seal(bundle, key.public, key.sign))
    assert [b.sync("a", receive=name).refused for name in ("edited", "resealed")] == [{"forged": 1}] * 2
    a.peer_add("b", space="other")
    note(a, "Three", space="other")
    outcome = push(stores, "a", "b")
    assert (outcome.refused, outcome.failed, texts(b.records(space="/"))) == ({"out_of_scope": 1}, True, ["Two", "One"])
    a.key_rotate()
    assert push(stores, "a", "b").refused == {"forged": 1} and b.verify().ok


def test_concurrent_changes_become_a_contradiction_whichever_came_last(stores):
    a, b, c = stores.values()
    fact, decision = note(a, "Port 80"), note(a, "Use Kafka", kind="decision")
    settle(stores)
    ours, theirs = a.revise(fact, "Port 81").record.id, b.revise(fact, "Port 82").record.id
    a.transition(decision, "accepted")
    b.transition(decision, "rejected")
    settle(stores)
    assert beliefs(a) == beliefs(b) == beliefs(c) and len(push(stores, "a", "c").contradictions) == 2
    (dispute,) = c.get(ours).record.contradictions
    assert (dispute.id, c.get(decision).record.state) == (theirs, "proposed")
    c.transition(dispute.contradiction, "old" if ours < theirs else "new")
    c.transition(decision, "accepted")
    settle(stores)
    assert sorted(texts(b.records(kinds=["note", "decision"]))) == ["Port 81", "Use Kafka"]
    assert push(stores, "a", "b").contradictions == [] and beliefs(a) == beliefs(b) == beliefs(c)


def test_erasing_beats_forgetting_which_beats_restoring(stores):
    a, b, c = stores.values()
    kept, erased = note(a, "Walrus"), note(a, "Secret")
    a.forget(kept)
    settle(stores)
    a.restore(kept)
    a.forget(kept)
    b.restore(kept)
    a.erase(erased)
    b.forget(erased)
    c.revise(erased, "Secret, revised")
    settle(stores)
    assert [[(r.id, r.standing) for r in s.records(history=True).records] for s in (a, b, c)] == [
        [(kept, "retracted")]
    ] * 3
    c.restore(kept)
    settle(stores)
    assert texts(a.records()) == ["Walrus"]


def test_local_policy_holds_an_event_back_until_an_admin_lets_it_in(stores):
    a, b, _ = stores.values()
    theirs = note(b, "Theirs")
    push(stores, "b", "a")
    b.policy_set(forget="author", write="author")
    a.link(note(a, "Own"), "related_to", revised := a.revise(theirs, "Changed").record.id)
    assert (push(stores, "a", "b").waiting, sorted(texts(b.records()))) == (2, ["Own", "Theirs"])
    assert sorted(letter.reason.partition(":")[0] for letter in b.dead_letters().letters) == ["forbidden", "not_found"]
    assert b.dead_letter_retry().letters == [] and len(b.get(revised).links) == 2


def test_two_devices_of_one_person_sync_through_a_server(memory, opened, serve):
    server, token = serve(), memory.token_create("ines", grants=["acme=write"]).secret
    devices = [opened(f"{name}.db", home=name, space="acme") for name in ("laptop", "desktop")]
    for device in devices:
        memory.peer_add("ines", keys=device.peers().public_key, space="acme")
        device.peer_add("team", keys=memory.peers().public_key, space="acme", url=server.url)
    laptop, desktop = devices
    for number in range(210):
        laptop.capture([said(f"Turn {number}")])
    note(memory, "From the team", space="acme")
    first = laptop.sync("team", token=token)
    assert (first.sent, first.applied, first.refused) == (210, 1, {})
    assert (desktop.sync("team", token=token).applied, desktop.stats().records) == (211, 211)
    assert laptop.sync("team", token=token).model_dump(include={"sent", "applied"}) == {"sent": 0, "applied": 0}
    memory.peer_remove("ines", keys=laptop.peers().public_key)
    assert laptop.sync("team", token=token).failed and not desktop.sync("team", token=token).failed
    with refused("unauthenticated"):
        desktop.sync("team")


@only_sqlite
@pytest.mark.parametrize("seed", range(int(os.environ.get("REMANENT_TEST_SEEDS", 4))))
def test_three_stores_converge_whatever_is_dropped_or_repeated(stores, seed):
    pick, in_flight = random.Random(seed), []
    for store in stores.values():
        store.policy_set(max_depth=2, records_per_day=10_000)
    for step in range(90):
        store = stores[name := pick.choice("abc")]
        known = sorted(store.records(history=True, limit=1000).records, key=lambda record: record.text)
        id = pick.choice(known).id if known else note(store, f"{step} first")
        moves = [
            lambda: store.remember(f"{step} new", kind=pick.choice(["note", "decision"]), key=pick.choice([None, "k"])),
            lambda: store.remember(f"{step} resting", derives_from=[id]),
            lambda: store.revise(id, f"{step} revised"),
            lambda: store.forget(id),
            lambda: store.restore(id),
            lambda: store.transition(id, pick.choice(["accepted", "rejected", "proposed"]), reason="why"),
            lambda: store.erase(id),
            lambda: in_flight.append((name, to := pick.choice("abc".replace(name, "")), sent(stores, name, to))),
            lambda: in_flight and stores[(batch := pick.choice(in_flight))[1]].sync(batch[0], receive=batch[2]),
        ]
        try:
            if not (known and store.get(id).record.kind == "contradiction"):
                pick.choices(moves, [3, 2, 4, 2, 2, 3, 0.4, 5, 7])[0]()
        except RemanentError as error:
            assert error.code in ("conflict", "invalid_transition")
    settle(stores)
    a, b, c = map(beliefs, stores.values())
    assert a == b == c and len(a) > 5
    assert all(store.verify().ok and not store.dead_letters().letters for store in stores.values())


def test_retention_guards_and_erasure_hold_against_a_peer(stores, opened, db):
    a, b, _ = stores.values()
    a.policy_set(retention={"turn": 30})
    b.capture([said("I prefer tabs. How did the gnu go?", at="2020-01-01"), said("Quite so, it did", at="2020-01-01")])
    push(stores, "b", "a")
    assert a.maintain().erased == 2 and b.consolidate()
    copy = b.share(source := note(b, "The okapi is wrong", space="personal"), "acme").record.id
    push(stores, "b", "a")
    assert {(r.kind, bool(r.stale)) for r in a.records().records} == {("preference", False), ("note", False)}
    for change, standing in ((b.forget, "retracted"), (b.restore, "live")):
        change(source)
        push(stores, "b", "a")
        assert a.get(copy).record.standing == standing
    b.erase(source)
    guarded = opened(db, home="a", guards=[Guard("pre_erase", lambda event: {"action": "deny"})])
    assert guarded.sync("b", receive=sent(stores, "b", "a")).waiting == 1 and a.get(copy)
    assert a.dead_letter_retry().letters == []
    assert not any(b"okapi" in path.read_bytes() for path in Path("../home").glob("memory.db*"))


@pytest.mark.parametrize("kept", [{"space": "personal"}, {"private": True}])
def test_peers_learn_that_a_record_is_stale_through_a_source_they_lack(stores, kept):
    a, b, c = stores.values()
    source = note(a, "The secret budget is large", **kept)
    shared = note(a, "We can hire", derives_from=[source])
    above = note(a, "Post the advert", derives_from=[shared])

    def seen_elsewhere():
        push(stores, "a", "b"), push(stores, "b", "c")
        (seen,) = {frozenset(stale(memory, id)) for memory in (b, c) for id in (shared, above)}
        assert len(c.records(stale=True).records) == 2 * len(seen)
        return seen

    assert seen_elsewhere() == set()
    a.forget(source)
    assert seen_elsewhere() == {(None, "retracted")}
    a.restore(source)
    assert seen_elsewhere() == set()
    for _ in range(2):
        source = a.revise(source, "The secret budget is small").record.id
        assert seen_elsewhere() == {(None, "superseded")}
        a.reaffirm(shared)
        assert seen_elsewhere() == set()
    a.erase(source)
    assert seen_elsewhere() == {(None, "erased")}
    assert b.reaffirm(shared).record.stale == []
    settle(stores)
    assert "secret" not in "".join(path.read_text() for path in Path().glob("*.bundle"))
    assert all(memory.verify().ok for memory in stores.values())


@pytest.mark.parametrize("had_it", [False, True])
def test_peers_agree_on_what_an_erasure_leaves(stores, had_it):
    a, b, _ = stores.values()
    turns = [a.capture([said("The office is in Oslo.", at=f"2025-03-0{n}")], session=str(n)).ids[0] for n in (1, 2)]
    a.consolidate()
    note(a, "Billing", kind="effort", ref="billing")
    finding = note(a, "Zephyrine broke the ledger on a Friday night", kind="finding", effort="billing")
    a.compact("billing", "One thing was found.")
    a.revise(note(a, "Zephyrine broke the ledger on a Friday night!", derives_from=[finding]), "Mend the books")
    a.forget(note(a, "All is well"), reason="Zephyrine broke the ledger")
    if had_it:
        settle(stores)
    for id in (turns[0], finding):
        a.erase(id)
    settle(stores)
    assert beliefs(a) == beliefs(b) and {"Mend the books", "One thing was found."} < set(texts(b.records()))
    assert b.records(kinds=["fact"]).total == 1 and b.dead_letters().letters == []
    assert "zephyrine" not in everything_stored("b.db").lower() and b.verify().ok


def test_a_bundle_verifies_from_a_public_key_alone(memory, opened, cli):
    memory.erase(note(memory, "Erased"))
    for number in range(3):
        note(memory, f"Walrus {number}")
    key = memory.key_rotate().public_key
    memory.bundle_export("audit.bundle")
    auditor = opened("none.db", home="auditor", lazy=True)
    verified = auditor.bundle_verify("audit.bundle", keys=key)
    assert (verified.ok, verified.events, Path("none.db").exists()) == (
        True,
        5,
        False,
    ) and "1 record" in verified.degraded[0]
    assert not auditor.bundle_verify("audit.bundle", keys="0" * 64).ok
    Path("audit.bundle").write_text(Path("audit.bundle").read_text().replace("Walrus 1", "Walrus 9"))
    assert json.loads(cli("bundle-verify", "audit.bundle", "--key", key, "--json", status=1).stdout)["problems"]
