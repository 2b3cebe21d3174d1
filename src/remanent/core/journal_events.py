"""Converting the journal's events into a form that people can read."""

import json
from collections import defaultdict
from collections.abc import Sequence

from remanent.core.results.upkeep import JournalEvent
from remanent.model import times
from remanent.store.database import Transaction
from remanent.store.rows import ActRow


def show(tx: Transaction, bodies: Sequence[str], *, with_notes: bool) -> list[JournalEvent]:
    events = [json.loads(body) for body in bodies]
    actors = dict(tx.rows("SELECT hash, name FROM actors WHERE hash IN ?", [list({e["actor"] for e in events})]))
    shown = []
    for event in events:
        changes = defaultdict(list)
        for entry in (entry for entry in event["changes"] if "table" in entry):
            is_new = "hash" in entry and not entry.get("redacted")
            what = "added" if is_new else "erased" if entry.get("erased") else "changed"
            changes[f"{entry['table']} {what}"].append(entry["id"])
        noted = changes.pop("acts added", [])[:100] if with_notes else []
        acts = ActRow.select(tx, "r.chain = ? AND r.id IN ?", [int(event["chain"], 16), noted]) if noted else []
        shown.append(
            JournalEvent(
                chain=event["chain"],
                seq=event["seq"],
                at=times.moment(event["at"]),
                operation=event["operation"],
                actor=actors.get(event["actor"], "[erased]"),
                signer=event["signer"],
                changes={name: list(dict.fromkeys(ids)) for name, ids in changes.items()},
                notes=list(
                    dict.fromkeys(
                        " ".join(filter(None, (f"{a.action}:", a.space and f"in {a.space},", a.reason))) for a in acts
                    )
                ),
            )
        )
    return shown
