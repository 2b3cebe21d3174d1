"""The default answerer: English sentences that state something outright, quoted whole. It infers nothing."""

import re
from collections.abc import Iterator
from typing import Any

from remanent.capabilities.consolidation.reasoning.answers import FactClaim, Quote
from remanent.model.subjects import plain
from remanent.search.text.cues import CHANGE, TIME, cues_of
from remanent.store.rows import RecordRow

_LONGEST = 300
# Code, quotations and whatever is introduced as pasted are not the speaker's own statements.
_NOT_THEIRS = re.compile(
    r"```.*?(?:```|\Z)|^[ \t]*>[^\n]*|[\"“](?=[^\"“”]{0,2000}?[.!?] )[^\"“”]{1,2000}[\"”]"
    r"|\b(?:e-?mail|message|letter|text|log|output|wrote|said|says|translate|pasted?|draft|transcript)\b"
    r"[^\n:.]{0,40}:\s.*",
    re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_ABBREVIATED = r"(?:(?<=\b(?:Dr|Mr|Ms|St|Mt|Jr|vs))|(?<=\bMrs)|(?<=\bProf)|(?<=\be\.g)|(?<=\bi\.e))\."
SENTENCE = re.compile(rf"[^\s.!?](?:[^\n.!?]|{_ABBREVIATED}|[.!?](?![\s.!?]|\Z))*+[.!?]*")
_PASSING = frozenset({"answer", "error", "problem", "question", "issue", "point", "thing", "result", "reason", "bug"})


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_OPENING = _pattern(
    r"(?:(?:[-*]|ok(?:ay)?|also|and|but|so|well|yes|yeah|btw|fyi|actually|note|update|remember(?: that)?|by the way"
    r"|from now on)[,:]?\s+)*"
)
_UNSURE = _pattern(
    r"\?|\b(?:if|whether|maybe|perhaps|might|wish|hope|suppose|imagine|wonder\w*|probably|guess|think|would|could"
    r"|used to)\b"
)
_VAGUE = r"(?!(?:it|that|this|these|those|them|you|your|how|what|the (?:way|idea|sound))\b)"
_ADVERB = (
    r"(?:(?:really|always|usually|generally|strongly|now|also|still|actually"
    r"|just|recently|currently|no longer|do not|don['’]t) )*"
)
_STATED = (
    (
        "decision",
        _pattern(
            r"(?:(?:I|we)(?:['’]ve| have)? (?:finally )?(?:decided|agreed|chose|chosen|settled on)|we(?:['’]re"
            r"| are) going with|we(?:['’]ll| will) (?:use|go with)|let['’]s (?:use|go with)|decision:) " + _VAGUE
        ),
    ),
    ("preference", _pattern(rf"I {_ADVERB}(?:prefer|like|love|hate|dislike) {_VAGUE}|my favou?rite \w+")),
    (
        "constraint",
        _pattern(
            r"(?:please )?(?:always|never|do not|don['’]t) (?!worry|panic|forget|mind|hesitate|give up|know|be\b|let\b"
            r"|good|great|nice|here|thought|been|\w+ing\b)\w+ \S"
        ),
    ),
    (
        "constraint",
        _pattern(
            r"(?!(?:it|that|this|you|he|she|they|I)\b)(?:[\w'’./-]+ ){1,5}(?:must|may not|(?:is"
            r"|are) required to) (?!have been|feel)"
        ),
    ),
)
_CHOICE = _pattern(
    r"prefer (?:using )?(?P<chosen>[\w+#. -]{1,40}?) (?:over|to|rather than|instead of) (?P<other>[\w+#-]{1,40})"
)
# What a preference, constraint or decision is about, so that its reversal can be recognised.
_OBJECT = _pattern(
    r"(?:\b(?:prefer|like|love|hate|dislike)|^(?:please )?(?:always|never|do not|don['’]t)|\b(?:use|on|with|chose))"
    r" (?P<value>[^,;!(]{1,80}?)(?= (?:any ?more|now|instead|because|but|for)\b|[,;!(]|\.?$)"
)
_NOT_A_SUBJECT = (
    r"(?!(?i:it|that|this|these|those|there|here|he|she|they|you|what|which|who"
    r"|where|when|how|everything|nothing|something|life|today|yours|mine)\b)"
)
_STATEMENT = re.compile(
    rf"{_NOT_A_SUBJECT}(?P<subject>(?i:the|our|my)(?: [\w'’./-]+){{1,4}}?|(?i:i|we)"
    # An article alone is no subject: in "The cost of this", `cost` is no verb.
    rf"|(?!(?i:the|our|my|an?) (?:use|cost|run|live|work)s? )[A-Z][\w'’./-]*(?: [\w./-]+){{0,2}}?)"
    rf"(?:['’]ve| ha(?:s|ve)(?: been)?| was| were| got)?(?: |(?=['’]m)){_ADVERB}"
    r"(?P<verb>(?:is|are|am|['’]m)(?: now| not| no longer| still)*(?: (?:located|based|hosted|stored"
    r"|kept))?(?: (?:in|at|on|called|named|allergic to)\b)?"
    r"|lives? in|works? (?:at|for)|uses?|runs?(?: on)?|costs?|listens on|expires(?: on| in)?"
    r"|(?P<changed>moved|relocated|switched|migrated|upgraded|downgraded|changed|renamed|rescheduled|postponed|extended"
    r"|increased|decreased|raised|reduced|lowered|updated)(?: from (?P<old>[^,;]{1,40}?))? to)"
    rf" {_ADVERB}{_VAGUE}(?P<value>(?:[^,;!(]|,(?=\d)){{1,80}}?)"
    r"(?= (?:and|but|because|so|since|which|now|today|yesterday|instead|any ?more|as of|(?:last|this) \w+)\b"
    r"|,(?!\d)|[;!(]| - |\.?$)"
)
_VERSIONED = re.compile(r"([A-Za-z][\w.+#-]*) v?\d[\w.]*")
_PROPERTIES = {
    "name": ("called", "named", "renamed"),
    "employer": ("work",),
    "allergy": ("allergic",),
    "cost": ("cost",),
    "port": ("listens",),
    "expiry": ("expires",),
}


def extract(turn: RecordRow) -> Iterator[FactClaim]:
    """From an assistant's turn, only decisions: the rest is mostly explanation, not news."""
    prose = _NOT_THEIRS.sub("\n", turn.text)
    for match in SENTENCE.finditer(prose):
        sentence = match[0].strip()
        if len(sentence) > _LONGEST or _UNSURE.search(sentence):
            continue
        core = _core(sentence)
        kind = next((kind for kind, pattern in _STATED if pattern.match(core)), "fact")
        triple = _triple(core, turn.speaker or "user", kind)
        if turn.role != "user":
            wanted = kind == "decision" and core.lower().startswith(("we decided", "we agreed", "we've", "we have"))
        else:
            wanted = bool(triple) if kind == "fact" else kind == "decision" or turn.origin == "user"
        if wanted:
            changed = bool(cues_of(sentence) & CHANGE) or triple.pop("changed", False)
            fields = {
                "text": sentence,
                "evidence": [Quote(id=turn.id, quote=sentence)],
                "kind": kind,
                "change": changed,
            }
            yield FactClaim.model_validate(
                fields | {name: value for name, value in triple.items() if name != "changed"}
            )


def subject_in(statement: RecordRow) -> dict[str, Any]:
    """The entity, property and value that a statement's own text gives, as a distilled record's `data` has them."""
    triple = _triple(_core(statement.text.strip()[:_LONGEST]), statement.speaker or "user", statement.kind)
    return {name: plain(triple[name]) for name in ("entity", "property")} | {"value": triple["value"]} if triple else {}


def _core(sentence: str) -> str:
    opening = _OPENING.match(sentence)
    return sentence[opening.end() if opening else 0 :]


def _triple(sentence: str, speaker: str, kind: str) -> dict[str, Any]:
    """Entity, property and value, and whether only one value can hold at a time. Empty if it states none."""
    speaker = speaker.strip()[:80]
    if kind == "preference" and (choice := _CHOICE.search(sentence)) and choice["chosen"].strip():
        rivals = " or ".join(sorted(choice[name].lower() for name in ("chosen", "other")))
        return {"entity": speaker, "property": rivals, "value": choice["chosen"], "exclusive": True}
    if kind != "fact" and not sentence.lower().startswith("my favo"):
        about = _OBJECT.search(sentence)
        return (
            {"entity": speaker, "property": kind, "value": about["value"]} if about and about["value"].strip() else {}
        )
    if not (match := _STATEMENT.match(sentence)):
        return {}
    first, _, rest = match["subject"].lower().partition(" ")
    entity = {"i": speaker, "my": f"{speaker}'s {rest}", "the": rest, "our": rest}.get(first, match["subject"])
    verb, value = match["verb"], match["value"].strip()
    is_time = bool(cues_of(value) & TIME or re.search(r"\d ?(?:am|pm)\b|\d:\d\d|\bnoon\b", value))
    particular = value != value.lower() or bool(re.search(r"[\d/_`]|\w\.\w", value))
    property = next((name for name, verbs in _PROPERTIES.items() if any(word in verb for word in verbs)), None)
    exclusive = property != "allergy"
    if property is None and verb.startswith(("use", "run", "switched", "migrated", "upgraded", "downgraded")):
        product = _VERSIONED.fullmatch(value)
        property, exclusive = (f"{product[1]} version", True) if product else ("uses", False)
    elif property is None and is_time:
        property = "hour" if re.fullmatch(r"[\d:]+ ?(?:am|pm)?|noon", value) else "time"
    elif property is None and (verb.endswith((" in", " at", " on")) or verb.startswith(("moved", "relocated"))):
        if first == "i":  # where someone lives lasts, and where they are does not
            property = "home" if value[:1].isupper() and verb.startswith(("live", "moved", "relocated")) else None
        else:
            property = "location" if particular or match["changed"] or value.startswith("the ") else None
    elif property is None and (particular or match["changed"] or kind == "preference"):
        counted = any(map(str.isdigit, value))
        property = "amount" if counted else None if first == "i" else "value"
        exclusive = (
            (counted or first != "my" or kind == "preference") and first != "i" and not value.startswith(("a ", "an "))
        )
    elif property is None and value.startswith(("a ", "an ")) and first in ("i", "my", "our"):
        property, exclusive = "is", False
    if (
        property is None
        or not value
        or entity.lower() in _PASSING
        or (property == "employer" and not particular)
        or value in ("NULL", "None", "OK")
        or (first in ("i", "we") and re.match(r"(?:\w+ly |so )?\w+ing\b", value))
        or not 0 < len(entity.strip()) <= 200
    ):
        return {}
    return {
        "entity": entity,
        "property": property,
        "value": value,
        "exclusive": exclusive,
        "changed": bool(match["changed"]),
    }
