"""The lines for a tool call: the rule or lesson about its command or file, and how its error was solved before."""

import re
from pathlib import PurePosixPath

from remanent.core.briefing.lines import Line, is_users_rule
from remanent.core.briefing.standing import importance
from remanent.core.reader import Reader
from remanent.patterns import regex
from remanent.search.index.lookup import Lookup
from remanent.search.text.terms import content_terms, terms
from remanent.store.database import Where
from remanent.store.rows import RecordRow

_MOST = 3
_CANDIDATES = 60
_ONLY_LOOK = regex("cat|cd|echo|find|grep|head|ls|printf|pwd|rg|sed|sleep|sort|tail|test|true|wc|which")
_WRAPPERS = frozenset(["sudo", "time", "env", "npx", "uvx", "bunx", "xargs"])
_BY_SUBCOMMAND = frozenset(["git", "gh", "docker", "kubectl", "cargo", "go", "make"])
"""Programs that do so many things that only a rule which names the subcommand too is about the call."""
_PLAIN_VERBS = frozenset(["add", "run", "get", "set", "show", "log", "status", "diff", "list", "up"])
_SAME_ERROR = 0.75
_QUOTED = regex(r"['\"`]([^\W\d][\w.-]*)['\"`]")
"""What an error is about, as in: No module named 'yaml'."""


def before(r: Reader, where: Where, call: str) -> list[Line]:
    """`call` is a command line, or the path of a file that is about to be changed."""
    names = _names_in(call)
    wanted = sorted({term for name in names for term in terms(name)})[:48]
    kinds = where.without_turns().also(
        "r.kind IN ('constraint', 'preference', 'lesson', 'failure', 'decision', 'note')"
    )
    rows = _with_terms(r, kinds, wanted)
    about = [row for row in rows if any(_names(row, name) for name in names)]
    about.sort(key=lambda row: (is_users_rule(row), importance(row, 0, r.now)), reverse=True)
    return [
        Line.of(row) for row in about if row.kind in ("constraint", "preference", "lesson") or row.origin != "derived"
    ][:_MOST]


def after_failure(r: Reader, where: Where, anything: Where, error: str) -> list[Line]:
    """Match the error against earlier errors, which are never shown, and against lessons' own words."""
    wanted = _gist(error)
    errors = _with_terms(r, anything.also("r.origin = 'tool' AND r.kind = 'turn'"), sorted(wanted)[:48])
    errors = [row for row in errors if _QUOTED.findall(row.text) == _QUOTED.findall(error)]
    same = [row.id for row in errors if len(wanted & (theirs := _gist(row.text))) >= _SAME_ERROR * len(wanted | theirs)]
    lessons = where.without_turns().also("r.kind IN ('lesson', 'failure')")
    cited = [link.source for link in r.links_to(same, ["cites"])] if same else []
    found = r.select(lessons.also("r.id IN ?", cited), "r.at DESC", _MOST) if cited else []
    worded = _with_terms(r, lessons, sorted(wanted)[:48])
    found += [row for row in worded if len(wanted & _gist(row.text)) >= max(0.5 * len(wanted), 2)]
    return list(map(Line.of, found[:_MOST]))


def only_looks(command: str) -> bool:
    """Return whether a command line only reads or moves about, so that no rule or lesson is about it."""
    return not _names_in(command)


def _with_terms(r: Reader, where: Where, wanted: list[str]) -> list[RecordRow]:
    numbers = Lookup(r.tx, wanted, where).records(_CANDIDATES) if wanted else []
    return RecordRow.select(r.tx, f"r.n IN ? AND {where.probe}", [numbers, *where.params]) if numbers else []


def _gist(error: str) -> set[str]:
    """Ports, process ids and times differ from one occurrence to the next."""
    return {term for term in content_terms(error[:500]) if not any(map(str.isdigit, term))}


def _names_in(call: str) -> list[str]:
    """Return the phrases by which a statement would name this call: "git add", "commit", "pip", "README.md"."""
    names = []
    for command in re.split(r"&&|\|\||[;|\n]", re.sub(r"\"[^\"]*\"|'[^']*'", " ", call[:2000].replace("\\", "/")))[:8]:
        parts = [part for part in command.split() if part not in _WRAPPERS and part[0] != "-" and "=" not in part]
        program, *rest = [PurePosixPath(part).name for part in parts] or [""]
        if program in _BY_SUBCOMMAND:
            names += [f"{program} {sub}" for sub in rest[:1]]
            names += [sub for sub in rest[:1] if program == "git" and sub not in _PLAIN_VERBS]
        elif program and not _ONLY_LOOK.fullmatch(program):
            names += [
                program,
                *(rest[:1] if program.startswith("python") else rest[1:2] if rest[:1] == ["run"] else ()),
            ]
    return [name for name in dict.fromkeys(names) if terms(name)]


def _names(row: RecordRow, name: str) -> bool:
    return f" {' '.join(terms(name))} " in f" {' '.join(terms(row.text[:2000]))} "
