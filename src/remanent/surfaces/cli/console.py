"""The terminal that a command talks to."""

import json
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import click

from remanent.errors import InvalidArgument, RemanentError, TooLarge
from remanent.model.results import Result
from remanent.model.text import printable

_STYLES: dict[str, dict[str, Any]] = {
    "id": {"fg": "cyan"},
    "quiet": {"dim": True},
    "strong": {"bold": True},
    "good": {"fg": "green"},
    "warning": {"fg": "yellow", "bold": True},
}
_MAX_INPUT = 256 << 20


class PrintableLog(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


@dataclass
class Console:
    stdin: TextIO
    stdout: TextIO
    stderr: TextIO
    environ: Mapping[str, str]
    folder: Path
    json: bool = False
    _bars: dict[str, Any] = field(default_factory=dict)

    def _rendered(self, result: Result) -> str:
        """Render a result, escaping every control sequence but our own colours, even if a renderer missed one."""
        coloured = self.stdout.isatty() and not self.environ.get("NO_COLOR") and self.environ.get("TERM") != "dumb"
        escape = os.urandom(16).hex()  # a placeholder for our own ESC, random so that stored text cannot forge it

        def paint(text: str, part: str) -> str:
            return click.style("{}", **_STYLES[part]).replace("\x1b", escape).format(text) if coloured else text

        return printable(result.render(paint)).replace(escape, "\x1b")

    def show(self, result: Result) -> int:
        """Print a result, and return the exit status."""
        self._close_bars()
        if self.json:
            self._print_json(result.model_dump(mode="json"))
        else:
            print(self._rendered(result), file=self.stdout)
            for note in result.degraded:
                self.say(f"warning: {note}")
        return int(result.failed)

    def fail(self, error: RemanentError) -> None:
        self._close_bars()
        if self.json:
            self._print_json(error.to_json())
        else:
            self.say(f"error ({error.code}): {error.message}" + (f"\n{error.hint}" if error.hint else ""))

    def say(self, text: str) -> None:
        """Print a line to standard error."""
        print(printable(text), file=self.stderr, flush=True)

    def announce(self, text: str) -> None:
        """Print a line to standard output and flush it, for a command that keeps running."""
        print(printable(text), file=self.stdout, flush=True)

    def ask(self, question: str) -> bool:
        print(f"{printable(question)} [y/N] ", end="", file=self.stderr, flush=True)
        return self.stdin.readline().strip().lower() in ("y", "yes")

    def confirm(self, preview: Result, question: str) -> None:
        self.say(preview.render(lambda text, part: text))
        if not self.ask(question):
            self.say("")
            raise InvalidArgument("Not confirmed, so nothing changed.", "Answer y, or pass --yes.")

    def read(self) -> str:
        content = self.stdin.buffer.read(_MAX_INPUT + 1)
        if len(content) > _MAX_INPUT:
            raise TooLarge(f"Standard input holds more than {_MAX_INPUT >> 20} MiB.", "Send it in parts.")
        try:
            return content.decode(json.detect_encoding(content))
        except UnicodeError:
            raise InvalidArgument("Standard input is not UTF-8 or UTF-16.", "Send it as UTF-8.") from None

    def progress(self, task: str, done: int, total: int | None) -> None:
        if not self.stderr.isatty():
            return
        if task not in self._bars:
            from tqdm import tqdm

            self._bars[task] = tqdm(desc=printable(task), file=self.stderr, leave=False, unit="", delay=0.5)
        self._bars[task].total = total
        self._bars[task].update(done - self._bars[task].n)

    def _close_bars(self) -> None:
        while self._bars:
            self._bars.popitem()[1].close()

    def _print_json(self, value: Any) -> None:
        # Escaping all but ASCII keeps stored text from reaching a terminal as control characters.
        print(json.dumps(value, indent=2 if self.stdout.isatty() else None), file=self.stdout)
