"""Writing what consolidation concludes: a `derived` record that names its sources, method and evidence."""

from collections.abc import Sequence
from typing import Any

from remanent.core.erasure import tombstones
from remanent.core.provenance import linking
from remanent.core.writing.writer import Writer
from remanent.model.callers import CONSOLIDATION, Caller
from remanent.model.ids import derived_id
from remanent.model.kinds import KINDS
from remanent.store.rows import RecordRow, pack


def consolidation_caller(space: str) -> Caller:
    """Return the caller that consolidation writes as. It has its own name, and can write only in `space`."""
    return Caller(CONSOLIDATION, person=False, grants=((space, "write"),), defaults=(space,))


def derive(
    w: Writer,
    kind: str,
    text: str,
    sources: Sequence[RecordRow],
    data: dict[str, Any],
    *,
    id: str | None = None,
    **columns: Any,
) -> RecordRow | None:
    """Store a derived record that rests on `sources`, and return it.

    Return None if the record was ever written before, even if it has since been forgotten or erased. The default id is
    derived from the content, which is how a repeat is detected.
    """
    id = id or derived_id(kind, text, *sorted(source.id for source in sources))
    if w.rows([id]) or tombstones.existing(w.tx, [tombstones.id_mark(w.tx, id)]):
        return None
    latest = max(sources, key=lambda source: source.at)
    expiries = [source.expires_at for source in sources]
    inherited: dict[str, Any] = {
        "state": KINDS[kind].first_state,
        "session": latest.session,
        "expires_at": None if None in expiries else max(filter(None, expiries)),
    }
    row = RecordRow(
        id=id,
        space=latest.space,
        kind=kind,
        origin="derived",
        author=next((source.author for source in sources if source.private), w.caller.name),
        text=text,
        data=pack({name: value for name, value in data.items() if value is not None}),
        at=latest.at,
        valid_from=latest.at,
        created_at=w.now,
        private=max(source.private for source in sources),
        depth=max(source.depth for source in sources) + 1,
        **inherited | columns,
    )
    w.add([w.draft(row)])
    linking.rest_on(w, row, [source.id for source in sources], waiving=False)
    return row


def note_service(w: Writer, space: str, text: str) -> None:
    """Store a maintenance note. Its origin is `service`, so consolidation never reads it as speech."""
    w.add([w.draft(w.new("note", space, text, origin="service"))])
