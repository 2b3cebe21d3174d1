"""The one importance gate. A turn that it drops is still stored and searchable; it is only not read for facts."""

from remanent.search.text.english import ACKNOWLEDGEMENTS
from remanent.search.text.terms import is_stop_word, words


def why_unimportant(text: str) -> str | None:
    """Length is no measure: "I'm 60" is short and worth keeping."""
    sample = text.strip()
    if sample[:1] + sample[-1:] in ("{}", "[]") and sample.count('"') > 3:
        return "machine output"
    telling = [
        word for word in words(sample[:2000]) if not is_stop_word(word.lower()) and word.lower() not in ACKNOWLEDGEMENTS
    ]
    about_self = any(word.lower() in ("i", "my", "we", "our") for word in words(sample[:200]))
    if len(telling) >= 2 or (telling and (about_self or len(words(sample[:200])) > 4 or not telling[0].isascii())):
        return None
    return "chatter"
