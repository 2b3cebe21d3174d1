"""The journalled tables, a class for each.

A row's *content* never changes, and the journal holds a salted hash of it. Its *status* columns hold nothing that a
caller wrote, so the journal holds their values. *Derived* columns serve the index and are rebuilt from the rest.
"""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any, ClassVar, Literal, Self, cast

from pydantic_core import to_jsonable_python

from remanent.model import efforts, fading, text
from remanent.model.callers import Origin, Role
from remanent.model.ids import new_id
from remanent.model.relations import Standing
from remanent.model.text import canonical, digest_of
from remanent.store.database import Params, Transaction

SUSPENDED = 0
"""Marks a token that came back from a backup, and may have been revoked since."""


def new_salt() -> str:
    return os.urandom(16).hex()


def pack(value: Any) -> str | None:
    """Return a list or mapping as canonical JSON for a column, or None if it is empty."""
    return canonical(to_jsonable_python(value)) if value else None


@dataclass(kw_only=True, slots=True)
class Row:
    TABLE: ClassVar[str]
    STATUS: ClassVar[tuple[str, ...]] = ()
    DERIVED: ClassVar[tuple[str, ...]] = ()

    chain: int = 0
    id: str = field(default_factory=new_id)
    salt: str = field(default_factory=new_salt)

    @classmethod
    def select(cls, tx: Transaction, condition: str, params: Params = ()) -> list[Self]:
        """Return the rows that meet an SQL condition, in which this table has the alias `r`."""
        found = tx.rows(f"SELECT r.{', r.'.join(columns(cls))} FROM {tx.table(cls.TABLE)} r WHERE {condition}", params)
        return list(map(_maker(cls.TABLE), found))

    @classmethod
    def insert(cls, tx: Transaction, rows: Sequence[Self]) -> None:
        names = [name for name in columns(cls) if name != "n"]
        sql = f"INSERT INTO {cls.TABLE} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
        tx.many(sql, map(attrgetter(*names), rows))

    def content(self) -> dict[str, Any]:
        """Return the content columns. Nulls are left out, so that adding a column changes no existing digest."""
        return {name: value for name in _content_columns(self.TABLE) if (value := getattr(self, name)) is not None}

    def digest(self) -> str:
        return digest_of(self.content())

    def status(self) -> dict[str, Any]:
        return {name: value for name in self.STATUS if (value := getattr(self, name)) is not None}


def columns(table: type[Row]) -> tuple[str, ...]:
    return _columns(table.TABLE)


@cache
def _columns(name: str) -> tuple[str, ...]:
    return tuple(column.name for column in fields(JOURNALLED[name]))


@cache
def _maker(name: str) -> Callable[[Sequence[Any]], Any]:
    """Return a function that builds a table's row from its values, several times as fast as keywords would."""
    scope = {"new": object.__new__, "table": JOURNALLED[name]}
    exec(f"def make(values):\n row = new(table)\n row.{', row.'.join(_columns(name))} = values\n return row", scope)
    return cast(Callable[[Sequence[Any]], Any], scope["make"])


@lru_cache(maxsize=4096)
def _parsed(data: str) -> dict[str, Any]:
    return dict(json.loads(data))


@cache
def _content_columns(name: str) -> list[str]:
    table = JOURNALLED[name]
    return [column for column in columns(table) if column not in (*table.STATUS, *table.DERIVED)]


@dataclass(kw_only=True, slots=True)
class SignedRow(Row):
    signer: str | None = None
    self_signed: int | None = None
    peer: str | None = None


@dataclass(kw_only=True, slots=True)
class RecordRow(SignedRow):
    """`data`, `tags`, `source_span` and `citations` hold JSON, or null when empty."""

    TABLE = "records"
    STATUS = (
        *("standing", "state", "retracted", "ended_at", "expires_at", "confidence", "filed", "feedback"),
        *("fades_from", "pin"),
    )
    DERIVED = ("n", "slot", "words", "cues", "fingerprint", "labels", "subject", "first_n")

    space: str
    kind: str
    origin: Origin
    author: str
    text: str
    at: int
    created_at: int
    valid_from: int
    line: str = ""
    """The id of the first version."""
    ref: str | None = None
    key: str | None = None
    title: str | None = None
    data: str | None = None
    tags: str | None = None
    role: Role | None = None
    speaker: str | None = None
    session: str | None = None
    effort: str | None = None
    valid_until: int | None = None
    depth: int = 0
    priority: int = 5
    pinned: int = 0
    private: int = 0
    source_uri: str | None = None
    source_span: str | None = None
    citations: str | None = None
    recall_id: str | None = None

    standing: Standing = "live"
    """Never `expired`, which `standing_at` computes from the current time."""
    state: str | None = None
    retracted: str | None = None
    """How the record was retracted, if it was: `directly` or `with_sources`."""
    ended_at: int | None = None
    """When it was superseded or invalidated."""
    expires_at: int | None = None
    confidence: float = 1.0
    """The confidence at `fades_from`, if that is set. `confidence_at` gives it for any time."""
    fades_from: int | None = None
    filed: int | None = None
    """If the record is a version of a file: a hash of the content. Only checkouts that have the file see it.

    It is negative for a repository's own document or commit, which Remanent follows and never writes.
    """
    feedback: int | None = None
    pin: int | None = None
    """Set if the record was pinned or unpinned after it was written. `is_pinned` gives the outcome."""

    n: int = 0
    slot: int | None = None
    words: int = 0
    cues: int = 0
    fingerprint: int = 0
    labels: str | None = None
    subject: int | None = None
    first_n: int | None = None
    """For an edited turn: its first version's `n`, so that it keeps its order among turns with the same time."""

    @property
    def fields(self) -> dict[str, Any]:
        """`data`, parsed. The result may be shared, so copy it to change it or to hand it to a caller."""
        return {} if not self.data else _parsed(self.data) if len(self.data) < 2000 else json.loads(self.data)

    @property
    def is_pinned(self) -> bool:
        return bool(self.pinned if self.pin is None else self.pin)

    @property
    def is_followed(self) -> bool:
        return self.filed is not None and self.filed < 0

    @property
    def is_document(self) -> bool:
        """Whether it was read from a file or a commit, and not said. `conditions.IS_DOCUMENT` is the same in SQL."""
        ref = self.ref or ""
        is_passage = self.origin == "agent" and ref.startswith("file") and len(ref) >= 44  # "file" and two hashes
        return self.is_followed or is_passage

    @property
    def is_users(self) -> bool:
        """Whether the user wrote it, or it is a statement drawn from the user's own words."""
        return self.origin == "user" or (self.origin == "derived" and self.fields.get("grounds") == "user")

    @property
    def in_effort(self) -> bool:
        """Whether the record is an effort, or one of the records that make up an effort."""
        return efforts.is_part(self.kind, self.effort)

    @property
    def label(self) -> str:
        return efforts.label(self.standing, self.state)

    @property
    def name(self) -> str:
        """The name of the record's file, if it is part of an effort. Every clone computes the same name."""
        if self.ref and efforts.is_name(self.kind, self.ref):
            return self.ref
        seed = [self.ref or self.line]
        if self.kind in efforts.REASONING:  # each version is a file of its own; the other kinds are edited in place
            seed += [str(self.at // 1000), text.title_of(self.title, self.text)]
        return efforts.name(self.kind, seed[-1], hashlib.sha256(canonical(seed).encode()).digest())

    @property
    def end(self) -> int | None:
        """When the record stopped being true: the earlier of `valid_until` and `ended_at`."""
        return min((end for end in (self.valid_until, self.ended_at) if end is not None), default=None)

    @property
    def order(self) -> tuple[int, int, int]:
        """The key that sorts records by time. `conditions.ORDER` is the same in SQL."""
        return self.at, self.first_n or self.n, self.n

    @property
    def is_distilled(self) -> bool:
        """Whether consolidation extracted the record from a conversation.

        A confirmed hypothesis does not count, because it was tested. Nor does a shared copy of someone else's record.
        """
        return self.origin == "derived" and not self.private and self.fields.get("label") not in ("confirmed", "shared")

    @property
    def fades(self) -> bool:
        return self.kind == "fact" and self.is_distilled

    def confidence_at(self, now: int) -> float:
        return fading.confidence_after(self.confidence, now - (self.fades_from or now))

    def standing_at(self, now: int) -> Standing:
        lapsed = any(end is not None and end <= now for end in (self.expires_at, self.valid_until))
        return "expired" if self.standing == "live" and lapsed else self.standing


@dataclass(kw_only=True, slots=True)
class LinkRow(SignedRow):
    TABLE = "links"
    STATUS = ("valid_until", "filed")

    source: str
    relation: str
    target: str
    author: str
    valid_from: int
    valid_until: int | None = None
    target_standing: str | None = None
    target_state: str | None = None
    waived: str | None = None
    """JSON pairs of id and fate: the indirect sources that were dead, and that the author knew of and accepted."""
    filed: int | None = None


@dataclass(kw_only=True, slots=True)
class ActRow(Row):
    """An act. It keeps the reason for a change outside the chain, so that the reason can be erased."""

    TABLE = "acts"

    record: str | None
    action: str
    at: int
    author: str
    state: str | None = None
    reason: str | None = None
    recall_id: str | None = None
    space: str | None = None
    """The space that was acted on, if the act concerns no record."""
    after: str | None = None
    """The ids of the latest acts in its family that its author had seen, for detecting concurrent acts."""
    about: str | None = None
    """For a refusal: the ids of the records that the call named. Erasing one of them erases the reason."""


@dataclass(kw_only=True, slots=True)
class PeerRow(Row):
    TABLE = "peers"

    name: str
    spaces: str
    keys: str
    """A JSON list, as is `spaces`."""
    url: str | None
    relay: int


@dataclass(kw_only=True, slots=True)
class WebhookRow(Row):
    TABLE = "webhooks"

    space: str
    url: str
    operations: str


@dataclass(kw_only=True, slots=True)
class PolicyRow(Row):
    TABLE = "policies"
    STATUS = ("ended_at",)

    space: str
    fields: str
    """JSON."""
    author: str
    at: int
    public_key: str
    signature: str
    ended_at: int | None = None


@dataclass(kw_only=True, slots=True)
class TombstoneRow(Row):
    """A tombstone. Its id is a keyed hash of something that was erased."""

    TABLE = "tombstones"


@dataclass(kw_only=True, slots=True)
class TokenRow(Row):
    TABLE = "tokens"
    STATUS = ("expires_at", "revoked_at")

    hash: str
    principal: str
    person: int
    relay: int
    grants: str
    """A JSON object of spaces and access."""
    label: str | None
    created_at: int
    expires_at: int | None = None
    revoked_at: int | None = None
    """When it was revoked, or `SUSPENDED`."""

    def status_at(self, now: int) -> Literal["active", "expired", "revoked", "suspended"]:
        if self.revoked_at is not None:
            return "suspended" if self.revoked_at == SUSPENDED else "revoked"
        return "expired" if self.expires_at is not None and self.expires_at <= now else "active"


JOURNALLED: dict[str, type[Row]] = {
    table.TABLE: table for table in (RecordRow, LinkRow, ActRow, TombstoneRow, TokenRow, PolicyRow, PeerRow, WebhookRow)
}
