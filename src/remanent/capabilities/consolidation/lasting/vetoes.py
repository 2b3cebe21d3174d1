"""Checks of the words that overrule the pair classifier, where its mistake would hide something true.

The classifier sees how alike two statements are. These see the one word by which they part.
"""

import re

from remanent.capabilities.consolidation.lasting.features import REPORT, Wording
from remanent.patterns import regex
from remanent.search.text.terms import content_terms

_RELATIVES = (
    "wife|husband|partner|girlfriend|boyfriend",
    "mum|mom|mother",
    "dad|father",
    "brother",
    "sister",
    "son",
    "daughter",
    "friend|colleague|neighbou?r|cousin|aunt|uncle|grand(?:ma|pa|mother|father)",
)
_PEOPLE = [regex(rf"\b(?:{names})s?\b", re.IGNORECASE) for names in _RELATIVES]
_STARTS_WITH_I = regex(r"\W*(?:\w+,? )?I\b", re.IGNORECASE)
_STARTS_WITH_MY = regex(r"\W*(?:\w+,? )?my (?:\w+ )?(?:" + "|".join(_RELATIVES) + r")s?\b(?! and)", re.IGNORECASE)
_ENVIRONMENTS = [regex(rf"\b(?:{names})\b", re.IGNORECASE) for names in ("staging", "prod|production")]
_NO_CHANGE = regex(
    r"(?:\bnot|n['’]t|\bnever) (?:\w+ ){0,2}?(?:mov|switch|chang|upgrad|migrat|renam|replac)(?:e|ed|ing)?\b(?!.*\bnow)"
    r"|\bbefore (?:I|we)\b|\bback in\b|\byears ago\b",
    re.IGNORECASE,
)
_UNFINISHED = regex(r"\b(?:half(?:way)?|partly|partially|almost|nearly|mostly|yet|started)\b", re.IGNORECASE)
_FORBIDS = regex(r"\W*(?:\w+,? ){0,2}?(?:never|don['’]?t|do not|stop(?= \w+ing)|avoid|no more)\b", re.IGNORECASE)
_JOINT = regex(r"\b(?:and|or|but)\b|;", re.IGNORECASE)
_LEAVES = regex(r"(?:\binstead of|, not|\bfrom(?= \S+ to\b)) ([\w.+#-]+)", re.IGNORECASE)
_GOES_BACK = regex(
    r"(?:^(?:we|I)(?:['’](?:re|m|ve))? (?:going|went|switch\w*|mov\w+|revert\w*)"
    r"|(?:^|[,;] )(?:(?:so|please|let['’]?s) )*(?:go|switch|move|revert)) back to (?:using )?([\w.+#-]+)",
    re.IGNORECASE,
)
"""An order, or the speaker's own report. What someone else did, or what happened elsewhere, changes nothing here."""
_ABOUT_CHANGE = frozenset(
    content_terms(
        "now longer instead anymore actually moved switched changed migrated replaced upgraded raised lowered"
    )
)
_MOST_OWN_WORDS = 2
_GIVES_UP = regex(r"\W*(?:\w+(?:['’]ve)?,? ){0,2}?(?:stop(?:ped)?|quit|g[ai]ven? up|no more) (\w[^,.;!]*)", re.I)
_CORRECTS = regex(r"\W*(?:no+|nope|nah|actually|sorry|wait|correction)[,.!:]", re.IGNORECASE)
_IN_ANY_RULE = frozenset(content_terms("always never ever stop use avoid keep make sure user"))
_ABOUT_PROGRESS = frozenset(
    content_terms("still need later next week todo today yesterday finally now finished fixed complete ready pass")
)


def are_about_others(a: Wording, b: Wording) -> bool:
    """Return whether the two are about different people, or one is about staging and the other about production."""
    ours, theirs = ({i for i, name in enumerate(_ENVIRONMENTS) if name.search(one.text)} for one in (a, b))
    return bool(ours and theirs and ours.isdisjoint(theirs)) or _is_someone_elses(a, b) or _is_someone_elses(b, a)


def _is_someone_elses(one: Wording, other: Wording) -> bool:
    if not (start := _STARTS_WITH_MY.match(one.text)) or _STARTS_WITH_I.search(one.text[start.end() :]):
        return False
    is_named = any(person.search(start[0]) and person.search(other.text) for person in _PEOPLE)
    return not is_named and bool(_STARTS_WITH_I.match(other.text) or _STARTS_WITH_MY.match(other.text))


def both_forbid(a: Wording, b: Wording) -> bool:
    """One prohibition does not lift another."""
    return bool(_FORBIDS.match(a.text) and _FORBIDS.match(b.text))


def forbid_the_same(a: Wording, b: Wording) -> bool:
    ours, theirs = a.terms - _IN_ANY_RULE, b.terms - _IN_ANY_RULE
    return bool(ours and theirs) and (ours <= theirs or theirs <= ours) and len(ours ^ theirs) <= 1


def share_a_subject(a: Wording, b: Wording) -> bool:
    return bool(a.terms & b.terms - _IN_ANY_RULE)


def may_be_opposites(a: Wording, b: Wording) -> bool:
    """Return whether one word has taken another's place, as in "before" and "after", or "enable" and "disable"."""
    if len(a.sequence) == len(b.sequence):
        changed = [pair for pair in zip(a.sequence, b.sequence, strict=True) if pair[0] != pair[1]]
        if len(changed) == 1 and {"a", "an", "the"}.isdisjoint(changed[0]):
            return True
    return any(_differ_in_prefix(ours, theirs) for ours in a.terms - b.terms for theirs in b.terms - a.terms)


def _differ_in_prefix(a: str, b: str) -> bool:
    ending = max(3, len(a) - 3, len(b) - 3)
    return a[-ending:] == b[-ending:]


def tells_of_no_change(later: Wording) -> bool:
    """Return whether a statement denies the change that it names, or puts it in the distant past."""
    return bool(_NO_CHANGE.search(later.text))


def leaves_open(todo: Wording, report: Wording) -> bool:
    """Return whether a report is of part of the work, or of the same act done to something else."""
    wanted, done = ([term for term in one.content if term not in _ABOUT_PROGRESS] for one in (todo, report))
    shared = [term for term in wanted if term in done]
    following = [(wanted[wanted.index(term) + 1 :][:1], done[done.index(term) + 1 :][:1]) for term in shared]
    is_another = any(ours and theirs and ours[0] not in done and theirs[0] not in wanted for ours, theirs in following)
    return bool(_UNFINISHED.search(report.text)) or report.is_negated or (is_another and len(shared) <= 2)


def reports_done(todo: Wording, report: Wording, chance_of_closing: float) -> bool:
    """Return whether a report names most of the work, and sounds as if something was finished."""
    wanted = todo.terms - _ABOUT_PROGRESS
    sounds_finished = chance_of_closing >= 0.3 or bool(REPORT.search(report.text))
    return sounds_finished and len(wanted & report.terms) >= max(2, len(wanted) / 2)


def _leaves_a_clause(old: Wording, new: Wording) -> bool:
    """Return whether the earlier statement says two things, and the later one has no word of one of them."""
    clauses = [set(content_terms(clause)) - _IN_ANY_RULE for clause in _JOINT.split(old.text)]
    return len(clauses) > 1 and any(len(terms) > 1 and terms.isdisjoint(new.terms) for terms in clauses)


def restates(old: Wording, new: Wording) -> bool:
    """Return whether the later statement is the earlier over again, with little changed but a value.

    Where each says more than that, the classifier is wrong about as often as it is right: "We moved the docs site from
    Heroku to Netlify" leaves "We deploy the API to Heroku" true.
    """
    ours, theirs = (a.terms - b.terms - _IN_ANY_RULE - _ABOUT_CHANGE for a, b in ((old, new), (new, old)))
    values = old.names | old.numbers | new.names | new.numbers
    says_little_else = len((ours | theirs) - values) <= _MOST_OWN_WORDS
    is_a_bare_swap = len(theirs) == 1 and not old.terms.isdisjoint(_named_by(_LEAVES, new))
    return old.keeps_subject_in(new) and (says_little_else or is_a_bare_swap) and not _leaves_a_clause(old, new)


def goes_back(old: Wording, new: Wording) -> bool:
    """Return whether the later statement returns to the very thing that the earlier one gave up."""
    is_back = not _named_by(_GOES_BACK, new).isdisjoint(_named_by(_LEAVES, old))
    return is_back and not new.is_negated and len(old.terms & new.terms) > 1


def _named_by(pattern: re.Pattern[str], statement: Wording) -> set[str]:
    return set(content_terms(" ".join(pattern.findall(statement.text))))


def corrects_one_word(old: Wording, new: Wording) -> bool:
    """Return whether the later statement opens as a correction, and puts one word in the place of another."""
    if not (opening := _CORRECTS.match(new.text)):
        return False
    ours, theirs = old.terms - _IN_ANY_RULE, set(content_terms(new.text[opening.end() :])) - _IN_ANY_RULE
    return len(ours - theirs) == len(theirs - ours) == 1


def gives_up(old: Wording, new: Wording) -> bool:
    """Return whether the later statement puts an end to something that the earlier one affirms."""
    ended = _GIVES_UP.match(new.text)
    return bool(
        ended and not old.is_negated and not _FORBIDS.match(old.text) and set(content_terms(ended[1])) <= old.terms
    )
