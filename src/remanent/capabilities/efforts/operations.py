"""Summarising an effort, and listing what blocks it."""

from remanent.capabilities.efforts import compactions, effort_brief, rules
from remanent.capabilities.efforts.capability import EffortsCapability
from remanent.capabilities.efforts.results import Blocker, BlockerList
from remanent.core.operation import Operations, operation
from remanent.core.paging import page_of
from remanent.core.results.writing import WriteResult
from remanent.model.arguments import Limit, Line, Name, Names, Space, Spaces, Text
from remanent.model.kinds import COMPACTION
from remanent.model.records import Record


class Efforts(Operations, family="efforts", capability=EffortsCapability):
    @operation("write", example={"effort": "EFFORT", "text": "Billing moves to the queue; retries are still open."})
    def compact(
        self,
        effort: Name,
        text: Text,
        *,
        title: Line | None = None,
        derives_from: Names = (),
        cites: Names = (),
        space: Space | None = None,
    ) -> WriteResult:
        """Write a summary of where an effort stands. `brief` then shows the summary and later changes.

        Args:
            effort: The effort's id, ref or slug.
            text: The summary.
            title: A heading.
            derives_from: Up to 10 source records. The summary turns stale if any of them changes state.
            cites: Ids of citations.
            space: The effort's space.
        """
        with self._call.write() as w:
            row = w.new(COMPACTION, "", text, title=title or None)
            rules.assign_effort(w, row, effort, space)
            w.draft(row)
            compactions.write(
                w, row, *([w.find(name, [row.space]) for name in names] for names in (derives_from, cites))
            )
            return WriteResult(record=w.record(row), changed=True, redacted=w.redactor.count)

    @operation("read", example={}, phrasings=("what are we waiting on?", "why can the work not go on?"))
    def blockers(
        self, effort: Name | None = None, *, space: Spaces | None = None, limit: Limit = 25, cursor: Name | None = None
    ) -> BlockerList:
        """Show what is holding up work: open blocker issues, each with the proposed decisions that would settle it.

        Args:
            effort: Only this effort (id, ref or slug).
            space: Spaces, with their descendants.
            limit: Most issues on a page.
            cursor: The `next_cursor` of the page before.
        """
        with self._call.read() as r:
            issues = effort_brief.blockers(r, r.where({"space": space, "effort": effort}))
            page, next_cursor = page_of(issues, [row.id for row in issues], limit, cursor)
            found = []
            for row, issue in zip(page, r.records(page, Record), strict=True):
                dependants = r.dependants([row.id])
                decisions = [
                    d for d in dependants if (d.kind, d.label, d.effort) == ("decision", "proposed", row.effort)
                ]
                found.append(Blocker(issue=issue, decisions=r.records(list(filter(r.sees, decisions)), Record)))
        return BlockerList(blockers=found, total=len(issues), next_cursor=next_cursor)
