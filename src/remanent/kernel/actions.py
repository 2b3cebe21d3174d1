"""Matching what an agent means to do against the operator's rules."""

import os
import re
import shlex
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote, urlsplit

from remanent.model.errors import InvalidArgument
from remanent.model.policy import Action, Rule
from remanent.model.text import quoted

_SEPARATORS = re.compile(r"[;&|()`\n]+|\$\(")
_WRAPPERS = ("sudo", "env", "command", "exec", "nohup", "time", "xargs", "nice", "then", "do", "else", "{", "!")


def check_pattern(action: Action, pattern: str) -> None:
    try:
        re.compile(pattern if action == "shell" else "")
    except re.error as error:
        raise InvalidArgument(
            f"{quoted(pattern)} is no regular expression: {error}.", "Escape its special characters."
        ) from None


def matches(rule: Rule, action: Action, target: str, folder: Path | None, *, on_disk: bool) -> bool:
    """`on_disk`: the caller's paths are this machine's, so symbolic links can be followed."""
    if rule.action == "process" and action in ("process", "shell"):
        return any(
            fnmatchcase(part, rule.pattern)
            for command in _commands(target)
            for part in (command.partition(" ")[0], command)
        )
    if rule.action != action:
        return False
    if action == "shell":
        return bool(re.search(rule.pattern, target))
    if action == "network":
        try:
            host = urlsplit(target.replace("\\", "/") if "://" in target else f"//{target}").hostname or ""
        except ValueError:
            raise InvalidArgument(
                f"{quoted(target)} is no URL or host.", "Give one such as https://example.com."
            ) from None
        return fnmatchcase(unquote(host).lower().rstrip("."), rule.pattern.lower())
    path = os.path.normpath((folder or Path()) / os.path.expanduser(target) if on_disk else target)  # noqa: PTH111 - never raises
    pattern = os.path.expanduser(rule.pattern) if on_disk else rule.pattern  # noqa: PTH111
    spellings = {"/" + path.lstrip("/"), os.path.realpath(path) if on_disk else path}
    return any(fnmatchcase(spelt, pattern if pattern[:1] in "/*" else f"*/{pattern}") for spelt in spellings)


def _commands(line: str) -> list[str]:
    """Each simple command in a line, from its program's bare name on."""
    found = []
    for part in _SEPARATORS.split(line):
        try:
            words = shlex.split(part)
        except ValueError:  # a quotation that spans a separator
            words = part.replace('"', " ").replace("'", " ").split()
        while words and (words[0] in _WRAPPERS or "=" in words[0] or words[0].startswith("-")):
            found += [" ".join(words)] * (words[0] in _WRAPPERS)
            words = words[1:]
        found += [" ".join([words[0].rpartition("/")[2], *words[1:]])] if words else []
    return found
