"""Importers for the exports of other memory systems."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from remanent.capabilities.exchange.items import (
    Json,
    LinkItem,
    NoteItem,
    Skipped,
    digest,
    label,
    listing,
    moment,
    string,
)
from remanent.model.kinds import KINDS

_AI_MEMORY_RELATIONS = {
    **{name: name for name in ("related_to", "supersedes", "contradicts")},
    **dict.fromkeys(("derives_from", "derived_from", "reflects_on"), "derives_from"),
}
_HIDDEN = ("quarantined", "tombstoned", "contaminated")


def server_memory(entries: Iterable[Json], skipped: Skipped) -> Iterator[NoteItem | LinkItem]:
    """Read the MCP reference memory server's graph: a concept per entity, and a record per observation and relation."""
    for entry in entries:
        ends = [label(entry.get(key)) for key in ("from", "relationType", "to")]
        if name := label(entry.get("name")):
            kind = label(entry.get("entityType"))
            entity, about = digest("entity", name), {"entity": name, "type": kind}
            yield NoteItem(entity, f"{name} ({kind})" if kind else name, "concept", data=about)
            observations = entry.get("observations") or []
            for text in map(string, observations if isinstance(observations, list) else [observations]):
                if not text.strip():
                    skipped["an observation with no text in it"] += 1
                    continue
                yield NoteItem(ref := digest("observation", name, text), text, "observation", title=name, data=about)
                yield LinkItem(ref, "related_to", entity)
        elif all(ends):
            subject, predicate, object = map(str, ends)
            data = {"subject": subject, "predicate": predicate, "object": object}
            yield NoteItem(
                ref := digest("relation", *ends),
                f"{subject} {predicate.replace('_', ' ')} {object}",
                "relation",
                data=data,
            )
            yield from (LinkItem(ref, "related_to", digest("entity", end)) for end in (subject, object))
        else:
            skipped[f"a line of type {label(entry.get('type'))}"] += 1


def mem0(entries: Iterable[Json], skipped: Skipped) -> Iterator[NoteItem]:
    """Read a Mem0 export. Each user's memories go to a space of their own, because Mem0 keeps users apart."""
    for entry in entries:
        if not isinstance(text := entry.get("memory"), str):
            skipped["an entry with no memory in it"] += 1
            continue
        scope = {key: entry[key] for key in ("user_id", "agent_id", "run_id", "actor_id", "role") if entry.get(key)}
        yield NoteItem(
            f"mem0-{label(entry.get('id')) or digest(text)}",
            text,
            "fact",
            at=moment(entry.get("updated_at")) or moment(entry.get("created_at")),
            below=tuple(filter(None, [label(entry.get("user_id"))])),
            tags=_tags(entry.get("categories")),
            data={key: value for key, value in {"metadata": entry.get("metadata"), **scope}.items() if value},
            expires_at=moment(entry.get("expiration_date")),
        )


def ai_memory(entries: Iterable[Json], skipped: Skipped) -> Iterator[NoteItem | LinkItem]:
    for entry in entries:
        namespace = label(entry.get("namespace")) or "global"
        if "source_id" in entry:
            yield LinkItem(
                f"ai-memory-{label(entry['source_id'])}",
                _AI_MEMORY_RELATIONS.get(str(entry.get("relation")), "related_to"),
                f"ai-memory-{label(entry.get('target_id'))}",
                moment(entry.get("valid_from")) or moment(entry.get("created_at")),
                moment(entry.get("valid_until")),
            )
        elif not isinstance(entry.get("content"), str):
            skipped["an entry with no memory in it"] += 1
        elif entry.get("lifecycle_state") in _HIDDEN or namespace.startswith("_"):
            skipped["a memory that was hidden, or the system's own"] += 1
        else:
            kind = str(entry.get("memory_kind", "observation"))
            yield NoteItem(
                f"ai-memory-{label(entry.get('id')) or digest(entry['content'])}",
                entry["content"],
                kind if kind in KINDS and KINDS[kind].made_by == "remember" else "note",
                title=string(entry.get("title")) or None,
                at=moment(entry.get("valid_from")) or moment(entry.get("created_at")),
                below=() if namespace == "global" else tuple(filter(None, namespace.split("/"))),
                tags=_tags(entry.get("tags")),
                data={key: entry[key] for key in ("metadata", "source", "memory_kind", "citations") if entry.get(key)},
                priority=int(_clamped(entry.get("priority"), 1, 10, 5)),
                confidence=_clamped(entry.get("confidence"), 0, 1, 1),
                valid_until=moment(entry.get("valid_until")),
                expires_at=moment(entry.get("expires_at")),
                source_uri=label(entry.get("source_uri")),
            )


def _tags(value: Any) -> list[str]:
    return list(filter(None, map(label, listing(value))))


def _clamped(value: Any, low: float, high: float, default: float) -> float:
    try:
        return default if math.isnan(number := float(value)) else min(max(number, low), high)
    except (TypeError, ValueError, OverflowError):
        return default
