"""The hooks through which the core validates, finds, erases and briefs on efforts."""

from collections.abc import Mapping, Sequence

from remanent.capabilities.efforts import compactions, effort_brief, lookup, rules
from remanent.capabilities.efforts.anchors import Anchors
from remanent.core.briefing.page import Page
from remanent.core.capability import Capability
from remanent.core.reader import Reader
from remanent.core.results.reading import BriefResult
from remanent.core.writing.request import WriteRequest
from remanent.core.writing.writer import Writer
from remanent.model import efforts
from remanent.model.arguments import Filters
from remanent.model.kinds import COMPACTION, EFFORT, TURN
from remanent.store import conditions
from remanent.store.database import Where
from remanent.store.rows import RecordRow


class EffortsCapability(Capability):
    kinds = (EFFORT, COMPACTION)

    def prepare(self, w: Writer, request: WriteRequest) -> None:
        if not request.revises:
            rules.assign_effort(w, request.row, request.effort, request.space)

    def complete(self, w: Writer, request: WriteRequest) -> None:
        rules.complete(w, request.row)

    def before_store(self, w: Writer, request: WriteRequest) -> None:
        rules.assign_ref(w, request.row)

    def on_draft(self, w: Writer, row: RecordRow) -> None:
        if row.kind == COMPACTION:  # one from a file, an export or a peer may list records that were erased here
            row.data = compactions.without_erased_covers(w.tx, row)

    def check_link(self, source: RecordRow, relation: str, target: RecordRow) -> None:
        is_next_version = not source.n and (relation, source.line, source.kind) == (
            "supersedes",
            target.line,
            target.kind,
        )
        if not is_next_version or source.kind in efforts.REASONING:  # the other kinds are edited in place
            rules.check_link(source, relation, target)

    def check_forget(self, r: Reader, rows: Sequence[RecordRow], reason: str | None) -> None:
        rules.check_retraction(r, rows, reason)

    def check_erase(self, r: Reader, rows: Sequence[RecordRow]) -> None:
        rules.check_erasure(r, rows)

    def on_erase(self, w: Writer, rows: Sequence[RecordRow]) -> None:
        """Remove the erased records' names from compactions and `effort` columns, since a name contains the title."""
        for space in {row.space for row in rows if row.in_effort}:
            condition = f"r.chain = ? AND r.space = ? AND r.kind <> '{TURN}' AND r.kind = '{COMPACTION}'"
            for row in RecordRow.select(w.tx, condition, [w.tx.chain(space), space]):
                if (data := compactions.without_erased_covers(w.tx, row)) != row.data:
                    row.data = data
                    w.changes.redact(row, data=data, labels=conditions.labels_of(row))
        for effort in (row for row in rows if row.kind == EFFORT and row.ref):
            for row in RecordRow.select(w.tx, "r.effort = ? AND +r.chain = ?", [effort.ref, effort.chain]):
                if row.space == effort.space or efforts.is_name(EFFORT, effort.ref):
                    w.changes.redact(row, effort=None)

    def find(self, r: Reader, name: str) -> list[RecordRow]:
        return lookup.with_slug(r, name)

    def resolve_filters(self, r: Reader, filters: Filters) -> Filters:
        if not (name := filters.get("effort")):
            return filters
        effort = lookup.find(r, name, filters.get("space"))
        return filters | {"effort": effort.ref, "space": filters.get("space") or [effort.space]}

    def source_fates(self, r: Reader, kinds: Mapping[str, str]) -> Mapping[str, str]:
        citations = [id for id, kind in kinds.items() if kind == "citation"]
        return r.call.cached(Anchors).fates(r.tx, citations) if citations else {}

    def records_for_path(self, r: Reader, scope: Where, path: str) -> list[str]:
        return r.call.cached(Anchors).records_for_path(r.tx, scope, path)

    def brief_sections(self, r: Reader, page: Page, where: Where) -> None:
        effort_brief.add_sections(r, page, where)

    def brief_on(self, r: Reader, name: str, near: Sequence[str] | None, budget: int) -> BriefResult:
        return effort_brief.of_effort(r, lookup.find(r, name, near), budget)
