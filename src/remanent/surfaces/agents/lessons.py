"""Lessons from tool calls: a command that failed, and what then worked.

The commands are the agent's words. The error is a tool's, so it is stored apart, only to be matched, and never shown.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from remanent.capabilities.exchange.importers.tool_calls import Run
from remanent.capabilities.exchange.items import digest
from remanent.core.briefing.standing import COMMAND_TAG
from remanent.core.briefing.tool_use import only_looks
from remanent.errors import Conflict
from remanent.model.arguments import Message
from remanent.model.text import clean_all
from remanent.patterns import regex
from remanent.surfaces.served_memory import ServedMemory

_LONGEST = 200
_TRIES = 4
"""The command that works must be among this many after the one that failed."""
_ERROR = regex(r"error\b|err!|exception|fatal|failed|denied|refused|not found|no such|cannot|can't|unknown", re.I)
_PASSES = regex(r"could not resolve|timed out|temporar|rate limit|try again|\b50[234]\b", re.I)
"""An error that goes away by itself, whatever is run next."""
_OVERRIDES = regex(r"--no-verify|--force|\bpush -f\b|\bsudo\b|--insecure|--break-system")
"""Getting round a safeguard is no lesson to pass on."""
_NO_NEWS = regex(r"\W*$|(?:Error: )?Exit code|Traceback|</?untrusted_context>|\s+(?:File|at|raise) ", re.I)


def error_line(output: str, *, has_failed: bool) -> str:
    """Return the first line that names an error. If there is none, the first line of a command that failed."""
    lines = [line for line in output[:20_000].splitlines() if not _NO_NEWS.match(line)]
    named = [line for line in lines if _ERROR.search(line)]
    return "".join((named or lines * has_failed)[:1]).removeprefix("Output: ").strip()[:300]


def learn(memory: ServedMemory, runs: list[Run], session: str | None) -> None:
    for failed, lesson in _lessons([run for run in runs if not (run.command and only_looks(run.command))]):
        error = clean_all(error_line(failed.output, has_failed=True)) or "(no output)"
        stored = memory.capture(
            [Message(role="tool", text=error, ref=digest(lesson, error))], session=session, on_conflict="skip"
        )
        if stored.added:
            with suppress(Conflict):  # it has been learned before, from another error
                memory.remember(
                    clean_all(lesson),
                    kind="lesson",
                    tags=[COMMAND_TAG],
                    ref=digest(lesson),
                    session=session,
                    cites=[str(stored.ids[0])],
                )


def _lessons(runs: list[Run]) -> Iterator[tuple[Run, str]]:
    for place, failed in enumerate(runs):
        if not failed.failed or not _is_short(failed) or _PASSES.search(failed.output[:2000]):
            continue
        later = runs[place + 1 : place + 1 + _TRIES]
        later = later[: next((i for i, run in enumerate(later) if not run.command), len(later))]  # an edit mended it
        worked = [
            run.command for run in later if not run.failed and _is_short(run) and not _OVERRIDES.search(run.command)
        ]
        if any(run.failed and run.command == failed.command for run in later):
            continue
        if failed.command in worked:
            if steps := worked[: worked.index(failed.command)]:
                yield failed, f"`{failed.command}` failed, and worked after `{'; '.join(steps)}`."
        elif other := next((command for command in worked if _is_another_way(failed.command, command)), None):
            yield failed, f"`{failed.command}` failed; `{other}` worked."


def _is_short(run: Run) -> bool:
    return len(run.command) <= _LONGEST and "\n" not in run.command


def _is_another_way(failed: str, worked: str) -> bool:
    """Return whether a command does the same job, with another program, a prefix or other options."""
    old, new = failed.split(), worked.split()
    if new[: len(old)] == old:
        return new[len(old) :][:1] not in ([], ["-k"], ["-t"], ["--"], ["--help"]) and new[len(old)].startswith("-")
    changed = [place for place, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]]
    if len(old) == len(new) and len(changed) == 1 and changed[0]:  # another value for one option
        return old[changed[0]].isdigit() or any(word.startswith("--") for word in old[changed[0] - 1 : changed[0] + 1])
    subject, ending = ([word for word in words if not word.startswith("-")] for words in (old, new))
    subject = subject[1:] or subject
    return bool(subject) and ending[-len(subject) :] == subject
