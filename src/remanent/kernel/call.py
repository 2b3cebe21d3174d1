"""One call: its transactions, the checkouts through which they see the store, and what it did in a lesser way."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from remanent.kernel import approvals, checkouts, contradictions, equivalents, governing, settling
from remanent.kernel.anchors import Anchors
from remanent.kernel.checkouts import Admit
from remanent.kernel.engine import Engine
from remanent.kernel.guards import Guarding
from remanent.kernel.reader import Reader
from remanent.kernel.writer import Writer
from remanent.model import spaces
from remanent.model.callers import FOLDER, SYNC, Caller
from remanent.model.errors import DepthExceeded, Forbidden, GuardDenied, QuotaExceeded, RemanentError, Unavailable
from remanent.model.policy import Hold
from remanent.search.vectors import Progress
from remanent.store import manifest
from remanent.store.database import Transaction
from remanent.store.journal import Changes
from remanent.store.keys import SigningKey
from remanent.store.manifest import Checkout, View
from remanent.store.rows import LinkRow, RecordRow

_INTAKE_WAIT = 5.0
_SHOWN_FAULTS = 5
_FOLDER = Caller(FOLDER, person=False, grants=((spaces.ROOT, "write"),))
_CONSEQUENCES = (settling.end_outdated_acceptances, settling.follow_undone_supersessions, contradictions.review_changed)
"""These keep other records in step with what a transaction did. They follow policy's judgement, and have none."""


@dataclass
class Grant:
    """An approval, in the hands of the call that it lets through."""

    request: approvals.Stored
    used: bool = False


@dataclass
class Call:
    engine: Engine
    caller: Caller
    operation: str
    progress: Progress | None = None
    whole: bool = False
    """It works on the store as a whole, and sees every checkout's rows."""
    named: Sequence[str] = ()
    """The spaces that its arguments name."""
    degraded: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """In the files of the bound folders that it concerns."""
    erased: list[str] = field(default_factory=list)
    principal: Caller | None = None
    """Whom policy judges, if the caller is only working for them."""
    grant: Grant | None = None
    checkouts: list[Checkout] | None = None
    """Chosen once, at the first transaction that needs them."""

    def __post_init__(self) -> None:
        if self.engine.supervisor.is_closed:
            raise Unavailable("This Memory has been closed.", "Open a new one.")

    @contextmanager
    def read(self) -> Iterator[Reader]:
        with self._transaction(self.engine.database.read) as tx:
            yield Reader(tx, self.caller, self._anchors)

    @contextmanager
    def write(self, *, dry_run: bool = False, alone: bool = False) -> Iterator[Writer]:
        """All that is done with the writer commits with its journal event and its files, or none of it does."""
        with (
            ExitStack() as files,
            self._transaction(lambda: self.engine.database.write(alone=alone, rehearse=dry_run)) as tx,
        ):
            writer = self._writer(tx)
            yield writer
            if dry_run:
                return
            advice = self._govern(writer)
            for consequence in _CONSEQUENCES:
                consequence(writer)
            for checkout in self._changed(writer):
                files.enter_context(self.engine.folders.filing(writer, checkout))
            uses_grant = self.grant is not None and not self.grant.used and bool(writer.changes.touched)
            if self.grant and uses_grant:
                approvals.use(writer, self.grant.request.id)
            writer.changes.seal(self.operation, self.caller.name, writer.now)
        if self.grant and uses_grant:
            self.grant.used = True
        self.degraded += advice
        self._committed(writer)

    @property
    def guarding(self) -> Guarding:
        answers = self.grant.request.answers if self.grant else {}
        return Guarding(self.engine.guards, self.principal or self.caller, self.engine.settings.home, answers)

    @cached_property
    def key(self) -> SigningKey:
        """An agent's own, where it has one on this machine and is not merely a name on a token or a request."""
        is_local_agent = not (self.caller.person or self.caller.remote)
        return self.engine.keys.of(self.caller.name if is_local_agent else None)

    def admit(
        self,
        source: str,
        concerned: Sequence[str],
        records: Callable[[], list[dict[str, Any]]] | None,
        rehearse: Callable[[Writer], object],
    ) -> None:
        """Ask the guards about what an import, a folder or a peer brings, before the transaction that takes it in.

        `rehearse` does the same as that transaction will, and is rolled back: no guard may run under the write lock.
        """
        guarding = self.guarding
        if records and guarding.hears("intake", writes=True):
            guarding.before("intake", concerned, {"source": source, "records": records()}, writes=True)
        if not any(guard.hears(f"pre_{name}") for guard in self.engine.guards for name in equivalents.OPERATIONS):
            return
        with self.write(dry_run=True) as w:
            rehearse(w)
            changes = list(equivalents.of(w))
        for operation, space, arguments in changes:
            event = {"operation": operation, "arguments": arguments, "source": source}
            try:
                guarding.before(operation, [space], event, writes=False, modify=_unchanged(arguments), can_wait=True)
            except GuardDenied as denial:
                denial.about = [arguments["id"]] if "id" in arguments else []
                raise

    def aside(self) -> "Call":
        """For bookkeeping that must stand whatever becomes of the call's own work."""
        return replace(self, whole=True, checkouts=None, grant=None)

    def note_refusal(self, error: RemanentError, about: Sequence[str] = ()) -> None:
        """The refused transaction was rolled back, so this has one of its own."""
        if error.refused_in is None or not spaces.overlap([error.refused_in], self.caller.reach("read")):
            return
        try:
            with self.aside().write() as w:
                w.note_space(
                    error.code, error.message, error.refused_in, about=" ".join([*about, *error.about]) or None
                )
        except Unavailable as failure:
            error.hint += f" This refusal could not be journalled: {failure.message}"

    def look(self, *, force: bool = False, instead: Checkout | None = None) -> list[Checkout]:
        """Choose the checkouts, and bring those that the caller can read up to date with their files."""
        folders = self.engine.folders
        with self.engine.database.read() as tx:
            chosen, own = folders.choose(tx, self.caller)
        if instead:
            chosen = [instead, *(c for c in chosen if c.space != instead.space and c.id != instead.id)]
        self.checkouts, self.faults = chosen, []
        for checkout in (c for c in chosen if self.caller.may("read", c.space)):
            notes = []
            try:
                if checkouts.is_here(checkout):
                    folders.refresh(checkout, self._intake, self._admitter(checkout), force=force)
                elif not checkout.host:
                    notes.append(f"{checkout.path} is gone, so its records are as they last were. `unbind` keeps them.")
            except (Unavailable, Forbidden, GuardDenied, QuotaExceeded, DepthExceeded, Hold) as error:
                if instead is checkout:
                    raise
                checkout.stamp = ""
                said = f"{error} Run `bind` to ask for it." if isinstance(error, Hold) else error.message
                notes.append(f"Changes in {checkout.path} do not show yet. {said}")
            if (
                instead is checkout
                or checkout.space in own
                or spaces.overlap([checkout.space], self.named or self.caller.defaults)
            ):
                self.degraded += notes
                self.faults += checkouts.faults_of(checkout)
        return chosen

    def warnings(self) -> list[str]:
        more = len(self.faults) - _SHOWN_FAULTS
        return self.faults[:_SHOWN_FAULTS] + [f"There are {more:,} more such faults; `verify` lists them."] * (more > 0)

    @cached_property
    def _anchors(self) -> Anchors:
        here = {c.space: Path(c.path) for c in self.checkouts or () if checkouts.is_here(c)}
        return Anchors(self.caller.project, here, self.degraded.append)

    @contextmanager
    def _transaction(self, begin: Callable[[], AbstractContextManager[Transaction]]) -> Iterator[Transaction]:
        if self.checkouts is None and (self.whole or not self.engine.folders.unbound(self.caller)):
            with begin() as tx:
                if self.whole or manifest.BOUND not in tx.meta:
                    yield tx
                    return
        chosen = self.look() if self.checkouts is None else self.checkouts
        with begin() as tx:
            tx.view = View(tuple(c.id for c in chosen), tuple(c.space for c in chosen))
            yield tx

    @contextmanager
    def _intake(self) -> Iterator[Writer]:
        with self.engine.database.write(wait=_INTAKE_WAIT) as tx:
            yield (writer := Writer(tx, self.caller, Changes(tx, self.engine.key, self.engine.witness)))
            # What a mere read finds in a folder is the folder's doing, and has none of the reader's rights.
            self.degraded += (
                self._govern(writer) if self.operation == "bind" else governing.enforce(writer, _FOLDER, (), ())
            )
            writer.changes.seal("bind", self.caller.name if self.operation == "bind" else FOLDER, writer.now)
        self._committed(writer)

    def _admitter(self, checkout: Checkout) -> Admit | None:
        if not self.engine.guards:
            return None
        return lambda records, rehearse: self.aside().admit(
            "folder", [checkout.space], (lambda: records) if records else None, rehearse
        )

    def _govern(self, w: Writer) -> list[str]:
        if self.operation == "maintain" or self.caller.name == SYNC:  # they carry out policy, or keep peers in step
            return []
        request = self.grant.request if self.grant else None
        return governing.enforce(
            w, self.principal or self.caller, request.votes if request else (), request.spaces if request else ()
        )

    def _writer(self, tx: Transaction) -> Writer:
        return Writer(tx, self.caller, Changes(tx, self.key, self.engine.witness), self._anchors)

    def _committed(self, writer: Writer) -> None:
        writer.changes.committed()
        self.degraded += writer.changes.degraded
        self.engine.indexer.notify()
        self.erased += writer.changes.erased

    def _changed(self, w: Writer) -> list[Checkout]:
        """Those whose files may have to change."""
        if not self.checkouts:
            return []
        rows = [row for row in w.changes.touched if isinstance(row, RecordRow)]
        rows += w.rows([link.source for link in w.changes.touched if isinstance(link, LinkRow)])
        touched = {row.space for row in rows if row.is_part and not row.private}
        return [checkout for checkout in self.checkouts if checkout.space in touched]


def _unchanged(arguments: dict[str, Any]) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """A file or a signed event is taken as it is. So a guard that would change its words keeps it out."""

    def check(modified: dict[str, Any]) -> dict[str, Any]:
        given = to_jsonable_python(arguments)
        if any(to_jsonable_python(modified.get(name)) != given.get(name) for name in ("text", "title", "messages")):
            raise Forbidden("Words from an import, a folder or a peer are stored as they are, or not at all.")
        return arguments

    return check
