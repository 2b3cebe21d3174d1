"""Markdown with YAML front matter: reading files that people edit, and changing some keys without moving the rest."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from remanent.model.text import MAX_NESTING
from remanent.patterns import regex

_FRONT_MATTER = regex(r"(\ufeff?---[ \t]*\r?\n)(.*?)(^(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z))", re.DOTALL | re.MULTILINE)
_KEY = regex(r"^(\w[\w .-]{0,60}|[\"'][^\"'\n]{1,60}[\"']):(?!//)", re.MULTILINE)
_NEEDS_NO_QUOTES = regex(r"[^\W\d_][\w ./@()+,-]*(?<! )")
_KEYWORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = regex(r"-?(?:0|[1-9]\d{0,14})(\.\d{0,14}[1-9]|\.0)?")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Malformed(ValueError):
    """The front matter is invalid. The message completes the sentence "The file …"."""


@dataclass(frozen=True)
class Document:
    text: str
    keys: dict[str, Any]
    body: str
    spans: dict[str, tuple[int, int]]
    """For each key, the start and end offsets of its lines in `text`."""
    end: int
    """The offset in `text` of the front matter's closing line."""

    def edited(self, keys: Mapping[str, Any], order: Sequence[str], body: str | None = None) -> str:
        """Return the text with its front matter changed to `keys`, leaving the lines of unchanged keys as they are.

        A new key goes after the last existing key that precedes it in `order`.
        """
        ending = "\r\n" if self.text[: self.text.index("\n")].endswith("\r") else "\n"
        rank = {name: position for position, name in enumerate(order)}
        edits = [(*self.spans[name], 0, name) for name in self.keys if keys.get(name) != self.keys[name]]
        for name in keys.keys() - self.keys.keys():
            own_rank = rank.get(name, len(rank))
            before = [self.spans[other][1] for other in self.keys if rank.get(other, len(rank)) <= own_rank]
            edits.append((place := max(before, default=self.end), place, own_rank, name))
        text = self.text
        if body is not None and body != self.body:
            text = text[: self.end] + f"---\n\n{body}\n".replace("\n", ending)
        for start, stop, _, name in sorted(edits, reverse=True):
            text = (
                text[:start] + (_dump_key(name, keys[name]).replace("\n", ending) if name in keys else "") + text[stop:]
            )
        try:
            if read(text).keys == keys:
                return text
        except Malformed:  # the keys were not each on their own lines
            pass
        return write(keys, order, self.body if body is None else body)


def read(text: str) -> Document:
    if not (parts := _FRONT_MATTER.match(text)):
        raise Malformed("has no front matter between --- lines")
    try:
        keys, lines = _parse_mapping(parts[2])
    except (yaml.YAMLError, UnicodeError) as error:
        mark = getattr(error, "problem_mark", None)
        raise Malformed(f"has broken YAML{f' at line {mark.line + 2}' if mark else ''}") from None
    starts = [parts.start(2) + found.start() for found in re.finditer("^", parts[2], re.MULTILINE)]
    starts += [parts.end(2)] * (len(parts[2]) + 2 - len(starts))  # YAML recognises more line breaks than \n
    spans = {name: (starts[first], starts[last]) for name, (first, last) in lines.items()}
    return Document(text, keys, text[parts.end() :].replace("\r\n", "\n").strip("\n"), spans, parts.end(2))


def read_leniently(text: str) -> tuple[dict[str, Any], int]:
    """Return the front matter's keys and the offset of the body. A value that is not valid YAML stays a string."""
    parts = _FRONT_MATTER.match(text)
    before, *pieces = _KEY.split(parts[2]) if parts else [""]
    if not (parts and pieces and all(line.startswith("#") for line in before.split("\n") if line.strip())):
        return {}, 0  # a note may begin with a horizontal rule
    keys: dict[str, Any] = {}
    for name, raw in zip(pieces[::2], pieces[1::2], strict=True):
        try:
            (value,) = _parse_mapping(f"key:{raw}")[0].values()
        except (yaml.YAMLError, ValueError):
            value = raw.strip()
        if isinstance(value, str) and not raw.lstrip().startswith(("'", '"', "|", ">")):
            value = raw.strip() if re.search(r" #\S", raw) else value  # "fixes issue #12" was not meant as a comment
        name = name.strip("\"' ")
        keys[name] = [keys[name], value] if name in keys else value
    return keys, parts.end()


def write(keys: Mapping[str, Any], order: Sequence[str], body: str) -> str:
    names = [*(name for name in order if name in keys), *sorted(keys.keys() - set(order))]
    return f"---\n{''.join(_dump_key(name, keys[name]) for name in names)}---\n\n{body}\n"


def _parse_mapping(header: str) -> tuple[dict[str, Any], dict[str, tuple[int, int]]]:
    """Parse a YAML mapping, and return it with each key's range of line numbers.

    It is built from the parser's events, so that dates stay strings, and tags, aliases and deep nesting can do no harm.
    """
    stack: list[list[Any]] = [[]]
    lines: list[list[int]] = []
    for event in yaml.parse(header, Loader=_LOADER):
        if isinstance(event, yaml.AliasEvent) or len(stack) > MAX_NESTING:
            raise Malformed("has YAML that uses an alias, or nests too deeply")
        if isinstance(event, yaml.NodeEvent) and len(stack) == 2 and len(stack[1]) % 2 == 0 and event.start_mark:
            lines.append([event.start_mark.line, event.start_mark.line + 1])
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append([])
        elif isinstance(event, yaml.ScalarEvent):
            stack[-1].append(event.value if event.style else _scalar(event.value))
        elif isinstance(event, yaml.CollectionEndEvent):
            items = stack.pop()
            mapping = isinstance(event, yaml.MappingEndEvent)
            stack[-1].append(dict(zip(map(str, items[::2]), items[1::2], strict=True)) if mapping else items)
            if mapping and len(stack[-1][-1]) * 2 < len(items):
                raise Malformed("has a key that stands twice")
        start, end = event.start_mark, event.end_mark
        if lines and start and end and start.index < end.index:
            lines[-1][1] = max(lines[-1][1], end.line + bool(end.column))
    if len(stack[0]) != 1 or not isinstance(stack[0][0], dict):
        raise Malformed("has front matter that is not a list of keys")
    return stack[0][0], {name: (first, last) for name, (first, last) in zip(stack[0][0], lines, strict=True)}


def _scalar(text: str) -> Any:
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[1] else int(text)
    return _KEYWORDS.get(text.lower(), text)


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Quote any string that another YAML dialect might read as a number or date, and keep each on one line."""
        style = None if _NEEDS_NO_QUOTES.fullmatch(data) else "'" if data.isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def _dump_key(name: str, value: Any) -> str:
    return yaml.dump({name: value}, Dumper=_Dumper, allow_unicode=True, width=1 << 30, sort_keys=False)
