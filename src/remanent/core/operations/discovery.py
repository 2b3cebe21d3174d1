"""The `discover` operation, which finds operations by intent and lists what is available."""

import math
from collections import Counter
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from remanent.core.operation import Operation, Operations, operation
from remanent.core.results.reading import DiscoverResult, OperationInfo
from remanent.errors import ModelUnavailable
from remanent.model.arguments import Name, Query
from remanent.model.kinds import KINDS, Kind
from remanent.model.relations import RELATIONS
from remanent.search.embedding.models import Model
from remanent.search.text.terms import content_terms
from remanent.version import __version__

_MAX_MATCHES = 3


class Discovery(Operations, family="discovery"):
    @operation("read", example={"intent": "undo forgetting something"}, needs_store=False)
    def discover(self, intent: Query | None = None, *, family: Name | None = None) -> DiscoverResult:
        """Find the operation for a job, with its arguments. With no arguments, list everything available.

        Args:
            intent: What you want to do, or an operation's name.
            family: List this family's operations.
        """
        engine, registry = self._call.engine, self._call.engine.registry
        if not intent and not family:
            kinds = {name: _describe(kind) for name, kind in KINDS.items() if name not in engine.unclaimed_kinds}
            relations = {name: relation.about for name, relation in RELATIONS.items()}
            return DiscoverResult(
                families=registry.families, kinds=kinds, relations=relations, features=self._features()
            )
        names = registry.family(family) if family else list(registry)
        if intent:
            names = [intent] if intent in names else self._closest(intent, names)
        return DiscoverResult(
            operations=[
                OperationInfo(
                    name=o.name,
                    family=o.family,
                    access=o.access,
                    description=o.description,
                    arguments=o.schema,
                    example=o.example,
                )
                for o in map(registry.__getitem__, names)
            ]
        )

    def _closest(self, intent: str, names: list[str]) -> list[str]:
        registry = self._call.engine.registry
        texts = [" ".join([name, registry[name].description, *registry[name].phrasings]) for name in names]
        term_sets = [set(content_terms(text)) for text in texts]
        frequency = Counter(term for terms in term_sets for term in terms)
        rarity = {term: math.log(1 + len(names) / (1 + frequency[term])) for term in content_terms(intent)}
        scores = [
            sum(rarity[term] for term in terms & rarity.keys()) / (2 * sum(rarity.values()) or 1) for terms in term_sets
        ]
        try:
            model = self._call.engine.loader.get(download_wait=0)
            (intent_vector,) = model.embed([intent], as_queries=True)
            scores = [
                score + float((_vectors(model, registry[name]) @ intent_vector).max())
                for score, name in zip(scores, names, strict=True)
            ]
        except ModelUnavailable as error:
            self._call.degraded.append(f"Matched by keyword only. {error}")
        return [
            name for score, name in sorted(zip(scores, names, strict=True), reverse=True)[:_MAX_MATCHES] if score > 0
        ]

    def _features(self) -> dict[str, str]:
        engine, caller = self._call.engine, self._call.caller
        try:
            search = f"hybrid, with {engine.loader.get(download_wait=0).label}"
        except ModelUnavailable as error:
            search = f"keyword only. {error}"
        try:
            rerank = f"on request, with {engine.reranker.get(download_wait=0).label}"
        except ModelUnavailable as error:
            rerank = f"off. {error}"
        return {
            "version": __version__,
            "store": engine.database.name,
            "search": search,
            "rerank": rerank,
            **{name: state for capability in engine.capabilities for name, state in capability.features().items()},
            "guards": ", ".join(guard.name for guard in engine.guards) or "none",
            "caller": f"{caller.name} ({'person' if caller.person else 'agent'})",
            "writes_to": caller.defaults[0],
            "reads": ", ".join(space for space in caller.defaults if caller.may("read", space)),
        }


def _describe(kind: Kind) -> str:
    steps = ", ".join(f"{step.source} → {step.to}" for step in kind.transitions)
    return f"{kind.about} States: {steps}." if steps else kind.about


@lru_cache(maxsize=512)
def _vectors(model: Model, declared: Operation[..., Any]) -> NDArray[np.float32]:
    """Embed an operation's summary, its whole description, and its other phrasings."""
    described = [f"{declared.name.replace('_', ' ')}: {text}" for text in (declared.summary, declared.description)]
    return model.embed([*described, *declared.phrasings])
