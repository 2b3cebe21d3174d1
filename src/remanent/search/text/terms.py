"""Turning text into search terms, in Python so that every database ranks alike."""

import hashlib
import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

from remanent.patterns import regex
from remanent.search.text.english import IRREGULAR, STOP_WORDS

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts in which spaces do not mark the unit of meaning.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
# `\w` leaves out combining marks, such as the vowels of Arabic, Hebrew and Indic scripts.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
_WORD = regex(rf"[{_UNSPACED}]+|(?:[^\W{_UNSPACED}]|[{_MARKS}])+(?:(?:\+\+|#)(?!\w))?|[{_EMOJI}]")
_PLACED_WORD = rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[{_MARKS}])+|[{_EMOJI}]"  # slow to compile, and seldom needed
_IS_UNSPACED = regex(f"[{_UNSPACED}]")
_IDENTIFIER_JOINT = regex(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENTS = regex("(?<![иИ])[\u0300-\u036f]")  # й is a letter of its own
_GRAMMAR = regex("[\u3040-\u309f的了吗呢吧啊是我你他她它们这那哪什么怎谁请在和就都也好谢私何]|^願$")
_LANGUAGES = {"LATIN": "english", "CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}
_LONGEST_WORD = 128

_stemmers = threading.local()  # a Stemmer keeps state between calls


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text))


def placed_words(text: str) -> list[tuple[str, int, int]]:
    """Return each word, case-folded, with its start and end. In a script without spaces, a character is a word."""
    return [(unicodedata.normalize("NFKC", m[0]).casefold(), *m.span()) for m in re.finditer(_PLACED_WORD, text)]


def terms(text: str) -> list[str]:
    """Return all the terms under which a text is indexed, in order."""
    return [term for word in words(text) for term in _index_terms(word[:4096])]


def content_terms(text: str) -> list[str]:
    """Return a text's terms without stop words, in order. If it has only stop words, they are kept."""
    found = words(text)
    kept = [word for word in found if not is_stop_word(word)] or found
    return [term for word in kept for term in _query_terms(word[:4096])]


def is_stop_word(word: str) -> bool:
    """Return whether a word is a stop word. Acronyms such as IT and US are not."""
    return word.lower() in STOP_WORDS and not (len(word) > 1 and word.isupper())


def is_grammar(term: str) -> bool:
    """Return whether a Chinese or Japanese pair of characters holds a particle, a pronoun or a word for asking."""
    return bool(_GRAMMAR.search(term))


@lru_cache(maxsize=1 << 16)
def token(term: str) -> str:
    """Return a term as the index stores it: a fixed-width hash, which no database tokenises or case-folds further."""
    return hashlib.blake2b(term.encode(), digest_size=6).hexdigest()


@lru_cache(maxsize=1 << 16)
def _index_terms(word: str) -> tuple[str, ...]:
    return (*_query_terms(word), *word) if len(word) > 1 and _IS_UNSPACED.match(word) else _query_terms(word)


@lru_cache(maxsize=1 << 16)
def _query_terms(word: str) -> tuple[str, ...]:
    if _IS_UNSPACED.match(word):
        return tuple(word[i : i + 2] for i in range(max(len(word) - 1, 1)))
    parts = [part for part in _IDENTIFIER_JOINT.split(word) if part]
    return tuple(map(_stem, [*parts, "".join(parts)] if len(parts) > 1 else parts))


def _stem(word: str) -> str:
    word = word[:_LONGEST_WORD].casefold()
    if not word.isascii():
        word = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word))) or word
    language = _LANGUAGES.get(unicodedata.name(word[0], "").partition(" ")[0])
    if language is None:
        return word
    if not hasattr(_stemmers, language):
        setattr(_stemmers, language, Stemmer.Stemmer(language))
    return str(getattr(_stemmers, language).stemWord(IRREGULAR.get(word, word)))
