"""Architecture decision records (ADRs) in the forms of Nygard, adr-tools, MADR and log4brains."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from remanent.capabilities.exchange.importers.dates import date_in
from remanent.capabilities.exchange.importers.markdown import Outline, Section, flattened, without_comments
from remanent.capabilities.exchange.items import NoteItem
from remanent.capabilities.exchange.repository import status_words
from remanent.model.text import MAX_TEXT
from remanent.patterns import regex

_FOLDER = regex(r"(?:^|[/._ -])(?:adrs?|decisions?)(?:[/_ -]|$)", re.IGNORECASE)
_NUMBER = regex(r"(?:adr[-_ ]?)?(\d{1,5})(?!\d|-\d\d-\d\d)", re.IGNORECASE)
_NOT_ONE = regex(r"readme|index|.*\btemplate\.\w+$", re.IGNORECASE)
_VERB = regex(
    r"\b(?P<partly>part(?:ial)?ly )?(?:(?P<ends>super[sc]ede[sd]?|replace[sd])|amend(?:s|ed)|refine[sd]|clarifie[sd]"
    r"|extend(?:s|ed))(?P<in_part> in part| partially)?(?P<by>[ _-]by)?\b",
    re.IGNORECASE,
)
_FIELD = regex(
    r"^[ \t>*_|+-]*(?:(?P<name>status|date|deciders|tags)[*_ ]*[:|]|(?=(?:part(?:ial)?ly )?"
    r"(?:super[sc]ede[sd]|replace[sd]|amend(?:s|ed)|refine[sd])\b(?:[ _-]by)?[*_ ]*(?:[:|\[]| ADR)))(?P<value>.*)\n?",
    re.IGNORECASE | re.MULTILINE,
)
_REFERENCE = regex(
    r"\[(?P<label>[^\]]*)\]\(<?(?P<link>[^)#>]*)[^)]*\)|(?P<file>[\w./-]+\.md)\b|\bADR[-_ #]*(?P<named>\d+)"
    r"|(?<![\w.§-])(?<!section )(?<!part )(?P<number>\d{1,4})(?![\w-]|\.\d)",
    re.IGNORECASE,
)
_IS_A_PART = regex(r"(?:status|context(?: and problem statement)?|decision|summary)\W*$", re.IGNORECASE)
_NOTICE = regex(r"^[>*_ ]*(?:note|warning|update|this (?:adr|decision|record))\b.*\bsuper[sc]eded by.*\n?", re.I | re.M)
_TABLE = regex(r"^(\|.*\bstatus\b.*)\n[|: -]+\n(\|.*)$", re.IGNORECASE | re.MULTILINE)
_DATE = regex(r"^\W*date\W(.*)", re.IGNORECASE | re.MULTILINE)
_IS_THE_DECISION = regex(r"\W*(?:\d\W+)?(?:the )?decision(?: outcome)?\W*$", re.IGNORECASE)


@dataclass(frozen=True)
class Claim:
    """What one record says of another: that it replaces or amends it, or with `is_passive`, the reverse."""

    relation: str
    is_passive: bool
    name: str | None
    number: int | None


@dataclass(frozen=True)
class Decision:
    note: NoteItem
    state: str
    is_superseded: bool
    claims: list[Claim]


def read(path: str, outline: Outline, ref: str) -> Decision | None:
    """Return the decision that a file records, if it is an ADR.

    The record's text starts with the decision itself. It leaves out the status and the links, so that the record stays
    the same when they change, and what rests on it can be told why it is stale.
    """
    folder, name = posixpath.split(path)
    top = next((section for section in outline.sections if section.headings), None)
    if top is None or _NOT_ONE.match(name):
        return None
    keys = {key.lower(): flattened(value) for key, value in outline.keys.items()}
    status, said, parts = [keys.get("status", "")], [f"{key} {value}" for key, value in keys.items()], []
    said = [line for line in said if _VERB.match(line)]
    has_decision, dates = False, []
    for section in outline.sections:
        body, heading = without_comments(outline.words(section.body, section.stop)), _heading(section)
        if stated := re.match(r"\W*status\b\W*(.*)", heading, re.IGNORECASE):
            status.append(f"{stated[1]}\n{body}")
            continue
        if section.start <= top.start:
            body = _TABLE.sub(
                _as_fields, re.sub(r" [|·•] (?=[*_]*(?:status|date)[*_]*:)", "\n", body, flags=re.IGNORECASE)
            )
            said += _NOTICE.findall(body)
            body = _NOTICE.sub("", body)
            dates += _DATE.findall(body)
        is_head = section.start <= top.start or heading.lower() in ("links", "more information", "metadata")
        for field in _FIELD.finditer(body) if is_head else ():
            (status if (field["name"] or "").lower() == "status" else said).append(field["value"])
        if body := (_FIELD.sub("", body) if is_head else body).strip():
            is_decision = any(map(_IS_THE_DECISION.match, section.headings[1:] or section.headings))
            leads = is_decision and not has_decision
            has_decision |= is_decision
            parts.append((not leads, body if leads or section.start <= top.start else f"## {heading}\n{body}"))
    state = status_words.state_in(stated_status := "\n".join(status))
    is_named_so = bool(_FOLDER.search(folder) or name.lower().startswith("adr"))
    if (bool(state), has_decision, is_named_so).count(True) < 2 or not parts:
        return None
    claims = list(_claims("\n".join([stated_status, *said]).replace("~~", "")))
    is_partly = bool(re.search(r"part(?:ial)?ly super|eded (?:in part|partially)", stated_status, re.IGNORECASE))
    word = state or ("proposed" if stated_status.strip() else "accepted")
    text = "\n\n".join(part for _, part in sorted(parts, key=lambda part: part[0]))
    if len(text.encode()) > MAX_TEXT:
        return None
    span = top.start, outline.sections[-1].stop, outline.line_at(top.start)
    title = keys.get("title") if _IS_A_PART.match(_heading(top)) else _heading(top)
    at = outline.date or date_in(" ".join(dates)) or date_in(stated_status)
    note = NoteItem(ref, text, "decision", title or name, at, tags=outline.tags, source_uri=path, span=span)
    return Decision(note, "accepted" if word == "superseded" else word, word == "superseded" and not is_partly, claims)


def _as_fields(table: re.Match[str]) -> str:
    """Turn a table whose columns are fields into lines. One whose rows are fields stays."""
    names, values = (row.strip("| ").split("|") for row in table.groups())
    if status_words.state_in(table[1]):
        return table[0]
    return "\n".join(f"{name.strip()}: {value.strip()}" for name, value in zip(names, values, strict=False))


def _heading(section: Section) -> str:
    return section.headings[-1] if section.headings else ""


def _claims(text: str) -> Iterator[Claim]:
    listed = re.sub(r":((?:\s*\n\s*[-*] .*)+)", lambda items: ": " + re.sub(r"\s*\n\s*[-*] ", ", ", items[1]), text)
    for line in listed.split("\n"):
        plain = re.sub(r"\[[^\]]*\]\([^)]*\)", lambda link: "_" * len(link[0]), line)  # a title may hold such a verb
        verbs = list(_VERB.finditer(plain))
        for verb, stop in zip(verbs, [*(verb.start() for verb in verbs[1:]), len(line)], strict=False):
            if status_words.is_doubted(plain[: verb.start()]):
                continue
            relation = "supersedes" if verb["ends"] and not (verb["partly"] or verb["in_part"]) else "updates"
            is_passive = bool(verb["by"]) or verb[0].lower().endswith(("ed", "part"))
            # What follows in brackets or after a dash is a remark, which may name other records.
            named = re.split(r"(?<!\])\((?!ADR)|[;—]", _without_dates(line[verb.end() : stop]).lstrip("( "))[0]
            found = list(_REFERENCE.finditer(named))
            for one in [one for one in found if not one["number"]] or (
                found if not re.search("[a-z]{4}", named) else []
            ):
                number = re.search(r"\d+", one["label"] or one["named"] or one["number"] or "")
                file = posixpath.basename(unquote(one["link"] or one["file"] or ""))
                yield Claim(relation, is_passive, file or None, int(number[0]) if number else None)


def _without_dates(text: str) -> str:
    return re.sub(r"(?:\bon )?(?<![\w/(\[-])\d{4}-\d\d-\d\d(?![\w-])", "", text)


def links(decisions: Mapping[str, Decision]) -> tuple[set[tuple[str, str, str]], set[str]]:
    """Return the links between these files as (later, relation, earlier), and the files that are superseded.

    A proposal replaces nothing yet, unless the other file agrees.
    """
    by_name = {posixpath.split(path): path for path in decisions}
    by_number = {
        (folder, int(found[1])): path for (folder, name), path in by_name.items() if (found := _NUMBER.match(name))
    }
    anywhere = {name: path for (_, name), path in by_name.items()}
    found_links, ended = set(), {path for path, decision in decisions.items() if decision.is_superseded}
    for path, decision in decisions.items():
        folder = posixpath.dirname(path)
        for claim in decision.claims:
            name, number = claim.name or "", -1 if claim.number is None else claim.number
            other = by_name.get((folder, name)) or anywhere.get(name) or by_number.get((folder, number))
            if claim.is_passive and claim.relation == "supersedes":
                ended.add(path)
            if other and other != path and (claim.is_passive or decision.state in ("accepted", "deprecated")):
                found_links.add((other, claim.relation, path) if claim.is_passive else (path, claim.relation, other))
    replaced_by: dict[str, str] = {}
    for later, relation, earlier in sorted(found_links, reverse=True):
        head = later
        while head in replaced_by and head != earlier:
            head = replaced_by[head]
        if relation == "supersedes" and head == earlier:  # it would close a cycle
            found_links.remove((later, relation, earlier))
        elif relation == "supersedes":
            replaced_by.setdefault(earlier, later)
    return found_links, ended | replaced_by.keys()
