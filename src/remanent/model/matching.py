"""The conditions of `where` and of LangGraph's filters, as tests on a record's `data`."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from remanent.errors import InvalidArgument
from remanent.model.text import quoted

Test = Callable[[Any], bool]

_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
OPERATORS = ("$eq", "$ne", "$in", *_ORDERINGS)
_CONNECTIVES = ("$and", "$or", "$not", "$nor")
_ABSENT = object()


class UnknownOperator(InvalidArgument, ValueError):
    """It is a ValueError too, which is what LangGraph's stores raise."""


def test_of(conditions: Mapping[str, Any], *, loose: bool = False) -> Test:
    """Return a test of whether an object meets every condition.

    With `loose`, as in LangGraph, a missing key counts as null, "2" and True compare as numbers, and a nested object
    may have more keys than its condition names. Otherwise nothing matches a missing key: `erase` takes conditions too.
    """
    for name in conditions.keys() & {*_CONNECTIVES, *OPERATORS}:
        raise UnknownOperator(
            f"{name} cannot stand in place of a key.", "Write {KEY: {OPERATOR: VALUE}}. All must hold."
        )
    tests = [(name, _test(wanted, loose)) for name, wanted in conditions.items()]

    def passes(data: Any) -> bool:
        return isinstance(data, dict) and all(
            (loose and test(None)) if (value := _at(data, name)) is _ABSENT else test(value) for name, test in tests
        )

    return passes


def is_equality(name: str, wanted: Any) -> bool:
    """Return whether a condition asks only for one plain value under one top-level key."""
    return "." not in name and not isinstance(wanted, Mapping | list)


def _at(data: Any, name: str) -> Any:
    """Return the value under a dotted name. A stored key may hold dots itself, and then comes first."""
    if not isinstance(data, dict):
        return _ABSENT
    if name in data:
        return data[name]
    inner = (_at(data[key], name[len(key) + 1 :]) for key in data if name.startswith(f"{key}."))
    return next((value for value in inner if value is not _ABSENT), _ABSENT)


def _test(wanted: Any, loose: bool) -> Test:
    if isinstance(wanted, Mapping) and any(name.startswith("$") for name in wanted):
        tests = [_comparison(name, operand, loose) for name, operand in wanted.items()]
        return lambda value: all(test(value) for test in tests)
    if isinstance(wanted, Mapping) and (loose or _has_operator(wanted)):
        return test_of(wanted, loose=loose)
    if isinstance(wanted, list | tuple) and loose:
        tests = [_test(part, loose) for part in wanted]
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(tests)
            and all(test(part) for test, part in zip(tests, value, strict=True))
        )
    if isinstance(wanted, list):
        return lambda value: _equal(value, wanted, loose) or any(_equal(value, part, loose) for part in wanted)
    return _comparison("$eq", wanted, loose)


def _has_operator(wanted: Any) -> bool:
    return isinstance(wanted, Mapping) and any(name[:1] == "$" or _has_operator(part) for name, part in wanted.items())


def _comparison(name: str, operand: Any, loose: bool) -> Test:
    if name in ("$eq", "$ne"):
        return lambda value: _equal(value, operand, loose) == (name == "$eq")
    if name == "$in":
        if not isinstance(operand, list | tuple):
            raise InvalidArgument("$in takes a list.", "Put the values in one.")
        return lambda value: any(_equal(value, one, loose) for one in operand)
    if name not in _ORDERINGS:
        raise UnknownOperator(f"There is no operator {quoted(name)}.", f"Use {', '.join(OPERATORS)}.")
    if not (loose or isinstance(operand, str) or _number(operand, loose) is not None):
        raise InvalidArgument(f"{name} takes a number or a string.", "Write a date as a string, such as 2026-03-01.")

    def test(value: Any) -> bool:
        a, b = _number(value, loose), _number(operand, loose)
        if a is None or b is None:  # strings, such as dates, can still be compared
            return isinstance(value, str) and isinstance(operand, str) and _ORDERINGS[name](value, operand)
        return bool(_ORDERINGS[name](a, b))

    return test


def _equal(a: Any, b: Any, loose: bool) -> bool:
    return bool(a == b) and (loose or isinstance(a, bool) == isinstance(b, bool))


def _number(value: Any, loose: bool) -> float | None:
    if type(value) in (int, float):
        number: float = value
        return number
    try:
        return float(value) if loose else None
    except (TypeError, ValueError):
        return None
