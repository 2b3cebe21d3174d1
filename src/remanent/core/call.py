"""The state of one call: its transactions, the checkouts that it sees, and its warnings."""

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

_MAX_SHOWN_FAULTS = 5
_FOLDER = Caller(FOLDER, person=False, grants=((spaces.ROOT, "write"),))
_CONSEQUENCES = (
    reaffirmation.end_outdated_acceptances,
    reaffirmation.follow_undone_supersessions,
)
"""Steps that update other records to match a transaction's changes. They run after the policy check, exempt from it."""


@dataclass
class Grant:
    """An approved request, passed to the call that carries it out."""

    request: approvals.StoredRequest
    used: bool = False


@dataclass
class Call:
    engine: Engine
    caller: Caller
    operation: str
    progress: Progress | None = None
    all_checkouts: bool = False
    """Whether the call works on the whole store, and so sees every checkout's rows."""
    named: Sequence[str] = ()
    """The spaces that the call's arguments name."""
    degraded: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """The faults found in the files of the bound folders that the call uses."""
    erased: list[str] = field(default_factory=list)
    principal: Caller | None = None
    """The caller that policy and guards check instead, if `caller` is acting on their behalf."""
    grant: Grant | None = None
    checkouts: list[Checkout] | None = None
    """The checkouts that the call sees. They are chosen once, by the first transaction that needs them."""
    governed: bool = True
    """Whether policy checks the call's writes. False for Remanent's own bookkeeping."""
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
        """Open a write transaction. Its changes, journal event and files all commit together, or none does."""
        with (
            ExitStack() as committing,
            self._transaction(lambda: self.engine.database.write(alone=alone, rehearse=dry_run)) as tx,
        ):
            writer = Writer(tx, self, Changes(tx, self.key, self.engine.head_bounds, self.engine.removals))
            yield writer
            if dry_run:
                return
            advice = self._enforce_policy(writer)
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
        """Open a write transaction for importing a checkout's files. It sees every checkout's rows.

        Unless the caller `asked_for` the import, the change is made in the folder's name, without the caller's rights.
        """
        with self.engine.database.write(wait=wait) as tx:
            yield (
                writer := Writer(tx, self, Changes(tx, self.engine.key, self.engine.head_bounds, self.engine.removals))
            )
            self.degraded += self._enforce_policy(writer) if asked_for else enforcement.enforce(writer, _FOLDER, (), ())
            writer.changes.seal(operation, self.caller.name if asked_for else FOLDER, writer.now)
        self._committed(writer)

    def choose_checkouts(self, *, force: bool = False) -> list[Checkout]:
        self.faults = []
        capabilities = self.engine.capabilities
        self.checkouts = [found for capability in capabilities for found in capability.checkouts(self, force=force)]
        return self.checkouts

    def cached(self, make: Callable[["Call"], T]) -> T:
        """Return `make(self)`, computed only once for this call."""
        if make not in self._caches:
            self._caches[make] = make(self)
        return cast(T, self._caches[make])

    @property
    def guard_runner(self) -> GuardRunner:
        answers = self.grant.request.answers if self.grant else {}
        return GuardRunner(self.engine.guards, self.principal or self.caller, self.engine.settings.home, answers)

    @cached_property
    def key(self) -> SigningKey:
        """The signing key: a local agent's own, if it has one on this machine, and otherwise the default key.

        A remote agent is only a name on a token or a request, so it never signs with a key of its own.
        """
        is_local_agent = not (self.caller.person or self.caller.remote)
        return self.engine.keys.of(self.caller.name if is_local_agent else None)

    def ask_guards(
        self,
        source: str,
        concerned: Sequence[str],
        records: Callable[[], list[dict[str, Any]]] | None,
        rehearse: Callable[[Writer], object],
    ) -> None:
        """Ask the guards about changes from an import, a folder or a peer, before the transaction that stores them.

        No guard may run under the write lock. So `rehearse` makes the same changes in a dry run, and the guards are
        asked about those after the rollback.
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
                    operation, [space], event, writes=False, modify=_refuse_rewording(arguments), can_wait=True
                )
            except GuardDenied as denial:
                denial.about = [arguments["id"]] if "id" in arguments else []
                raise

    def for_bookkeeping(self) -> "Call":
        """Return a copy of the call for bookkeeping, which must be kept whether or not the call's own work commits."""
        return replace(self, all_checkouts=True, checkouts=None, grant=None)

    def note_refusal(self, error: RemanentError, about: Sequence[str] = ()) -> None:
        """Journal a refusal. This needs a new transaction, because the refused one was rolled back."""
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
        more = len(self.faults) - _MAX_SHOWN_FAULTS
        return self.faults[:_MAX_SHOWN_FAULTS] + [f"There are {more:,} more such faults; `verify` lists them."] * (
            more > 0
        )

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
            tx.view = View.of(chosen)
            yield tx

    def _enforce_policy(self, w: Writer) -> list[str]:
        if self.operation == "maintain" or not self.governed:  # `maintain` itself applies policy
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


def _refuse_rewording(arguments: dict[str, Any]) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """Return a `modify` callback that refuses a guard's change to the text, title or messages.

    A file or a signed event must be stored as it is, or not at all.
    """

    def check(modified: dict[str, Any]) -> dict[str, Any]:
        given = to_jsonable_python(arguments)
        if any(to_jsonable_python(modified.get(name)) != given.get(name) for name in ("text", "title", "messages")):
            raise Forbidden("Words from an import, a folder or a peer are stored as they are, or not at all.")
        return arguments

    return check
