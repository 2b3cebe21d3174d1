"""The points at which a capability takes part in the core's work.

The core calls each method on every capability. All do nothing by default, so a capability overrides only what it needs.
"""

from __future__ import annotations

from contextlib import nullcontext
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from contextlib import AbstractContextManager

    from remanent.background.supervisor import Job
    from remanent.core.brief import Page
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
    """Each open store has one instance, which all threads share."""

    tables: ClassVar[tuple[str, ...]] = ()
    """The tables that hold its data. A store does not open if it has rows in a table that nothing claims."""
    kinds: ClassVar[tuple[str, ...]] = ()
    """The optional kinds of record that it claims, with the same rule."""
    repairs: ClassVar[tuple[Repair, ...]] = ()
    """What it mends in a store that has just been migrated."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    # A record that a caller writes or revises. These three run in this order, as stages of `core.writing.pipeline`.

    def prepare(self, w: Writer, request: WriteRequest) -> None:
        """Change the new row before its secrets are masked. It may not have a space yet."""

    def complete(self, w: Writer, request: WriteRequest) -> None:
        """Check the row and fill in its fields, before it is compared with stored records."""

    def before_store(self, w: Writer, request: WriteRequest) -> None:
        """Make a last change, now that the row is known to be new."""

    # Any change, whatever made it: an operation, an import, a file or a peer. All run in its transaction.

    def on_draft(self, w: Writer, row: RecordRow) -> None:
        """Change a new row whose secrets have been masked."""

    def on_add(self, w: Writer, rows: Sequence[RecordRow]) -> None:
        """These records have been stored."""

    def on_transition(self, w: Writer, row: RecordRow) -> None:
        """This record has been given a new state. Raising undoes that."""

    def before_commit(self, w: Writer) -> None:
        """Bring other records into step with `w.changes`. Policy has judged the transaction, and does not again."""

    def committing(self, w: Writer) -> AbstractContextManager[object]:
        """The commit happens inside this block, so that a change outside the database can be undone if it fails."""
        return nullcontext()

    # Refusing what a caller asks for, by raising an error.

    def check_link(self, source: RecordRow, relation: str, target: RecordRow) -> None: ...

    def check_forget(self, r: Reader, rows: Sequence[RecordRow], reason: str | None) -> None: ...

    def check_erase(self, r: Reader, rows: Sequence[RecordRow]) -> None: ...

    # Erasure.

    def erasing(self, w: Writer, erasure: Erasure) -> AbstractContextManager[object]:
        """`erase` deletes the records inside this block. Use it to save what should outlive them."""
        return nullcontext()

    def on_erase(self, w: Writer, rows: Sequence[RecordRow]) -> None:
        """These records have been deleted, by `erase` or by retention. Delete all that names or quotes them."""

    # Reading.

    def find(self, r: Reader, name: str) -> list[RecordRow]:
        """The records with this name, when it is no record's id or ref."""
        return []

    def resolve_filters(self, r: Reader, filters: Filters) -> Filters:
        """Turn the names in filters into the values that rows hold."""
        return filters

    def annotate(self, r: Reader, row: RecordRow, result: Result) -> None:
        """Fill in its own fields of the result that shows this one record."""

    def source_fates(self, r: Reader, kinds: Mapping[str, str]) -> Mapping[str, str]:
        """Given the ids and kinds of live sources, say which no longer hold for a reason outside the store, and why."""
        return {}

    def add_stale_causes(self, r: Reader, ids: Sequence[str], support: Support) -> None:
        """Add causes of staleness that no link shows. They pass on to whatever rests on these records."""

    def stale_suspects(self, r: Reader) -> list[str]:
        """Every record to which `add_stale_causes` might add a cause."""
        return []

    def score_adjustments(self, r: Reader, pool: Pool) -> dict[str, Floats]:
        """What to add to each candidate's score, under the name that `explain` shows."""
        return {}

    def records_for_path(self, r: Reader, scope: Where, path: str) -> list[str]:
        """The ids of the records that apply to a file, for `recall(path=)`."""
        return []

    def after_recall(self, r: Reader, search: Search) -> None:
        """A caller's search has ended. This runs in its read transaction."""

    def brief_sections(self, r: Reader, page: Page, where: Where) -> None:
        """Add sections to the brief of a space."""

    def brief_on(self, r: Reader, name: str, near: Sequence[str] | None, budget: int) -> BriefResult | None:
        """The brief on the thing with this name, if it is this capability's."""
        return None

    def features(self) -> dict[str, str]:
        """What `discover` says is switched on."""
        return {}

    # Files whose versions are records. See `store.checkouts`.

    def has_new_checkouts(self, call: Call) -> bool:
        """Whether the caller may have a checkout that the store does not know yet. This must not use the store."""
        return False

    def checkouts(self, call: Call, *, force: bool) -> list[Checkout]:
        """The checkouts that the call sees, brought up to date. With `force`, even those that look unchanged."""
        return []

    # Upkeep.

    def jobs(self, run: Callable[[str], Result], seconds: float) -> Iterable[Job]:
        """Periodic work for the timer, whose interval is `seconds`. `run` calls an operation by name."""
        return ()

    def maintain(self, call: Call, result: MaintainResult) -> None:
        """Its part of `maintain`."""

    def retry(self, call: Call, letters: Sequence[LetterRow]) -> None:
        """Try again those of these dead letters that are its own."""

    def remote_callers(self, r: Reader) -> list[Caller]:
        """Everyone who could sign in to a server now."""
        return []
