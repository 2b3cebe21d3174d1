"""Masking secrets before anything is stored. Talk about keys and passwords is kept; their values are not.

Every pattern runs in time linear in the text.
"""

import re
from typing import Any

from remanent.model.errors import InvalidArgument

MASK = "[redacted]"

_ISSUED = re.compile(
    r"(?<![A-Za-z0-9_-])(?:"
    r"sk-(?=[\w-]{0,200}[0-9A-Z])[\w-]{20,}|[sr]k_(?:live|test)_\w{10,}|whsec_[\w+/=]{20,}"
    r"|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[abeprs]-[\w-]{10,}|xapp-[\w-]{10,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}|ya29\.[\w-]{20,}|SG\.[\w-]{16,}\.[\w-]{16,}"
    r"|(?:hf|npm|gsk|dop_v1|rmn)_[A-Za-z0-9]{30,}|pypi-[\w-]{40,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})",
    re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    # Without its last line, a key ends where the base64 does.
    r"(?:(?:[^-]|-(?!----))*+-----END [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----|(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,}+)++)"
)
_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|[_-]p(?:ass|wd)|secret|token|credentials?"
    r"|(?:api|access|secret|private|auth|signing|encryption|master|account)[ _-]?key)"
)
_IS_SECRET_NAME = re.compile(rf"{_SECRET_NAME}$", re.IGNORECASE)
_QUOTED = r"\"(?P<double>[^\"\n]{1,4096})\"|'(?P<single>[^'\n]{1,4096})'"
_ASSIGNMENT = re.compile(
    rf"(?P<flag>--(?:[a-z]{{1,20}}-)?)?(?P<name>{_SECRET_NAME})[\"']?"
    r"(?P<sign>[ \t]{0,8}(?:=>|:=|=(?!=)|:)[ \t]{0,8}| (?:is|was):? |(?(flag) |(?!)))"
    rf"(?:{_QUOTED}|(?P<bare>[^\s\"'`]{{1,4096}}))",
    re.IGNORECASE,
)
_IN_CONTEXT = (
    re.compile(r"://[^\s/:@]{0,256}:(?P<value>[^\s/]{1,256})@"),
    re.compile(
        r"(?i:\bbearer|\bauthorization[\"']?:\s{0,4}[\"']?(?:basic|token))"
        r" (?P<value>(?=[\w.~+/-]{0,200}[0-9A-Z])[\w.~+/=-]{12,})"
    ),
    re.compile(r"://hooks\.slack\.com/services/(?P<value>[\w/]{20,})"),
)
# A variable, a template's slot, or something already masked.
_PLACEHOLDER = re.compile(
    r"\$[A-Z_]+$|\$[{(]|[<{\[(]|%[\w(]+[%)]|[*xX.…]+$|(?i:none|null|true|false|undefined|string|required)$"
)
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]+)+$|(?:[a-z]+_)*(?:token|password|key)$")
_PLAIN_WORD = re.compile(r"[^\W\d_]+(?:[-'/][^\W\d_]+)*|[\d.,-]{1,5}")


class Redactor:
    """Masks secrets, and counts them."""

    def __init__(self) -> None:
        self.count = 0

    def text(self, text: str) -> str:
        for pattern in (_PRIVATE_KEY, _ISSUED):
            text, found = pattern.subn(MASK, text)
            self.count += found
        for pattern in _IN_CONTEXT:
            text = pattern.sub(lambda match: self._mask(match, "value", match["value"]), text)
        return _ASSIGNMENT.sub(self._assignment, text)

    def value(self, value: Any, name: str = "") -> Any:
        """Mask throughout a JSON value. A key that names a secret gives its value away."""
        if isinstance(value, dict):
            return {self.text(key): self.value(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item, name) for item in value]
        if not isinstance(value, str):
            return value
        if value and _IS_SECRET_NAME.search(name) and not _PLACEHOLDER.match(value):
            self.count += 1
            return MASK
        return self.text(value)

    def _assignment(self, match: re.Match[str]) -> str:
        if not match["bare"]:
            group = "double" if match["double"] else "single"
            return self._mask(match, group, match[group])
        value = match["bare"].rstrip(".,;)}")
        # `NAME=value` is an assignment whatever the value. After a colon or "is", a plain word is just a sentence,
        # unless it stands alone on a line that names a password.
        ends_line = value == match["bare"] and match.string[match.end() : match.end() + 1] in "\r\n"
        certain = match["sign"] == "=" or (ends_line and "is" not in match["sign"] and "pass" in match["name"].lower())
        if len(value) < 4 or _CODE.match(value) or (_PLAIN_WORD.fullmatch(value) and not certain):
            return match[0]
        return self._mask(match, "bare", value)

    def _mask(self, match: re.Match[str], group: str, value: str) -> str:
        if _PLACEHOLDER.match(value):
            return match[0]
        self.count += 1
        start = match.start(group) - match.start()
        return match[0][:start] + MASK + match[0][start + len(value) :]


def refuse_secret(name: str, identifier: str | None) -> None:
    """An identifier cannot be masked, since two different ones would become the same."""
    if identifier and _ISSUED.search(identifier):
        raise InvalidArgument(f"`{name}` holds what looks like a secret.", "Use a hash of it, or another name.")
