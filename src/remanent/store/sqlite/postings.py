"""Posting lists from FTS5 (the passages that contain a token), cached in memory and extended as passages are added."""

import threading
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from remanent.store.database import PASSAGE_BITS, Transaction

Numbers = NDArray[np.int64]

_CACHE_BYTES = 1 << 26
_ENTRY_BYTES = 300
_LARGE_SHARE = 8
"""If the searched spaces hold over 1/_LARGE_SHARE of the store, their posting list is intersected here.

FTS5 would intersect by walking both lists.
"""


class PostingsCache:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._epoch = ""
        self._bytes = 0
        self._lists: OrderedDict[tuple[str, ...], tuple[Numbers, int]] = OrderedDict()
        self._masks: dict[tuple[str, ...], tuple[NDArray[np.bool_], int]] = {}

    def postings(self, tx: Transaction, token: str, within: Sequence[str]) -> Numbers:
        newest = tx.value("SELECT max(n) FROM passages") or 0
        with self._lock:
            if self._epoch != tx.meta["epoch"]:
                self._epoch, self._bytes = tx.meta["epoch"], 0
                self._lists.clear()
                self._masks.clear()
            return self._list(tx, (token, *within), newest)

    def _list(self, tx: Transaction, key: tuple[str, ...], newest: int) -> Numbers:
        """Return the posting list for `key`: a token ("" for any), followed by the tokens of `within`."""
        known, seen = self._lists.get(key) or (np.empty(0, np.int64), 0)
        if seen < newest:
            token, *within = key
            in_scope = self._list(tx, ("", *within), newest) if token and within and not seen else None
            if in_scope is not None and len(in_scope) * _LARGE_SHARE > newest >> PASSAGE_BITS:
                added = read(tx, token, [], seen)
                added = added[self._members(tuple(within), in_scope, newest)[added >> PASSAGE_BITS]]
            else:
                added = read(tx, token, within, seen)
            self._bytes += added.nbytes + _ENTRY_BYTES * (key not in self._lists)
            known = np.append(known, added) if len(added) else known
        self._lists[key] = known, max(seen, newest)
        self._lists.move_to_end(key)
        while self._bytes > _CACHE_BYTES and len(self._lists) > 2:
            self._bytes -= self._lists.popitem(last=False)[1][0].nbytes + _ENTRY_BYTES
        return known

    def _members(self, within: tuple[str, ...], in_scope: Numbers, newest: int) -> NDArray[np.bool_]:
        """Return, for each record's number, whether it is in a large scope. Few scopes can be large."""
        if within not in self._masks and len(self._masks) > 2 * _LARGE_SHARE:
            self._masks.clear()
        mask, marked = self._masks.get(within) or (np.zeros(0, bool), 0)
        if (missing := (max(newest, in_scope[-1]) >> PASSAGE_BITS) + 1 - len(mask)) > 0:
            mask = np.append(mask, np.zeros(missing + 4096, bool))
        mask[in_scope[marked:] >> PASSAGE_BITS] = True
        self._masks[within] = mask, len(in_scope)
        return mask


def read(tx: Transaction, token: str, within: Sequence[str], after: int = 0) -> Numbers:
    """Read a posting list from FTS5. Tokens are hexadecimal hashes, so no caller's text reaches its query language."""
    match = " AND ".join(f"({part})" for part in (token, " OR ".join(within)) if part)
    listed = tx.value("SELECT group_concat(rowid) FROM keywords WHERE keywords MATCH ? AND rowid > ?", [match, after])
    return np.sort(np.fromstring(listed or "", np.int64, sep=","), kind="stable")
