"""Telling when two texts differ only in how they were typed. Consolidation judges whether other words say the same."""

import unicodedata


def normalised(text: str) -> str:
    """Return a text without its case, spacing, or the full stops, commas and exclamation marks after words."""
    return " ".join(
        word.rstrip("!.,;") for word in unicodedata.normalize("NFKC", text).replace("’", "'").casefold().split()
    )
