"""Finding what matters: recall for a question, brief for the start of a conversation."""

from collections.abc import Iterator
from typing import Unpack

from remanent.kernel.reader import Reader
from remanent.kernel.recalling import model_for, search
from remanent.model import cards, times
from remanent.model.arguments import Count, EndTime, Filters, Limit, Name, Query, Spaces
from remanent.model.callers import RECALLED
from remanent.model.ids import new_id
from remanent.model.kinds import TURN
from remanent.model.records import Record
from remanent.model.results import Briefing, Mode, Recalled
from remanent.model.text import count_tokens
from remanent.operations.declaration import operation
from remanent.operations.family import Family
from remanent.search import query as queries
from remanent.search.budget import within_budget
from remanent.search.likeness import Wording
from remanent.store import selection
from remanent.store.database import Where
from remanent.store.rows import RecordRow

_BRIEF_CARD_TOKENS = 250
_BRIEF_TURNS = 10
_SMALLEST_CARD_TOKENS = 16
_TURN_WORDS = 4


class Searching(Family):
    @operation("read", example={"query": "which database is staging on?"})
    def recall(
        self,
        query: Query,
        *,
        limit: Limit = 10,
        budget: Count | None = None,
        mode: Mode = "hybrid",
        as_of: EndTime | None = None,
        history: bool = False,
        explain: bool = False,
        **filters: Unpack[Filters],
    ) -> Recalled:
        """Search memory by meaning and keywords, best first.

        No hits means that nothing relevant is stored.

        Args:
            query: A question or topic, in plain words.
            limit: Most hits.
            budget: Most tokens.
            mode: keyword skips the embedding model.
            as_of: Answer as of this past time.
            history: Include replaced and forgotten records.
            explain: Give each feature's share of the score.
            origins: Default: user, agent, derived.
        """
        filters["origins"] = filters.get("origins") or RECALLED
        moment = times.micros(as_of)
        self._call.caller.scope(filters.get("space"))  # refuse before the model is loaded

        def conditions(r: Reader) -> tuple[Where, Where | None]:
            where = r.where(filters) if filters.get("kinds") else selection.substantive(r.where(filters))
            if moment is not None:
                return (where.also("r.valid_from <= ?", moment) if history else selection.valid_at(where, moment)), None
            if history:
                return where, None
            current = f"(r.standing = 'superseded' OR r.standing = 'live' AND {selection.UNEXPIRED})"
            return where.also(current, r.now, r.now), selection.live(where, r.now)

        model = model_for(self._call, self._call.engine.patience) if mode == "hybrid" else None
        asked = queries.Query.read(query, times.now() if moment is None else moment, model)
        if model and asked.terms and not asked.model:
            self._call.degraded.append(f"Searched by keyword only. {model.name} cannot read the query's script.")
        hits, mode = search(self._call, asked, conditions, limit, explain=explain)
        hits, truncated = (hits, False) if budget is None else within_budget(hits, budget)
        return Recalled(
            hits=hits,
            recall_id=new_id(),
            mode=mode,
            tokens=sum(map(cards.cost, hits)),
            truncated=truncated,
        )

    @operation("read", example={"budget": 800})
    def brief(self, *, space: Spaces | None = None, effort: Name | None = None, budget: Count = 1500) -> Briefing:
        """What to know before starting work: the focus, pinned and important records, then recent ones.

        Args:
            space: Spaces, with their descendants.
            effort: Only this effort's records.
            budget: Most tokens.
        """
        parts: list[str] = []
        shown: list[Wording] = []
        truncated = False
        with self._call.read() as r:
            where = selection.live(r.where({"space": space, "effort": effort, "origins": RECALLED}), r.now)
            for heading, rows in _sections(r, selection.substantive(where), budget // _SMALLEST_CARD_TOKENS + 1):
                lead = f"## {heading}\n\n"
                for row, record in zip(rows, r.records(rows, Record), strict=True):
                    wording = Wording(row)
                    if any(wording.repeats(other) for other in shown[-200:]):
                        continue
                    room = budget - count_tokens(lead)
                    text = cards.fit(record, record.text, min(room, cards.cost(record, "") + _BRIEF_CARD_TOKENS))
                    truncated |= text != record.text
                    if text is None:
                        return _briefing(parts, shown, truncated)
                    parts.append(lead + cards.card(record, text=text if text == record.text else text + "…"))
                    budget -= count_tokens(parts[-1] + "\n\n")
                    shown.append(wording)
                    lead = ""
        return _briefing(parts, shown, truncated)


def _sections(r: Reader, where: Where, most: int) -> Iterator[tuple[str, list[RecordRow]]]:
    important = "(r.pinned = 1 OR r.priority > 6)"
    newest = "r.at DESC, r.n DESC"
    for heading, condition, order, limit in (
        ("Current focus", selection.IS_FOCUS, newest, most),
        (
            "Pinned and important",
            f"{important} AND NOT {selection.IS_FOCUS}",
            f"r.pinned DESC, r.priority DESC, {newest}",
            most,
        ),
        ("Recent", f"r.kind <> '{TURN}' AND NOT {important} AND NOT {selection.IS_FOCUS}", newest, most),
        ("Recently said", f"r.kind = '{TURN}' AND r.words >= {_TURN_WORDS} AND NOT {important}", newest, _BRIEF_TURNS),
    ):
        yield (
            heading,
            RecordRow.select(r.tx, f"{where.sql} AND {condition} ORDER BY {order} LIMIT ?", [*where.params, limit]),
        )


def _briefing(parts: list[str], shown: list[Wording], truncated: bool) -> Briefing:
    text = "\n\n".join(parts)
    return Briefing(
        text=text, tokens=count_tokens(text), ids=[wording.row.id for wording in shown], truncated=truncated
    )
