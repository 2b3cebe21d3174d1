"""Matching an agent's intended action against the operator's rules."""

import ntpath
import os
import shlex
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

from remanent.capabilities.action_rules import patterns
from remanent.errors import InvalidArgument
from remanent.model.policy import Action, Rule
from remanent.model.text import quoted
from remanent.patterns import regex

_SEPARATORS = regex(r"[;&|()`\n]+|\$\(")
_WINDOWS_PATH = regex(r"^[A-Za-z]:/|\\")
_WRAPPERS = ("sudo", "env", "command", "exec", "nohup", "time", "xargs", "nice", "then", "do", "else", "{", "!")


def check_pattern(action: Action, pattern: str) -> None:
    if action == "shell":
        patterns.check(pattern)


@dataclass
class IntendedAction:
    """An action that an agent asks about before taking it."""

    action: Action
    target: str
    folder: Path | None
    """The base for relative paths. None for a remote caller, whose paths are not on this machine."""
    warnings: list[str]

    def matches(self, rule: Rule) -> bool:
        if rule.action == "process" and self.action in ("process", "shell"):
            return any(
                fnmatchcase(part, rule.pattern)
                for command in self._commands
                for part in (command.partition(" ")[0], command)
            )
        if rule.action != self.action:
            return False
        return {"shell": self._matches_command, "network": self._matches_host, "file": self._matches_file}[self.action](
            rule
        )

    @cached_property
    def _commands(self) -> set[str]:
        # Parse it both ways: a backslash is a path separator in PowerShell, and an escape in other shells.
        return {*_commands(self.target), *_commands(self.target.replace("\\", "/"))}

    def _matches_command(self, rule: Rule) -> bool:
        if (found := patterns.search(rule.pattern, self.target)) is None:
            self.warnings.append(
                f"The rule {rule.id} took too long, and counts as matched. Add it anew in RE2's syntax."
            )
        return found is not False

    def _matches_host(self, rule: Rule) -> bool:
        target = self.target
        try:
            host = urlsplit(target.replace("\\", "/") if "://" in target else f"//{target}").hostname or ""
        except ValueError:
            raise InvalidArgument(
                f"{quoted(target)} is no URL or host.", "Give one such as https://example.com."
            ) from None
        return fnmatchcase(unquote(host).lower().rstrip("."), rule.pattern.lower())

    def _matches_file(self, rule: Rule) -> bool:
        folder, target = self.folder, self.target
        path = os.path.normpath(folder / os.path.expanduser(target) if folder else target)  # noqa: PTH111 - never raises
        pattern = os.path.expanduser(rule.pattern) if folder else rule.pattern  # noqa: PTH111
        variants = {"/" + path.lstrip("/"), os.path.realpath(path) if folder else path}
        if _WINDOWS_PATH.search(target) or os.name == "nt":  # its separator is a backslash, and case does not count
            variants |= {"/" + ntpath.normpath(target).lstrip("\\/")}
            variants, pattern = {_forward(variant) for variant in variants}, _forward(pattern)
        return any(fnmatchcase(variant, pattern if pattern[:1] in "/*" else f"*/{pattern}") for variant in variants)


def _forward(path: str) -> str:
    return path.replace("\\", "/").lower()


def _commands(line: str) -> list[str]:
    """Split a shell line into simple commands, each starting with its program's name without the directory.

    A command behind a wrapper such as `sudo` is returned both with and without the wrapper.
    """
    found = []
    for part in _SEPARATORS.split(line):
        try:
            words = shlex.split(part)
        except ValueError:  # the split cut a quoted string in two
            words = part.replace('"', " ").replace("'", " ").split()
        start = next(
            (i for i, word in enumerate(words) if not (word in _WRAPPERS or "=" in word or word[:1] == "-")), len(words)
        )
        found += [" ".join(words[words.index(wrapper) :]) for wrapper in _WRAPPERS if wrapper in words[:start]]
        for program in words[start : start + 1]:
            name = program.rpartition("/")[2]
            variants = {name, name.lower().removesuffix(".exe") if name.lower().endswith(".exe") else name}
            found += [" ".join([variant, *words[start + 1 :]]) for variant in variants]
    return found
