"""Random operations by several principals, with the store held to `model.py` after each."""

import os
from collections import Counter
from contextlib import ExitStack
from itertools import count

import hypothesis
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from remanent import Memory, RemanentError
from tests.helpers import refused, said
from tests.reliability.model import Model, Principal, Record

SEEDS = int(os.environ.get("REMANENT_TEST_SEEDS", 0))
SETTINGS = hypothesis.settings(
    max_examples=25 if SEEDS else 6,
    stateful_step_count=50 if SEEDS else 20,
    phases=[hypothesis.Phase.generate, *[hypothesis.Phase.shrink] * bool(SEEDS)],
    suppress_health_check=list(hypothesis.HealthCheck),
    report_multiple_bugs=False,
    deadline=None,
    database=None,
)
TOKENS = {
    "ines": (True, {"acme": "write", "beta": "read"}),
    "bot": (False, {"acme/api": "write", "beta": "write"}),
    "steward": (True, {"acme": "read", "acme/api": "admin"}),
}

WHO = st.sampled_from(["owner", "helper", "ines", "bot", "steward", "tenant", "owner", "helper", "owner"])
SPACE = st.sampled_from(["acme/api", "acme/api", "acme/api", "acme", "acme/api-docs", "beta"])
PICK = st.integers(0, 30)
RARELY = st.sampled_from([False, False, False, False, True])
SETTLING = st.sampled_from(["revise", "reaffirm", "forget", "restore"])
RELATION = st.sampled_from(["derives_from", "derives_from", "supersedes", "invalidates", "related_to"])


class Machine(RuleBasedStateMachine):
    """The owner, an agent and a confined handle open the store itself. The holders of tokens go through a server.

    Each run has top-level spaces of its own, so that runs can share one store and one server.
    """

    def __init__(self, db, url, run, outcomes):
        super().__init__()
        self.db, self.prefix, self.outcomes = db, f"run{run}-", outcomes
        self.model, self.words = Model(), (f"walrus w{number}" for number in count())
        self.tops = [self.prefix + "acme", self.prefix + "beta"]
        self.principals = {
            "owner": Principal("owner", True, dict.fromkeys(self.tops, "admin")),
            "helper": Principal("helper", False, dict.fromkeys(self.tops, "write")),
            "tenant": Principal("owner", True, {self.prefix + "acme/api": "admin"}),
        }
        self.memories, self.local, self.remote = {}, ExitStack(), ExitStack()
        self.reopen()
        for name, (person, grants) in TOKENS.items():
            grants = {self.prefix + space: level for space, level in grants.items()}
            token = self.memories["owner"].token_create(name, grants=grants, person=person).secret
            self.memories[name] = self.remote.enter_context(Memory(url, token=token))
            self.principals[name] = Principal(name, person, grants)
        self.turns = count()

    def teardown(self):
        self.local.close()
        self.remote.close()

    def pick(self, number, among=None):
        """Recent records, and those that still exist, are picked most."""
        records = among or self.model.records
        pool = [record for record in reversed(records) if not record.erased] * 3 + records
        return pool[number % len(pool)]

    def attempt(self, who, refusals, operation, *arguments, **keywords):
        """The result, or None if the call was refused, as it must be exactly when the model says so."""
        self.outcomes[operation, "refused" if refusals else "done"] += 1
        try:
            result = getattr(self.memories[who], operation)(*arguments, **keywords)
        except RemanentError as error:
            if error.code not in refusals:
                raise
            return None
        assert not refusals, f"{who}'s {operation} went through"
        return result

    @initialize()
    def begin_with_a_chain_of_evidence(self):
        """So that even a short run has depth, a source in another space, something private, and a past."""
        self.capture("owner", "beta", "user")
        self.remember("helper", "acme/api", "decision", derives_from=[0])
        self.remember("ines", "acme", "fact", derives_from=[0], key="a")
        self.remember("ines", "acme/api", "note", derives_from=[0], private=True)
        self.remember("owner", "acme/api", "fact", derives_from=[1], key="a")
        self.capture("bot", "acme/api", "assistant")
        self.revise("owner", 0)
        self.forget("owner", 1)

    @rule(
        who=WHO,
        space=SPACE,
        kind=st.sampled_from(["note", "fact", "decision"]),
        derives_from=st.lists(PICK, max_size=2),
        key=st.sampled_from([None, None, "a", "b"]),
        private=RARELY,
        expired=RARELY,
    )
    def remember(self, who, space, kind, derives_from, key=None, private=False, expired=False, ends=()):
        principal, state = self.principals[who], "proposed" if kind == "decision" else None
        text, space = next(self.words), self.prefix + space
        new = Record(text, space, principal.name, principal.origin, kind, private, key, expired, state)
        links = [("derives_from", self.pick(number)) for number in derives_from] + list(ends)
        arguments = {"space": space, "kind": kind, "key": key, "private": private}
        arguments |= {relation: [target.id for name, target in links if name == relation] for relation, _ in links}
        arguments |= {"expires_at": "2001-01-01"} if expired else {}
        if done := self.attempt(
            who, self.model.remember_refusals(principal, new, links), "remember", text, **arguments
        ):
            new.id = done.record.id
            self.model.remember(principal, new, links)

    @rule(
        who=WHO,
        space=st.none() | SPACE,
        relation=st.sampled_from(["supersedes", "invalidates"]),
        number=PICK,
        derives_from=st.lists(PICK, max_size=1),
        private=RARELY,
    )
    def correct(self, who, space, relation, number, derives_from, private):
        old = self.pick(number)
        space = space or old.space.removeprefix(self.prefix)
        self.remember(who, space, "fact", derives_from, private=private, ends=[(relation, old)])

    @rule(who=WHO, space=SPACE, role=st.sampled_from(["user", "assistant", "tool", "system"]))
    def capture(self, who, space, role):
        principal, space = self.principals[who], self.prefix + space
        origin = {"user": principal.origin, "assistant": "agent", "tool": "tool", "system": "service"}[role]
        new = Record(next(self.words), space, principal.name, origin, "turn")
        refusals = self.model.remember_refusals(principal, new, [])
        if done := self.attempt(who, refusals, "capture", [said(new.text, role)], space=space, session="s"):
            (new.id,) = done.ids
            self.model.remember(principal, new, [])

    @rule(who=WHO, number=PICK)
    def revise(self, who, number):
        principal, old, text = self.principals[who], self.pick(number), next(self.words)
        if done := self.attempt(who, self.model.revise_refusals(principal, old), "revise", old.id, text):
            self.model.revise(principal, old, text).id = done.record.id

    @rule(who=WHO, number=PICK, to=st.sampled_from(["rejected", "accepted", "deprecated", "proposed"]))
    def transition(self, who, number, to):
        record = self.pick(number, [record for record in self.model.records if record.kind == "decision"])
        refusals = self.model.transition_refusals(self.principals[who], record, to)
        if done := self.attempt(who, refusals, "transition", record.id, to, reason="agreed"):
            assert done.changed == (record.state != to)
            record.state = to

    @rule(who=WHO, number=PICK)
    def forget(self, who, number):
        record = self.pick(number)
        if done := self.attempt(who, self.principals[who].refusals("write", record), "forget", record.id):
            assert done.affected == [record.id] * (not record.retracted)
            record.retracted = True

    @rule(who=WHO, number=PICK)
    def restore(self, who, number):
        self.restore_one(who, self.pick(number, [r for r in self.model.records if r.retracted or r.expired]))

    def restore_one(self, who, record):
        if done := self.attempt(who, self.principals[who].refusals("write", record), "restore", record.id):
            assert done.affected == [record.id] * (record.retracted or record.expired)
            record.retracted = record.expired = False

    @rule(who=WHO, number=PICK)
    def erase(self, who, number):
        principal, record = self.principals[who], self.pick(number)
        if done := self.attempt(who, self.model.erase_refusals(principal, record), "erase", record.id):
            assert set(done.affected) == {version.id for version in self.model.erase(principal, record)}

    @rule(who=WHO, number=PICK)
    def reaffirm(self, who, number):
        self.reaffirm_one(who, self.pick(number, list(filter(self.model.stale, self.model.records))))

    def reaffirm_one(self, who, record):
        principal = self.principals[who]
        if done := self.attempt(who, principal.refusals("write", record), "reaffirm", record.id):
            assert done.changed == bool(self.model.stale(record))
            self.model.reaffirm(principal, record)

    @rule(number=PICK, steps=st.lists(st.tuples(SETTLING, st.integers(0, 2)), min_size=4, max_size=10))
    def change_and_settle_one_chain_in_any_order(self, number, steps):
        """Picks spread over all records seldom change a source, settle what rests on it, and change it again."""
        chain = [self.pick(number)]
        for _ in range(2):
            self.remember("owner", "acme/api", "note", [self.number_of(chain[-1])])
            chain.append(self.model.records[-1])
        for operation, level in steps:
            record = self.model.head(self.principals["owner"], chain[level])
            if operation == "restore":
                self.restore_one("owner", record)
            elif operation == "reaffirm":
                self.reaffirm_one("owner", record)
            else:
                getattr(self, operation)("owner", self.number_of(record))
            self.model.end_outdated_acceptances()
            self.check_list("owner")

    def number_of(self, record):
        return next(number for number in count() if self.pick(number) is record)

    @rule(who=WHO, first=PICK, relation=RELATION, second=PICK)
    def link(self, who, first, relation, second):
        principal, source, target = self.principals[who], self.pick(first), self.pick(first + second + 1)
        refusals = self.model.link_refusals(principal, source, relation, target)
        if done := self.attempt(who, refusals, "link", source.id, relation, target.id):
            assert done.changed == (not self.model.linked(source, relation, target))
            self.model.link(principal, source, relation, target)

    @precondition(lambda self: self.model.links)
    @rule(who=WHO, number=PICK)
    def unlink(self, who, number):
        link = self.model.links[-1 - number % len(self.model.links)]
        ends = link.source, link.relation, link.target
        refusals = self.model.unlink_refusals(self.principals[who], *ends)
        if done := self.attempt(who, refusals, "unlink", link.source.id, link.relation, link.target.id):
            assert done.changed == bool(self.model.linked(*ends))
            self.model.unlink(*ends)

    @rule()
    def reopen(self):
        self.local.close()
        for who, actor in (("owner", None), ("helper", "helper")):
            self.memories[who] = self.local.enter_context(
                Memory(self.db, actor=actor, model="/no/model", background=False)
            )
        self.memories["tenant"] = self.memories["owner"].within(self.prefix + "acme", "api")

    @invariant()
    def the_store_agrees_with_the_model(self):
        """The owner's list is checked at every step. Everyone takes turns at the other reads."""
        self.outcomes["steps"] += 1
        self.model.end_outdated_acceptances()
        turn = next(self.turns)
        who = list(self.principals)[turn % len(self.principals)]
        for reader in {"owner", who}:
            self.check_list(reader)
        self.check_recall(who)
        self.check_one(who, self.model.records[-1 - turn // 2 % len(self.model.records)])
        if who == "ines":  # she may read just this run's chains, so that is what she verifies
            checked = self.memories[who].verify()
            assert (checked.ok, checked.problems) == (True, []) and checked.events

    def check_list(self, who):
        listed = self.memories[who].records(space=self.everywhere(who), history=True, limit=1000).records
        self.compare(who, listed, self.model.records)

    def check_recall(self, who):
        hits = self.memories[who].recall("walrus", space=self.everywhere(who), mode="keyword", limit=1000).hits
        live = [record for record in self.model.records if self.model.standing(record) == "live"]
        self.compare(who, hits, [record for record in live if record.origin in ("user", "agent")])

    def check_one(self, who, record):
        principal, memory = self.principals[who], self.memories[who]
        if not principal.sees(record):
            for read in (memory.get, memory.why):
                with refused("not_found"):
                    read(record.id)
            return
        self.compare(who, [memory.get(record.id).record], [record])
        assert set(edges(record.id, memory.why(record.id).sources)) == self.model.evidence(principal, record)

    def everywhere(self, who):
        return self.tops if who in ("owner", "helper") else "/"

    def compare(self, who, shown, records):
        principal = self.principals[who]

        def named(source):
            return source.id if source.erased or principal.sees(source) else None

        expected = {
            r.id: (
                (r.text, r.space, r.author, r.origin, r.private, self.model.standing(r), r.state),
                Counter((named(source), why) for source, why in self.model.stale(r)),
                {named(link.target) for link in self.model.out_of(r, "derives_from")} - {None},
            )
            for r in filter(principal.sees, records)
        }
        assert len(shown) == len({r.id for r in shown})
        assert {
            r.id: (
                (r.text, r.space, r.author, r.origin, r.private, r.standing, r.state),
                Counter((cause.id, cause.why) for cause in r.stale),
                set(r.sources),
            )
            for r in shown
        } == expected, f"as {who} reads it"


def edges(parent, nodes):
    for node in nodes:
        yield parent, node.id
        yield from edges(node.id, node.sources)


@pytest.mark.parametrize("seed", range(SEEDS or 1))
def test_random_operations_keep_standing_staleness_and_access_as_documented(db, serve, opened, seed):
    url, runs, outcomes = serve(REMANENT_MODEL="/no/model").url, count(), Counter()
    seed = 2 * seed + ("://" in db)  # other runs on each database, which doubles what is tried
    run_state_machine_as_test(hypothesis.seed(seed)(lambda: Machine(db, url, next(runs), outcomes)), settings=SETTINGS)
    assert opened(db).verify().problems == []
    print(f"{outcomes.pop('steps')} steps: {dict(sorted(outcomes.items()))}")
