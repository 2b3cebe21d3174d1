"""How a local model turns tokens into one vector, and which prefixes it expects: from its own files, else its name."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from remanent.errors import ModelUnavailable
from remanent.search.embedding import hub
from remanent.search.embedding.transformer import Array

_POOLINGS: dict[str, Callable[[Array], Array]] = {
    "mean": lambda states: states.mean(axis=0),
    "cls": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
    "max": lambda states: states.max(axis=0),
}
_FLAGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max", "mean_sqrt_len_tokens": "mean"}
_SEARCH = "Represent this sentence for searching relevant passages: "
_BY_NAME = {
    r"\be5-(?:small|base|large)(?!.*instruct)": ("mean", "query: ", "passage: "),
    r"nomic-embed-text": ("mean", "search_query: ", "search_document: "),
    r"\bbge-(?:small|base|large)-en|mxbai-embed-large|arctic-embed-(?:xs|s|m|l)(?!-v2)\b": ("cls", _SEARCH, ""),
    r"\bbge-|granite-embedding": ("cls", "", ""),
}
"""What some families' model cards prescribe. Their files may not say, and ONNX copies seldom have such files."""


@dataclass(frozen=True)
class Recipe:
    pooling: str = "mean"
    query: str = ""
    passage: str = ""

    def pool(self, states: Array) -> Array:
        return states if states.ndim == 1 else _POOLINGS[self.pooling](states)


def by_name(name: str) -> Recipe:
    return next((Recipe(*known) for pattern, known in _BY_NAME.items() if re.search(pattern, name.lower())), Recipe())


def of(files: hub.Files) -> Recipe:
    """Refuse a model that needs a step which is not implemented here, since its vectors would be silently wrong."""

    def read(name: str) -> Any:
        return json.loads(path.read_bytes()) if (path := files.folder / name).is_file() else {}

    known, config, prompts = by_name(files.name), read(hub.POOLING), read(hub.PROMPTS).get("prompts") or {}
    flagged = [
        name.removeprefix("pooling_mode_") for name, on in config.items() if name.startswith("pooling_mode_") and on
    ]
    modes = config.get("pooling_mode") or flagged or known.pooling
    modes = [_FLAGS.get(mode, mode) for mode in ([modes] if isinstance(modes, str) else modes)]
    query = prompts.get("query") or known.query
    passage = next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), known.passage)
    steps = {module["type"].rpartition(".")[2] for module in read(hub.MODULES)} - {
        "Transformer",
        "Pooling",
        "Normalize",
    }
    lacking = [f"a {step} layer" for step in sorted(steps)]
    lacking += [f"{' and '.join(modes)} pooling"] * (len(modes) > 1 or modes[0] not in _POOLINGS)
    lacking += ["pooling that leaves out its prefix"] * bool(
        config.get("include_prompt") is False and (query or passage)
    )
    if lacking:
        raise ModelUnavailable(
            f"{files.name} needs {lacking[0]}, which Remanent cannot run.", "Serve it at an endpoint, or name another."
        )
    return Recipe(modes[0], query, passage)
