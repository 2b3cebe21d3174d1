"""Evaluating LangGraph's filters on values, and its conditions on namespaces."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from langgraph.store.base import MatchCondition

from remanent.langgraph.items import data_key
from remanent.langgraph.names import Namespace

Test = Callable[[Any], bool]

_ORDERING_OPERATORS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_MOST_KEYS = 50


def value_test(filter: Mapping[str, Any]) -> Test:
    tests = {name: _test(wanted) for name, wanted in filter.items()}
    return lambda value: isinstance(value, dict) and all(test(value.get(name)) for name, test in tests.items())


def narrowing(filter: Mapping[str, Any]) -> dict[str, Any]:
    """Return the part of a filter that the database can apply: string equality, the only test that matches Python's."""
    equal = {name: wanted.get("$eq") if isinstance(wanted, Mapping) else wanted for name, wanted in filter.items()}
    return dict([(data_key(name), text) for name, text in equal.items() if isinstance(text, str)][:_MOST_KEYS])


def namespace_matches(namespace: Namespace, condition: MatchCondition) -> bool:
    if condition.match_type not in ("prefix", "suffix"):
        raise ValueError(f"Unsupported match type: {condition.match_type}")
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(namespace[::step], condition.path[::step], strict=False)
    return len(namespace) >= len(condition.path) and all(wanted in ("*", label) for label, wanted in pairs)


def _test(wanted: Any) -> Test:
    if isinstance(wanted, Mapping):
        if not any(name.startswith("$") for name in wanted):
            return value_test(wanted)
        tests = [_comparison(name, operand) for name, operand in wanted.items()]
        return lambda value: all(test(value) for test in tests)
    if isinstance(wanted, list | tuple):
        tests = list(map(_test, wanted))
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(tests)
            and all(test(part) for test, part in zip(tests, value, strict=True))
        )
    return _comparison("$eq", wanted)


def _comparison(name: str, operand: Any) -> Test:
    if name in ("$eq", "$ne"):
        return lambda value: (value == operand) == (name == "$eq")
    if name not in _ORDERING_OPERATORS:
        raise ValueError(f"Unsupported operator: {name}. Use $eq, $ne, {', '.join(_ORDERING_OPERATORS)}.")

    def test(value: Any) -> bool:
        try:
            return bool(_ORDERING_OPERATORS[name](float(value), float(operand)))
        except (TypeError, ValueError):  # not both numbers; strings, such as dates, can still be compared
            return isinstance(value, str) and isinstance(operand, str) and _ORDERING_OPERATORS[name](value, operand)

    return test
