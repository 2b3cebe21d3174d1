"""Changing journalled rows, and appending the signed event that records it."""

from collections import defaultdict
from collections.abc import Container, Sequence
from typing import Any, TypeVar

from remanent.errors import Unavailable
from remanent.model.signing import hash_of, signed_message
from remanent.model.text import canonical
from remanent.store import removals
from remanent.store.database import Transaction
from remanent.store.head_bounds import Head, HeadBounds
from remanent.store.journal import head_of, reaches
from remanent.store.keys import SigningKey
from remanent.store.removals import RemovalList
from remanent.store.rows import RecordRow, Row, SignedRow, TokenRow, TombstoneRow, new_salt

R = TypeVar("R", bound=Row)


class Changes:
    """The journalled writes of one transaction, which become one event on each chain that they touch."""

    def __init__(self, tx: Transaction, key: SigningKey, head_bounds: HeadBounds, removal_list: RemovalList) -> None:
        self._removal_list = removal_list
        self._tx = tx
        self._key = key
        self._head_bounds = head_bounds
        self._entries: dict[int, list[dict[str, Any]]] = defaultdict(list)
        self._locked: set[int] = set()
        self._rewound: set[int] = set()
        self._heads: dict[int, Head] = {}
        self.degraded: list[str] = []
        self.touched: list[Row] = []
        """Every row that was added, changed or deleted."""
        self.added: list[Row] = []
        self.updated: list[tuple[Row, dict[str, Any]]] = []
        self.deleted: list[Row] = []
        self.redacted: set[str] = set()
        self.erased: list[str] = []
        """The ids of the rows whose text must now be scrubbed from the database's files."""
        self.moved: list[tuple[str, str | None]] = []
        """The id and new state of each record whose file changed its state. The state is None if the file is gone."""

    def lock(self, chain: int) -> bool:
        """Take a chain's write lock. Return True the first time, when earlier reads may be out of date."""
        if chain in self._locked:
            return False
        self._tx.lock(chain)
        self._locked.add(chain)
        return True

    def insert(self, rows: Sequence[R]) -> None:
        for row in rows:
            if isinstance(row, SignedRow) and row.peer is None:
                row.signer, row.self_signed = (
                    self._key.id,
                    1 if self._key.holder == getattr(row, "author", "") else None,
                )
            self._add_entry(row, hash=row.digest(), **({"set": status} if (status := row.status()) else {}))
        self.touched += rows
        self.added += rows
        if rows:
            type(rows[0]).insert(self._tx, rows)

    def update(self, row: Row, **status: Any) -> bool:
        """Change status columns, and return whether any differed.

        Only the differences are journalled, so that an update cannot sign a value that was tampered with.
        """
        changed = {name: value for name, value in status.items() if getattr(row, name) != value}
        if not changed:
            return False
        if not changed.keys() <= set(row.STATUS):
            raise ValueError(f"the content of {row.TABLE} never changes")
        self.lock(row.chain)
        self.touched.append(row)
        self.updated.append((row, changed))
        if shared := self._tx.view.divert(self._tx, row, changed) if self._tx.view else changed:
            self._add_entry(row, set=shared)
            self._tx.rows(
                f"UPDATE {row.TABLE} SET {', '.join(f'{name} = ?' for name in shared)} WHERE id = ? AND chain = ?",
                [*shared.values(), row.id, row.chain],
            )
        for name, value in changed.items():
            setattr(row, name, value)
        return True

    def redact(self, row: Row, **content: Any) -> None:
        """Remove erased text from a row that is kept. This is the only way in which a row's content changes."""
        for name, value in (content := content | {"salt": new_salt()}).items():
            setattr(row, name, value)
        self._add_entry(row, hash=row.digest(), redacted=True, set=row.status())
        self.touched.append(row)
        self.redacted.add(row.id)
        self.erased.append(row.id)
        self._tx.rows(
            f"UPDATE {row.TABLE} SET {', '.join(f'{name} = ?' for name in content)} WHERE id = ? AND chain = ?",
            [*content.values(), row.id, row.chain],
        )

    def delete(self, rows: Sequence[R], alone: Container[str] = ()) -> None:
        """Delete rows. `alone` holds the ids of the records whose other versions are kept."""
        for row in rows:
            self._add_entry(row, erased=True, **({"alone": True} if row.id in alone else {}))
        self.touched += rows
        self.deleted += rows
        self.erased += [row.id for row in rows if isinstance(row, RecordRow)]
        if rows:
            self._tx.many(f"DELETE FROM {rows[0].TABLE} WHERE id = ? AND chain = ?", [(r.id, r.chain) for r in rows])

    def rewound(self, chain: int, lost: Head | None) -> None:
        """Record in the journal that a chain was rolled back, and the head that it had reached before."""
        self.lock(chain)
        self._rewound.add(chain)
        self._entries[chain].append({"rewound_from": lost and list(lost)})

    def enclose(self, chain: int, event: dict[str, str], erased: Sequence[str]) -> None:
        """Embed a peer's event in our own, with the ids that it erased and that this store never had."""
        self.lock(chain)
        self._entries[chain].append({"peer_event": event, "erased_elsewhere": list(erased)})
        self.erased += erased

    def seal(self, operation: str, actor: str, at: int) -> None:
        """Sign and append one event to each chain that changed. The caller commits."""
        tx = self._tx
        actor_hash = tx.keyed_hash("actor", actor).hex()
        known = "SELECT 1 FROM signers CROSS JOIN actors WHERE id = ? AND hash = ?"
        if self._entries and not tx.value(known, [self._key.id, actor_hash]):
            tx.rows("INSERT INTO signers VALUES (?, ?) ON CONFLICT DO NOTHING", [self._key.id, self._key.public])
            tx.rows("INSERT INTO actors VALUES (?, ?) ON CONFLICT DO NOTHING", [actor_hash, actor])
        for chain, entries in self._entries.items():
            previous = head_of(tx, chain)
            event = {
                "chain": f"{chain:016x}",
                "seq": previous.seq + 1,
                "previous": previous.hash,
                "at": at,
                "actor": actor_hash,
                "signer": self._key.id,
                "operation": operation,
                "changes": entries,
            }
            body = canonical(event)
            head = Head(previous.seq + 1, hash_of(body))
            if self._may_advance(chain, previous):
                self._heads[chain] = head
            tx.rows(
                "INSERT INTO events (chain, seq, hash, signer, signature, body, at) VALUES (?, ?, ?, ?, ?, ?, ?)",
                [chain, *head, self._key.id, self._key.sign(signed_message(head.hash)), body, at],
            )
        # Before the commit, so that no removal is ever acknowledged that the list lacks.
        if removed := [row for row in self.added if isinstance(row, TombstoneRow | TokenRow)]:
            self._removal_list.keep(tx, {row.id: row.chain for row in removed if isinstance(row, TombstoneRow)})
        if removed or self._rewound:
            removals.set_meta(tx, removals.STAMP)

    def committed(self) -> None:
        """Advance the head bounds after the commit. A failure is only a warning: the write has succeeded."""
        try:
            for chain, head in self._heads.items():
                self._head_bounds.advance(self._tx.meta["store"], chain, head, rewound=chain in self._rewound)
        except Unavailable as error:
            self.degraded.append(str(error))

    def _may_advance(self, chain: int, previous: Head) -> bool:
        """Return whether a chain's head bound may be advanced.

        A bound that the chain no longer reaches is evidence of lost events, and later writes must not overwrite it.
        """
        if chain in self._rewound:
            return True
        try:
            bound = self._head_bounds.bound(self._tx.meta["store"], chain)
        except Unavailable as error:
            self.degraded.append(str(error))
            return False
        if bound in (None, previous) or (bound and reaches(self._tx, chain, bound)):
            return True
        self.degraded.append("The journal has lost events that were once committed. Run `remanent verify`.")
        return False

    def _add_entry(self, row: Row, **entry: Any) -> None:
        self.lock(row.chain)
        self._entries[row.chain].append({"table": row.TABLE, "id": row.id, **entry})
