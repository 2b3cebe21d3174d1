"""The hooks through which a capability takes part in the core's work.

The core calls each hook on every capability. All do nothing by default, so a capability overrides only what it needs.
"""

from __future__ import annotations

from contextlib import nullcontext
from typing import TYPE_CHECKING, ClassVar

from remanent.model.callers import Role

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from contextlib import AbstractContextManager

    from remanent.background.supervisor import Job
    from remanent.core.briefing.page import Page
    from remanent.core.call import Call
    from remanent.core.engine import Engine
    from remanent.core.erasure.copies import Erasure
    from remanent.core.provenance.staleness import Support
    from remanent.core.reader import Reader
    from remanent.core.recall import Search
    from remanent.core.results.reading import BriefResult
    from remanent.core.results.upkeep import MaintainResult
    from remanent.core.upgrade import Repair
    from remanent.core.writing.request import WriteRequest
    from remanent.core.writing.writer import Writer
    from remanent.model.arguments import Filters
    from remanent.model.callers import Caller
    from remanent.model.results import Result
    from remanent.search.ranking.candidates import Pool
    from remanent.store.arrays import Floats
    from remanent.store.checkouts import Checkout
    from remanent.store.database import Where
    from remanent.store.outbox import LetterRow
    from remanent.store.rows import RecordRow


class Capability:
    """The base class of capabilities. Each open store has one instance of each, which all threads share."""

    tables: ClassVar[tuple[str, ...]] = ()
    """The tables that this capability owns. A store does not open if it has rows in a table that nothing claims."""
    kinds: ClassVar[tuple[str, ...]] = ()
    """The optional kinds of record that it owns. A store with records of an unclaimed kind does not open either."""
    policy_fields: ClassVar[tuple[str, ...]] = ()
    """The fields of a policy that only it enforces, with the same rule."""
    repairs: ClassVar[tuple[Repair, ...]] = ()
    """The repairs to run on a store that has just been migrated."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    # When a caller writes or revises a record. These three run in this order, as stages of `core.writing.pipeline`.

    def prepare(self, w: Writer, request: WriteRequest) -> None:
        """Change the new row before its secrets are masked. It may not have a space yet."""

    def complete(self, w: Writer, request: WriteRequest) -> None:
        """Check the row and fill in its fields, before it is compared with stored records."""

    def before_store(self, w: Writer, request: WriteRequest) -> None:
        """Make a last change, now that the row is known to be new."""

    # On any change, whether from an operation, an import, a file or a peer. These run in the change's transaction.

    def on_draft(self, w: Writer, row: RecordRow) -> None:
        """Change a new row whose secrets have been masked."""

    def on_add(self, w: Writer, rows: Sequence[RecordRow]) -> None:
        """Called after these records are stored."""

    def on_transition(self, w: Writer, row: RecordRow) -> None:
        """Called after this record's state changes. Raising an error undoes the change."""

    def before_commit(self, w: Writer) -> None:
        """Update other records to match `w.changes`. The policy check has already run, and does not run again."""

    def committing(self, w: Writer) -> AbstractContextManager[object]:
        """Return a context manager around the commit, to undo changes outside the database if the commit fails."""
        return nullcontext()

    # Checks on what a caller asks for. Raise an error to refuse it.

    def check_link(self, source: RecordRow, relation: str, target: RecordRow) -> None: ...

    def check_forget(self, r: Reader, rows: Sequence[RecordRow], reason: str | None) -> None: ...

    def check_erase(self, r: Reader, rows: Sequence[RecordRow]) -> None: ...

    # Erasure.

    def erasing(self, w: Writer, erasure: Erasure) -> AbstractContextManager[object]:
        """Return a context manager around the deletion in `erase`, to save anything that should survive it."""
        return nullcontext()

    def on_erase(self, w: Writer, rows: Sequence[RecordRow]) -> None:
        """Called after `erase` or retention deletes these records. Delete everything that names or quotes them."""

    # Reading.

    def find(self, r: Reader, name: str) -> list[RecordRow]:
        """Return the records with this name. Called only if the name is no record's id or ref."""
        return []

    def resolve_filters(self, r: Reader, filters: Filters) -> Filters:
        """Turn the names in filters into the values that rows hold."""
        return filters

    def annotate(self, r: Reader, row: RecordRow, result: Result) -> None:
        """Fill in this capability's fields of a result that shows this one record."""

    def source_fates(self, r: Reader, kinds: Mapping[str, str]) -> Mapping[str, str]:
        """Given live sources' kinds by id, return the fate of each that is dead for a reason outside the store."""
        return {}

    def add_stale_causes(self, r: Reader, ids: Sequence[str], support: Support) -> None:
        """Add causes of staleness that no link shows. The dependants of these records inherit them."""

    def stale_suspects(self, r: Reader) -> list[str]:
        """Return the id of every record to which `add_stale_causes` might add a cause."""
        return []

    def score_adjustments(self, r: Reader, pool: Pool) -> dict[str, Floats]:
        """Return amounts to add to the candidates' scores, keyed by the name that `explain` shows."""
        return {}

    def records_for_path(self, r: Reader, scope: Where, path: str) -> list[str]:
        """Return the ids of the records that apply to a file, for `recall(path=)`."""
        return []

    def after_recall(self, r: Reader, search: Search) -> None:
        """Called at the end of a caller's search, inside its read transaction."""

    def lasting_scores(self, said: Sequence[tuple[str, Role]]) -> list[float]:
        """Return, for each text with its speaker's role, the probability that it will be worth knowing later."""
        return []

    def brief_sections(self, r: Reader, page: Page, where: Where) -> None:
        """Add sections to the brief of a space."""

    def brief_on(self, r: Reader, name: str, near: Sequence[str] | None, budget: int) -> BriefResult | None:
        """Return the brief on the thing with this name, or None if this capability has no such thing."""
        return None

    def features(self) -> dict[str, str]:
        """Return this capability's entries for the `features` that `discover` lists."""
        return {}

    # Files whose versions are records. See `store.checkouts`.

    def has_new_checkouts(self, call: Call) -> bool:
        """Return whether the caller may have a checkout that the store does not know yet. Must not use the store."""
        return False

    def checkouts(self, call: Call, *, force: bool) -> list[Checkout]:
        """Refresh and return the checkouts that the call sees. `force` refreshes even those that look unchanged."""
        return []

    def check_followed(self, r: Reader, rows: Sequence[RecordRow]) -> None:
        """Raise `Outdated` if the file of one of these records, which are about to be shown, has changed."""

    # Upkeep.

    def jobs(self, run: Callable[[str], Result], seconds: float) -> Iterable[Job]:
        """Return periodic jobs for the timer, whose interval is `seconds`. `run` calls an operation by name."""
        return ()

    def maintain(self, call: Call, result: MaintainResult) -> None:
        """Do this capability's part of the `maintain` operation."""

    def gauges(self, r: Reader) -> dict[str, float]:
        """Return figures for a server's metrics."""
        return {}

    def retry(self, call: Call, letters: Sequence[LetterRow]) -> None:
        """Retry the dead letters in this list that belong to this capability."""

    def remote_callers(self, r: Reader) -> list[Caller]:
        """Return every caller who could sign in to a server now."""
        return []
