"""Verifying a chain: its hash links, its signatures, and every stored row against the events that wrote it."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from remanent.model.results import Problem
from remanent.model.signing import hash_of, is_signed, key_id, signed_message
from remanent.store.database import Transaction
from remanent.store.head_bounds import Head
from remanent.store.journal import START, reaches
from remanent.store.rows import JOURNALLED, Row

_PAGE = 100
_MAX_PROBLEMS = 200


def all_chains(tx: Transaction) -> list[int]:
    return tx.column(" UNION ".join(f"SELECT chain FROM {table}" for table in ("events", *JOURNALLED)))


class Verifier:
    """Verifies chains by streaming their events. Only rows that differ from the events read so far stay in memory."""

    def __init__(self, tx: Transaction, only: str | None = None) -> None:
        self._tx = tx
        self._only = only
        self._keys = {
            signer: key
            for signer, key in tx.rows("SELECT id, public_key FROM signers")
            if isinstance(key, bytes) and key_id(key) == signer
        }
        self.signed: Counter[str] = Counter()
        self.problems: list[Problem] = []

    def check(self, chain: int, bound: Head | None) -> None:
        replay = _Replay()
        previous = START
        for page in self._pages(chain):
            entries = []
            for seq, stored_hash, signer, signature, body in page:
                changes = self._check_event(chain, previous, Head(seq, stored_hash), signer, signature, body)
                changes = [entry for entry in changes if "table" in entry and self._only in (None, entry["id"])]
                self.signed[signer] += self._only is None or bool(changes)
                entries += changes
                previous = Head(seq, stored_hash)
            rows = self._rows(chain, entries)
            for entry in entries:
                replay.apply(entry, rows.get((entry["table"], entry["id"])))
        for (table, id), (code, fault) in replay.faults().items():
            self.report(code, f"Row {id} of {table} {fault}.", id)
        for table in JOURNALLED:
            self._check_extra_rows(chain, table, replay.present[table])
        if bound and not reaches(self._tx, chain, bound):
            self.report(
                "cut_tail",
                f"Chain {chain:016x} once had an event {bound.seq} that it no longer has. If the store was set back"
                " on purpose, `remanent rewind REASON` puts that on record.",
            )

    def report(self, code: str, message: str, id: str | None = None) -> None:
        if len(self.problems) < _MAX_PROBLEMS:
            self.problems.append(Problem(code=code, message=message, id=id))
        elif len(self.problems) == _MAX_PROBLEMS:
            self.problems.append(Problem(code="more", message="There are more problems than are listed."))

    def _pages(self, chain: int) -> Iterator[list[tuple[Any, ...]]]:
        after = -1
        while page := self._tx.rows(
            "SELECT seq, hash, signer, signature, body FROM events WHERE chain = ? AND seq > ? ORDER BY seq LIMIT ?",
            [chain, after, _PAGE],
        ):
            yield page
            after = page[-1][0]

    def _check_event(
        self, chain: int, previous: Head, head: Head, signer: str, signature: bytes, body: str
    ) -> list[dict[str, Any]]:
        """Check one event, and return its changes, or an empty list if it cannot be trusted."""
        name = f"Event {head.seq} of chain {chain:016x}"
        if not isinstance(body, str) or hash_of(body) != head.hash:
            self.report("altered_event", f"{name} does not match its hash.")
            return []
        if not is_signed(self._keys.get(signer, b""), signature, signed_message(head.hash)):
            self.report("bad_signature", f"{name} does not bear a valid signature of a known key.")
            return []
        event = json.loads(body)
        if (event["chain"], event["seq"], event["signer"]) != (f"{chain:016x}", head.seq, signer):
            self.report("altered_event", f"{name} was signed for another position.")
            return []
        if head.seq != previous.seq + 1:
            self.report("missing_event", f"{name} follows event {previous.seq}: those between are gone.")
        elif event["previous"] != previous.hash:
            self.report("broken_chain", f"{name} does not follow from the event before it.")
        return list(event["changes"])

    def _rows(self, chain: int, entries: list[dict[str, Any]]) -> dict[tuple[str, str], Row]:
        ids = defaultdict(list)
        for entry in entries:
            ids[entry["table"]].append(entry["id"])
        return {
            (table, row.id): row
            for table, wanted in ids.items()
            for row in JOURNALLED[table].select(self._tx, f"r.id IN ? AND {_in_chain(table)}", [wanted, chain])
        }

    def _check_extra_rows(self, chain: int, table: str, journalled: int) -> None:
        rows, params = f"FROM {table} r WHERE r.chain = ?", [chain, *filter(None, [self._only])]
        rows += " AND r.id = ?" if self._only else ""
        if self._tx.value(f"SELECT count(*) {rows}", params) == journalled:
            return
        extra = set(self._tx.column(f"SELECT r.id {rows}", params))
        for page in self._pages(chain):
            for *_, body in page:
                extra.difference_update(str(body).split('"'))  # every string in the body, even if it is corrupt
        for id in sorted(extra):
            self.report("unjournalled_row", f"Row {id} of {table} was written by no event.", id)
        if not extra and not self.problems:
            self.report("unjournalled_row", f"The rows of {table} are not those that chain {chain:016x} wrote.")


def _in_chain(table: str) -> str:
    return "+r.chain = ?" if table == "records" else "r.chain = ?"


class _Replay:
    """Replays each row's events, and keeps only the differences from the stored row."""

    def __init__(self) -> None:
        self.present: Counter[str] = Counter()
        self._content: dict[tuple[str, str], tuple[str, str]] = {}
        self._status: dict[tuple[str, str], dict[str, Any]] = {}

    def apply(self, entry: dict[str, Any], row: Row | None) -> None:
        key = entry["table"], entry["id"]
        if entry.get("erased"):
            self._status.pop(key, None)
            self._content.pop(key, None)
            if row:
                self.present[key[0]] -= 1
                self._content[key] = "unjournalled_row", "was erased, yet is there"
        elif row is None:
            self._content[key] = "missing_row", "is gone, though no event erased it"
        else:
            stored = row.status()
            if "hash" in entry:
                self.present[key[0]] += not entry.get("redacted")
                self._content.pop(key, None)
                if not _matches(row, entry["hash"]):
                    self._content[key] = "altered_row", "is not what was written"
            before = {} if "hash" in entry else self._status.get(key, stored)
            expected = {name: value for name, value in (before | entry.get("set", {})).items() if value is not None}
            if expected == stored:
                self._status.pop(key, None)
            else:
                self._status[key] = expected

    def faults(self) -> dict[tuple[str, str], tuple[str, str]]:
        return dict.fromkeys(self._status, ("altered_row", "has a status that no event gave it")) | self._content


def _matches(row: Row, digest: str) -> bool:
    try:
        return row.digest() == digest
    except (TypeError, ValueError):  # a column holds a type that was never written there
        return False
