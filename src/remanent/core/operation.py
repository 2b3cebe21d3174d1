"""The `@operation` decorator, which declares a typed, documented method from which every surface is generated."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Concatenate,
    Generic,
    ParamSpec,
    Self,
    TypeVar,
    Unpack,
    get_args,
    get_type_hints,
    overload,
)
from uuid import UUID

from pydantic import TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from remanent.background import forking
from remanent.errors import Forbidden, InvalidArgument
from remanent.model.arguments import CLOSED
from remanent.model.callers import Access, Caller
from remanent.model.json_schema import portable
from remanent.model.results import Result
from remanent.model.spaces import ROOT
from remanent.model.text import clean_all, quoted, suggest
from remanent.patterns import regex

if TYPE_CHECKING:
    from remanent.core.call import Call, Grant
    from remanent.core.capability import Capability

P = ParamSpec("P")
R = TypeVar("R", bound=Result)


_ARGUMENT = regex(r"^ {4}(\w+): (.+(?:\n {8}.+)*)", re.MULTILINE)


class Traits(TypedDict, total=False):
    """The options of `@operation`. Surfaces read these, and so need no lists of operation names."""

    family: str
    """The operation's heading in `--help` and `discover`, if it differs from its class's."""
    on_disk: bool
    """The operation takes a path or an address on this machine, so no remote caller may run it."""
    downloadable: bool
    """Over HTTP, the operation takes no `path`, and the file that it writes is the response."""
    whole_store: bool
    """The caller needs the operation's access level on every space."""
    by_space: bool
    """The operation handles each space in turn, so a guard on one space stops only the work in that space."""
    needs_store: bool
    """False if the operation must work while the store is damaged or absent."""
    destructive: bool
    """MCP clients are told that the operation may destroy something."""
    confirm: bool
    """When the operation acts on a filter, the command line shows a preview and asks for confirmation."""
    default_budget: int
    """The `budget` over MCP when the agent names none, since clients cut or refuse long results."""
    space_arguments: Sequence[str]
    """Arguments other than `space` that name a space. The guards of those spaces run too."""
    phrasings: Sequence[str]
    """Other ways in which people ask for the operation. `discover` matches these too."""


class Operation(Generic[P, R]):
    def __init__(
        self, function: Callable[Concatenate[Any, P], R], access: Access, example: dict[str, Any], traits: Traits
    ) -> None:
        self.function = function
        self.name = function.__name__.rstrip("_")
        self.access = access
        self.example = example
        self.family = traits.get("family", "")
        self.on_disk = traits.get("on_disk", False)
        self.downloadable = traits.get("downloadable", False)
        self.whole_store = traits.get("whole_store", False)
        self.by_space = traits.get("by_space", False)
        self.needs_store = traits.get("needs_store", True)
        self.destructive = traits.get("destructive", False)
        self.confirm = traits.get("confirm", False)
        self.default_budget = traits.get("default_budget")
        self.space_arguments = traits.get("space_arguments", ())
        self.phrasings = traits.get("phrasings", ())
        self.__doc__ = function.__doc__
        self.description = " ".join(inspect.cleandoc(self.__doc__ or "").partition("\nArgs:")[0].split())
        self.summary = inspect.cleandoc(self.__doc__ or "").partition("\n")[0]
        _, *self._parameters = inspect.signature(function).parameters.values()
        self.positional = [p.name for p in self._parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        self.required = [p.name for p in self._parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD]

    @overload
    def __get__(self, runner: None, owner: type) -> Self: ...
    @overload
    def __get__(self, runner: "Operations", owner: type) -> "BoundOperation[P, R]": ...
    def __get__(self, runner: "Operations | None", owner: type) -> "Self | BoundOperation[P, R]":
        return self if runner is None else BoundOperation(self, runner)

    @cached_property
    def result(self) -> type[R]:
        returned: type[R] = get_type_hints(self.function)["return"]
        return returned

    @cached_property
    def schema(self) -> dict[str, Any]:
        """The arguments as a JSON Schema. It has no references or unions, because some model providers refuse them."""
        schema = portable(self._adapter.json_schema())
        defaults = {p.name: p.default for p in self._parameters if p.default not in (p.empty, None, False, ())}
        for name, (_, about) in self._arguments.items():
            schema["properties"][name]["description"] = about
            if name in defaults:
                schema["properties"][name]["default"] = defaults[name]
        return schema | ({"required": self.required} if self.required else {})

    def authorise(self, caller: Caller) -> None:
        """Make the access checks that need no store. The reader and the writer later check each space and record."""
        if self.whole_store or not caller.reach(self.access):
            if not self.whole_store and caller.bound == ROOT:
                raise Forbidden(f"{caller.name!r} has no {self.access} access to any space.", "Ask an admin.")
            caller.require(self.access, ROOT if self.whole_store else caller.defaults[0])
        if self.on_disk and caller.remote:
            raise Forbidden(
                f"`{self.name}` takes a path or address, and is never run for a remote caller.",
                "Run it where the database can be opened directly.",
            )

    def validate(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Check and convert arguments. Null means the same as leaving one out."""
        for name in arguments:
            if name not in self._arguments:
                raise InvalidArgument(
                    f"`{self.name}` has no argument {quoted(str(name))}.", suggest(str(name), self._arguments)
                )
        given = {
            name: str(value) if isinstance(value, UUID) else clean_all(value)
            for name, value in arguments.items()
            if value is not None
        }
        for name in self.required:
            if name not in given:
                raise InvalidArgument(f"`{self.name}` needs `{name}`.", self._arguments[name][1])
        try:
            with forking.delayed():  # the first use builds the validator, under a lock
                return self._adapter.validate_python(given)
        except ValidationError as error:
            first = error.errors(include_url=False, include_input=False)[0]
            name, path = str(first["loc"][0]), first["loc"][1:]
            place = name + "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in path)
            problem = first["msg"].removeprefix("Value error, ")
            raise InvalidArgument(
                f"`{place}` is not valid: {problem[0].lower()}{problem[1:]}.",
                f"`{name}`: {self._arguments[name][1]}",
            ) from None

    @cached_property
    def _arguments(self) -> dict[str, tuple[Any, str]]:
        """Each argument's type and description, including those that come from an unpacked TypedDict."""
        hints = get_type_hints(self.function, include_extras=True)
        types: dict[str, Any] = {}
        about: dict[str, str] = {}
        for parameter in self._parameters:
            if parameter.kind is parameter.VAR_KEYWORD:
                (shared,) = get_args(hints[parameter.name])
                types |= get_type_hints(shared, include_extras=True)
                about |= _argument_descriptions(shared.__doc__)
            else:
                types[parameter.name] = hints[parameter.name]
        about |= _argument_descriptions(self.__doc__)
        return {name: (hint, about[name]) for name, hint in types.items()}

    @cached_property
    def _adapter(self) -> TypeAdapter[dict[str, Any]]:
        make: Any = TypedDict
        fields = {name: hint for name, (hint, _) in self._arguments.items()}
        return TypeAdapter(with_config(CLOSED)(make(self.name, fields, total=False)))


class BoundOperation(Generic[P, R]):
    """An operation of one `Memory`. Call it, or await its `aio`."""

    def __init__(self, operation: Operation[P, R], runner: "Operations") -> None:
        self._operation = operation
        self._runner = runner
        self.__doc__ = operation.__doc__
        self.__name__ = operation.name
        self.__wrapped__ = operation.function.__get__(runner)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        names = self._operation.positional
        if len(args) > len(names) or not kwargs.keys().isdisjoint(names[: len(args)]):
            raise InvalidArgument(
                f"`{self.__name__}` takes by position only: {', '.join(names) or 'nothing'}.",
                "Give each argument once, and the others by name.",
            )
        return self._runner._run(self._operation, dict(zip(names, args, strict=False)) | kwargs)

    async def aio(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Make the same call on a worker thread, so that it does not block the event loop."""
        import asyncio

        return await asyncio.to_thread(self, *args, **kwargs)


class Operations:
    """The base of a class of operations. `Memory` inherits from all such classes.

    A subclass names its `family`, and the `capability` that takes part in the core's work for it, if there is one.
    """

    _call: "Call"
    """The current call. An operation's body runs on a copy of the `Memory` that is made for that one call."""
    _capability: ClassVar["type[Capability] | None"] = None

    def __init_subclass__(cls, family: str = "", capability: "type[Capability] | None" = None) -> None:
        cls._capability = capability
        for declared in vars(cls).values():
            if isinstance(declared, Operation):
                declared.family = declared.family or family
                if not declared.family:
                    raise TypeError(f"{cls.__name__} has operations, and so must name its `family`.")

    def _run(self, operation: Operation[..., R], arguments: Mapping[str, Any], grant: "Grant | None" = None) -> R:
        raise NotImplementedError


def operation(
    access: Access, *, example: dict[str, Any], **traits: Unpack[Traits]
) -> Callable[[Callable[Concatenate[Any, P], R]], Operation[P, R]]:
    """Declare a method as an operation. Its docstring must describe each argument, under "Args:"."""
    return lambda function: Operation(function, access, example, traits)


def _argument_descriptions(docstring: str | None) -> dict[str, str]:
    arguments = inspect.cleandoc(docstring or "").partition("\nArgs:")[2]
    return {name: " ".join(about.split()) for name, about in _ARGUMENT.findall(arguments)}
