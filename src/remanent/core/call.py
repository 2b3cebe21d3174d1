"""One call: its transactions, the checkouts through which they see the store, and what it did in a lesser way."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar, cast

from pydantic_core import to_jsonable_python

from remanent.core.engine import Engine
from remanent.core.policy import approvals, enforcement, equivalents
from remanent.core.policy.guards import GuardRunner
from remanent.core.provenance import reaffirmation
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.errors import Forbidden, GuardDenied, RemanentError, Unavailable
from remanent.model import spaces
from remanent.model.callers import FOLDER, Caller
from remanent.search.index.vectors import Progress
from remanent.store import checkouts
from remanent.store.checkouts import Checkout, View
from remanent.store.database import Transaction
from remanent.store.journal_writer import Changes
from remanent.store.keys import SigningKey

T = TypeVar("T")

_SHOWN_FAULTS = 5
_FOLDER = Caller(FOLDER, person=False, grants=((spaces.ROOT, "write"),))
_CONSEQUENCES = (
    reaffirmation.end_outdated_acceptances,
    reaffirmation.follow_undone_supersessions,
)
"""These keep other records in step with what a transaction did. They follow policy's judgement, and have none."""


@dataclass
class Grant:
    """An approval, in the hands of the call that it lets through."""

    request: approvals.StoredRequest
    used: bool = False


@dataclass
class Call:
    engine: Engine
    caller: Caller
    operation: str
    progress: Progress | None = None
    all_checkouts: bool = False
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
    governed: bool = True
    """False for Remanent's own bookkeeping, which policy does not judge."""
    _caches: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.engine.supervisor.is_closed:
            raise Unavailable("This Memory has been closed.", "Open a new one.")

    @contextmanager
    def read(self) -> Iterator[Reader]:
        with self._transaction(self.engine.database.read) as tx:
            yield Reader(tx, self)

    @contextmanager
    def write(self, *, dry_run: bool = False, alone: bool = False) -> Iterator[Writer]:
        """All that is done with the writer commits with its journal event and its files, or none of it does."""
        with (
            ExitStack() as committing,
            self._transaction(lambda: self.engine.database.write(alone=alone, rehearse=dry_run)) as tx,
        ):
            writer = Writer(tx, self, Changes(tx, self.key, self.engine.head_bounds))
            yield writer
            if dry_run:
                return
            advice = self._govern(writer)
            for consequence in _CONSEQUENCES:
                consequence(writer)
            for capability in self.engine.capabilities:
                capability.before_commit(writer)
            for capability in self.engine.capabilities:
                committing.enter_context(capability.committing(writer))
            uses_grant = self.grant is not None and not self.grant.used and bool(writer.changes.touched)
            if self.grant and uses_grant:
                approvals.use(writer, self.grant.request.id)
            writer.changes.seal(self.operation, self.caller.name, writer.now)
        if self.grant and uses_grant:
            self.grant.used = True
        self.degraded += advice
        self._committed(writer)

    @contextmanager
    def write_from_files(self, operation: str, *, asked_for: bool, wait: float) -> Iterator[Writer]:
        """A transaction that takes in what a checkout's files say. It sees every checkout's rows.

        Unless the caller has `asked_for` it, the change is the folder's own, and has none of the caller's rights.
        """
        with self.engine.database.write(wait=wait) as tx:
            yield (writer := Writer(tx, self, Changes(tx, self.engine.key, self.engine.head_bounds)))
            self.degraded += self._govern(writer) if asked_for else enforcement.enforce(writer, _FOLDER, (), ())
            writer.changes.seal(operation, self.caller.name if asked_for else FOLDER, writer.now)
        self._committed(writer)

    def choose_checkouts(self, *, force: bool = False) -> list[Checkout]:
        self.faults = []
        capabilities = self.engine.capabilities
        self.checkouts = [found for capability in capabilities for found in capability.checkouts(self, force=force)]
        return self.checkouts

    def cached(self, make: Callable[["Call"], T]) -> T:
        """What `make` returns, made once for this call."""
        if make not in self._caches:
            self._caches[make] = make(self)
        return cast(T, self._caches[make])

    @property
    def guard_runner(self) -> GuardRunner:
        answers = self.grant.request.answers if self.grant else {}
        return GuardRunner(self.engine.guards, self.principal or self.caller, self.engine.settings.home, answers)

    @cached_property
    def key(self) -> SigningKey:
        """An agent's own, where it has one on this machine and is not merely a name on a token or a request."""
        is_local_agent = not (self.caller.person or self.caller.remote)
        return self.engine.keys.of(self.caller.name if is_local_agent else None)

    def ask_guards(
        self,
        source: str,
        concerned: Sequence[str],
        records: Callable[[], list[dict[str, Any]]] | None,
        rehearse: Callable[[Writer], object],
    ) -> None:
        """Ask the guards about what an import, a folder or a peer brings, before the transaction that takes it in.

        `rehearse` does the same as that transaction will, and is rolled back: no guard may run under the write lock.
        """
        guard_runner = self.guard_runner
        if records and guard_runner.listens_to("intake", writes=True):
            guard_runner.before("intake", concerned, {"source": source, "records": records()}, writes=True)
        if not any(guard.listens_to(f"pre_{name}") for guard in self.engine.guards for name in equivalents.OPERATIONS):
            return
        with self.write(dry_run=True) as w:
            rehearse(w)
            changes = list(equivalents.of(w))
        for operation, space, arguments in changes:
            event = {"operation": operation, "arguments": arguments, "source": source}
            try:
                guard_runner.before(
                    operation, [space], event, writes=False, modify=_unchanged(arguments), can_wait=True
                )
            except GuardDenied as denial:
                denial.about = [arguments["id"]] if "id" in arguments else []
                raise

    def for_bookkeeping(self) -> "Call":
        """For bookkeeping that must stand whatever becomes of the call's own work."""
        return replace(self, all_checkouts=True, checkouts=None, grant=None)

    def note_refusal(self, error: RemanentError, about: Sequence[str] = ()) -> None:
        """The refused transaction was rolled back, so this has one of its own."""
        if error.refused_in is None or not spaces.overlap([error.refused_in], self.caller.reach("read")):
            return
        try:
            with self.for_bookkeeping().write() as w:
                w.add_space_act(
                    error.code, error.message, error.refused_in, about=" ".join([*about, *error.about]) or None
                )
        except Unavailable as failure:
            error.hint += f" This refusal could not be journalled: {failure.message}"

    def warnings(self) -> list[str]:
        more = len(self.faults) - _SHOWN_FAULTS
        return self.faults[:_SHOWN_FAULTS] + [f"There are {more:,} more such faults; `verify` lists them."] * (more > 0)

    @contextmanager
    def _transaction(self, begin: Callable[[], AbstractContextManager[Transaction]]) -> Iterator[Transaction]:
        capabilities = self.engine.capabilities
        if self.checkouts is None and (self.all_checkouts or not any(c.has_new_checkouts(self) for c in capabilities)):
            with begin() as tx:
                if self.all_checkouts or checkouts.BOUND not in tx.meta:
                    yield tx
                    return
        chosen = self.choose_checkouts() if self.checkouts is None else self.checkouts
        with begin() as tx:
            tx.view = View(tuple(c.id for c in chosen), tuple(c.space for c in chosen))
            yield tx

    def _govern(self, w: Writer) -> list[str]:
        if self.operation == "maintain" or not self.governed:  # `maintain` carries out policy
            return []
        request = self.grant.request if self.grant else None
        return enforcement.enforce(
            w, self.principal or self.caller, request.votes if request else (), request.spaces if request else ()
        )

    def _committed(self, writer: Writer) -> None:
        writer.changes.committed()
        self.degraded += writer.changes.degraded
        self.engine.indexer.notify()
        self.erased += writer.changes.erased


def _unchanged(arguments: dict[str, Any]) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """A file or a signed event is taken as it is. So a guard that would change its words keeps it out."""

    def check(modified: dict[str, Any]) -> dict[str, Any]:
        given = to_jsonable_python(arguments)
        if any(to_jsonable_python(modified.get(name)) != given.get(name) for name in ("text", "title", "messages")):
            raise Forbidden("Words from an import, a folder or a peer are stored as they are, or not at all.")
        return arguments

    return check
