"""Mapping LangGraph's namespaces to spaces, and its item keys to record keys."""

import hashlib
import json
from urllib.parse import quote, unquote

from remanent.model import spaces
from remanent.model.text import clean

Namespace = tuple[str, ...]


def space_of(base: str, namespace: Namespace) -> str:
    return "/".join([base, *map(spaces.escape, namespace)])


def namespace_of(base: str, space: str) -> Namespace | None:
    """Return a space's namespace, or None if no namespace maps to it, as with some spaces that were named by hand."""
    try:
        labels = tuple(unquote(part, errors="surrogatepass") for part in space.removeprefix(base).split("/")[1:])
    except UnicodeDecodeError:
        return None
    return labels if space_of(base, labels) == space else None


def record_key(key: str) -> str:
    """Return an item's key unchanged, or escaped if it is not a valid record key or already looks escaped."""
    if key.strip() and clean(key) == key and not key.startswith("%"):
        return key
    return "%" + quote(key, errors="surrogatepass")


def item_key(key: str) -> str:
    return unquote(key[1:], errors="surrogatepass") if key.startswith("%") else key


def ref_of(space: str, key: str) -> str:
    """Return the prefix of the ref that marks a record as an item.

    The hash includes the space, because a ref lookup also searches descendant spaces.
    """
    return "lg-" + hashlib.sha256(json.dumps([space, key]).encode()).hexdigest()[:32]


def next_ref(ref: str) -> str:
    first, _, number = ref.partition(".")
    return f"{first}.{int(number or 0) + 1}"
