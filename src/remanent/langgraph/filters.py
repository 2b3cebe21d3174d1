"""The part of LangGraph's filters that the database applies, and its conditions on namespaces."""

from collections.abc import Mapping
from typing import Any

from langgraph.store.base import MatchCondition

from remanent.langgraph.items import data_key
from remanent.langgraph.names import Namespace

_MOST_KEYS = 50


def narrowing(filter: Mapping[str, Any]) -> dict[str, Any]:
    """Return the part of a filter that the database can apply: string equality, the only test that matches Python's."""
    equal = {name: wanted.get("$eq") if isinstance(wanted, Mapping) else wanted for name, wanted in filter.items()}
    return dict(
        [(data_key(name), text) for name, text in equal.items() if isinstance(text, str) and "." not in name][
            :_MOST_KEYS
        ]
    )


def namespace_matches(namespace: Namespace, condition: MatchCondition) -> bool:
    if condition.match_type not in ("prefix", "suffix"):
        raise ValueError(f"Unsupported match type: {condition.match_type}")
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(namespace[::step], condition.path[::step], strict=False)
    return len(namespace) >= len(condition.path) and all(wanted in ("*", label) for label, wanted in pairs)
