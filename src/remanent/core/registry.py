"""The operations and capabilities of a `Memory` class, collected from the classes that it inherits from."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from remanent.core.operation import Operation, Operations
from remanent.errors import InvalidArgument
from remanent.model.results import Result
from remanent.model.text import quoted, suggest


class Registry(Mapping[str, Operation[..., Any]]):
    """Operations by name."""

    def __init__(self, classes: Sequence[type[Operations]]) -> None:
        self._operations: dict[str, Operation[..., Any]] = {}
        self.families: dict[str, list[str]] = {}
        """The names of the operations in each family."""
        self.capabilities = [cls._capability for cls in classes if cls._capability]
        for declared in (value for cls in classes for value in vars(cls).values() if isinstance(value, Operation)):
            if self._operations.setdefault(declared.name, declared) is not declared:
                raise TypeError(f"Two operations are named {declared.name}.")
            self.families.setdefault(declared.family, []).append(declared.name)

    def __getitem__(self, name: str) -> Operation[..., Any]:
        return self._operations[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._operations)

    def __len__(self) -> int:
        return len(self._operations)

    def named(self, name: str) -> Operation[..., Result]:
        """Look up an operation by a name that a caller typed. For an unknown name, the error suggests similar ones."""
        found = self.get(name.replace("-", "_").rstrip("_"))
        if found is None:
            raise InvalidArgument(f"There is no operation {quoted(name)}.", suggest(name, self))
        return found

    def family(self, name: str) -> list[str]:
        if name not in self.families:
            raise InvalidArgument(f"There is no family {quoted(name)}.", suggest(name, self.families))
        return self.families[name]
