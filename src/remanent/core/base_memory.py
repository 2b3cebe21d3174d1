"""`BaseMemory`: one caller's handle on an open store."""

import copy
import os
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self
from uuid import UUID

from remanent.background.failures import FailureNotes
from remanent.background.supervisor import Supervisor
from remanent.core import dispatch, protocol, timer, tools
from remanent.core.call import Call, Grant
from remanent.core.engine import Engine
from remanent.core.operation import Operation, Operations, R
from remanent.core.operations.dead_letters import DeadLetters
from remanent.core.operations.discovery import Discovery
from remanent.core.operations.evidence import Provenance
from remanent.core.operations.learning import Learning
from remanent.core.operations.lifecycle import Lifecycle
from remanent.core.operations.maintenance import Maintenance
from remanent.core.operations.policy import Policies
from remanent.core.operations.reading import Reading
from remanent.core.operations.searching import Searching
from remanent.core.operations.upkeep import Upkeep
from remanent.core.operations.writing import Writing
from remanent.core.policy.guards import check_events
from remanent.core.registry import Registry
from remanent.errors import InvalidArgument, RemanentError
from remanent.files.project import default_spaces
from remanent.model import spaces
from remanent.model.callers import MAINTAINER, Caller
from remanent.model.guards import Guard
from remanent.model.results import Result
from remanent.search.embedding.embedder import Embedder
from remanent.search.index.vectors import Progress
from remanent.settings import Settings

if TYPE_CHECKING:
    from remanent.core.remote import Remote


class BaseMemory(
    Writing, Searching, Reading, Lifecycle, Provenance, Learning, Policies, Maintenance, DeadLetters, Upkeep, Discovery
):
    """The core's operations, and the opening and closing of a store. `Memory` adds the capabilities."""

    _registry: ClassVar[Registry]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        classes = [base for base in cls.__mro__ if issubclass(base, Operations)]
        cls._registry = Registry(sorted(classes, key=lambda base: base not in BaseMemory.__mro__))  # core classes first

    def __init__(
        self,
        db: str | os.PathLike[str] | None = None,
        *,
        token: str | None = None,
        timeout: float = protocol.TIMEOUT,
        space: str | Sequence[str] | None = None,
        project: str | os.PathLike[str] | None = None,
        actor: str | None = None,
        home: str | os.PathLike[str] | None = None,
        model: str | os.PathLike[str] | Embedder | None = None,
        offline: bool | None = None,
        require_model: bool | None = None,
        weights: str | os.PathLike[str] | None = None,
        llm_url: str | None = None,
        llm_model: str | None = None,
        llm_key: str | None = None,
        consolidate_every: float = 0,
        guards: Sequence[Guard] = (),
        background: bool = True,
        lazy: bool = False,
        progress: Progress | None = None,
    ) -> None:
        embedder, model = (model, None) if isinstance(model, Embedder) else (None, model)
        if model is not None and not isinstance(model, str | os.PathLike):
            raise InvalidArgument(
                "`model` is no name, folder or Embedder.", "An Embedder has `name`, `revision` and `embed`."
            )
        paths = {"db": db, "model": model, "weights": weights}
        settings = Settings.load(
            os.environ,
            home=None if home is None else Path(home).expanduser().absolute(),
            token=token,
            llm_url=llm_url,
            llm_model=llm_model,
            llm_key=llm_key,
            offline=offline,
            require_model=require_model,
            **{name: os.fspath(path) for name, path in paths.items() if path is not None},
        )
        space = settings.space if space is None else space
        folder = None if project is None else Path(project).expanduser().absolute()
        defaults = (
            [space] if isinstance(space, str) else space or (default_spaces(folder, settings.home) if folder else ())
        )
        self._caller = Caller.local(actor, defaults, folder)
        self._progress = progress
        self._supervisor = Supervisor(FailureNotes(settings.home, settings.identity(Path())[0]))
        self._store: Engine | Remote
        if settings.is_remote:
            from remanent.core import remote

            if actor is not None:
                raise InvalidArgument("On a server, the token decides who you are.", "Use that agent's token.")
            if guards:
                raise InvalidArgument("On a server, its operator sets the guards.", "Put them in its `config.toml`.")
            self._store = remote.Remote(settings.db, settings.token, timeout)
        else:
            check_events([*guards, *settings.guards], self._registry)
            self._store = Engine(settings, self._supervisor, self._registry, embedder, guards)
        self._opener = _Opener()
        self._closer: weakref.finalize[..., Any] | None = weakref.finalize(self._opener, self._store.close)
        if self._engine:
            try:
                self._engine.start(check=not lazy, background=background)
            except BaseException:
                self.close()
                raise
            self._start_timer(consolidate_every)
            if background:
                self._start_follow_ups()

    def within(self, *segments: str | int | UUID) -> Self:
        """Return a handle that is confined to one space and its descendants, in every operation and lookup by id.

        Each argument is one path segment. It is escaped, so that one user's id cannot name another user's space.
        """
        if not segments or not all(type(segment) is int or isinstance(segment, str | UUID) for segment in segments):
            raise InvalidArgument(
                "`within` takes one or more strings, integers or UUIDs.", "Check the id that you passed."
            )
        below = "/".join(spaces.escape(str(segment)) for segment in segments)
        return self._as(self._caller.within(spaces.normalise(spaces.join(self._caller.bound, below))))

    @property
    def space(self) -> str:
        """The full path of the space that this handle writes to by default."""
        return self._caller.defaults[0]

    def call(self, operation: str, /, **arguments: Any) -> dict[str, Any]:
        """Run any operation by name, and return its JSON object."""
        return self._run(self._registry.named(operation), arguments).model_dump(mode="json")

    def tools(self) -> list[Callable[..., str]]:
        """Return plain functions with which a model recalls, saves and forgets, to hand to any framework as tools.

        They work in this handle's default space, and no argument names another. What they save has the origin `agent`.
        """
        return tools.functions(lambda: self)

    def close(self) -> None:
        """Finish consolidating what was captured, and release the store. On a handle from `within`, do nothing."""
        if self._closer:
            self._closer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        import asyncio

        await asyncio.to_thread(self.close)

    def _as(self, caller: Caller) -> Self:
        handle = copy.copy(self)
        handle._caller, handle._closer = caller, None
        return handle

    def _detached(self, caller: Caller) -> Self:
        """Return a handle for background work, which does not keep the store open."""
        handle = self._as(caller)
        del handle._opener
        return handle

    @property
    def _engine(self) -> Engine | None:
        """The local engine, or None if the store is on a server."""
        return self._store if isinstance(self._store, Engine) else None

    def _run(self, operation: Operation[..., R], arguments: Mapping[str, Any], grant: Grant | None = None) -> R:
        self._supervisor.resume()
        if not isinstance(engine := self._store, Engine):
            return engine.run(operation, operation.validate(arguments), self._caller)
        started = time.perf_counter()
        outcome: Result | RemanentError = RemanentError("The operation met a fault.")
        caller = grant.request.caller if grant else self._caller
        try:
            operation.authorise(caller)
            call = Call(engine, caller, operation.name, self._progress, operation.whole_store, grant=grant)
            outcome = result = dispatch.run(call, self._handle, operation, operation.validate(arguments))
            return result
        except RemanentError as error:
            outcome = error
            raise
        finally:
            if engine.observer:
                engine.observer(caller, operation.name, outcome, time.perf_counter() - started)

    def _handle(self, call: Call) -> Self:
        handle = copy.copy(self)
        handle._call, handle._caller = call, call.caller
        return handle

    def _start_follow_ups(self) -> None:
        if self._engine:
            own = self._detached(self._caller)
            self._engine.follow_ups.enable(lambda who, name, given: own._as(who)._run(own._registry[name], given))

    def _start_timer(self, seconds: float, caller: Caller | None = None) -> None:
        """Start periodic consolidation and maintenance. The timer does not stop the store from closing."""
        if self._engine and seconds > 0:
            own, maintainer = map(self._detached, (caller or self._caller, MAINTAINER))
            timer.start(self._engine, seconds, lambda name: own._run(own._registry[name], {}), maintainer.maintain)


class _Opener:
    """Shared by a `Memory` and its handles. When the last of them is dropped, the store is closed."""
