"""Masking secrets, and removing text marked `<private>`, before anything is stored.

The values of keys and passwords are masked, but prose about them is kept. Every pattern runs in linear time.
"""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any, Literal

from remanent.errors import InvalidArgument
from remanent.model import speech
from remanent.model.policy import PersonalNumber
from remanent.patterns import regex
from remanent.search.text.english import STOP_WORDS

MASK = "[redacted]"

_SecretKind = Literal["password", "token", "key"]
"""The kind of secret that a name implies. A password can be any word, a token rarely is, and few keys are secret."""


def _option(program: str, option: str, value: str = r"[^\s\"']{1,256}") -> re.Pattern[str]:
    """Build a pattern for the value of a program's option.

    Only a few arguments and other options may come between the program and the option, so that prose does not match.
    """
    word = r"(?:\"[^\"\n]{0,200}+\"|'[^'\n]{0,200}+'|[^\s-]\S{0,200}+) "
    between = rf"(?:{word})?(?:(?!{option})-\S{{1,200}}+ (?:{word}){{0,2}}?){{0,12}}?"
    return re.compile(rf"\b(?:{program}) {between}{option}(?P<value>{value})")


_TOKEN = r"(?=[\w.+/=-]{0,200}\d)\w[\w.+/=-]{15,}"
# Secrets that are recognised by their own format, or by the text around them.
_SECRET_PATTERNS = (
    regex(
        r"(?P<value>-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        # Without its last line, a key ends where the base64 does.
        r"(?:(?:[^-]|-(?!----))*+-----END [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"|(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,}+)++))"
    ),
    regex(
        r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nt]))(?P<value>"
        r"sk-(?=[\w-]{0,200}[0-9A-Z])[\w-]{20,}|[sr]k_(?:live|test)_\w{10,}|whsec_[\w+/=]{20,}"
        r"|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[abeprs]-[\w-]{10,}|xapp-[\w-]{10,}"
        r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}|ya29\.[\w-]{20,}|SG\.[\w-]{16,}\.[\w-]{16,}"
        r"|(?:hf|npm|gsk|dop_v1|rmn)_[A-Za-z0-9]{30,}|pypi-[\w-]{40,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})",
        re.ASCII,
    ),
    regex(
        r"://[^\s/:@?#\[]{0,256}:(?!\d{1,5}[/?#])"
        r"(?P<value>(?:(?!://)[^\s@]){1,256}+(?:@[^\s@/?]{1,64}){0,4}?)@(?![^\s/?]{0,64}@)"
    ),
    regex(
        r"(?i:\bbearer|\bauthorization[\"']?:\s{0,4}[\"']?(?:basic|token))"
        r" (?P<value>(?=[\w.~+/-]{0,200}[0-9A-Z])[\w.~+/=-]{12,})"
    ),
    regex(r"://hooks\.slack\.com/services/(?P<value>[\w/]{20,})"),
    regex(r"\bcurl (?:(?!\bcurl )[^\n]){0,300}?(?<= )(?:-u|--user) ?[\"']?[^\s:]{1,64}:(?P<value>[^\s\"']{1,256})"),
    _option(r"mysql\w{0,8}|mariadb", r"-p[\"']?"),
    _option(r"sshpass|(?:docker|podman|az|oc) login|mongo(?:sh|dump|restore)?|twine upload", r"-p [\"']?"),
    _option("redis-cli", r"(?:-a|--pass) [\"']?"),
    _option("sqlcmd", r"-P ?[\"']?"),
    _option("secrets? set|ssm put-parameter", r"(?:-b|--body|--value)[ =][\"']?"),
    _option("(?:vault|wandb) login|config pypi-token\\.\\w{1,40}", r"[\"']?", _TOKEN),
    regex(r"(?<= )-pass(?:in|out|word)? pass:(?P<value>[^\s\"']{1,256})"),
    regex(r"\becho (?:-n )?[\"']?(?P<value>[^\s\"']{1,256}+)[\"']? ?\|[^|\n]{1,200}?--(?:password-stdin|with-token)"),
)
_NAME = regex(r"(?<![\w-])(?=[\w-]{0,80}?(?:pass|pwd|secret|token|credential|key))[\w-]{1,100}+", re.IGNORECASE)
_NAME_PART = regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# A bare value ends at white space, a closing quote or tag, or the next field of a URL or connection string.
_BARE_CHARACTER = r"(?![&;][A-Za-z_][\w ]{0,30}=|</|\\n|[\"'`](?!\w))\S"
_ASSIGNED = regex(
    r"[\\\"'`*\]]{0,3}(?:: ?(?:str|string|String)(?= ?=))?"
    r"(?P<sign>[ \t]{0,40}(?:=>|:=|=(?!=)|:)\*{0,2}[ \t]{0,40}| (?:is|was):? |>|, ?(?=[\"'])| \\\r?\n[ \t]{0,40}| )"
    r"(?:(?P<quote>\\?[\"'`])(?P<quoted>[^\n]{1,4096}?)(?P=quote)|(?P<bare>(?=" + _BARE_CHARACTER + ")))"
)
_BARE = regex(f"(?:{_BARE_CHARACTER})++")
_EXAMINED_CHARACTERS = 120
"""How many leading characters of a value are examined to decide whether it is a secret."""
_SET_COMMAND = regex(r"\b(?:set|setx|setenv|config)(?: --?[\w-]+)* \S*$")
"""What comes before the name in a command such as `aws configure set NAME VALUE`."""

_ENDS_AS_A_SECRET = regex("(?:pass(?:word|wd|phrase)?|pwd|token|secret|key|credentials?)$", re.IGNORECASE)
_PASSWORD_OPTIONS = ("storepass", "keypass")
_WORDS_FOR_OPTION = {"option", "flag", "argument", "parameter", "switch"}
_SECRET_KEY_QUALIFIERS = {"api", "access", "secret", "private", "auth", "signing", "encryption", "master", "account"}
_ABOUT_A_SECRET = {"max", "min", "num", "count", "limit", "length", "type", "name", "file", "path", "url", "uri", "id"}
_ABOUT_A_SECRET |= {"field", "header", "endpoint", "ttl", "expiry", "timeout", "policy", "eos", "bos", "pad", "public"}

# A variable, a template's slot, or something already masked.
_PLACEHOLDER = regex(
    r"\$[A-Z_]+$|\$[{(]|\[redacted|[<{\[][\w .{}-]*[>}\]]*$(?<![0-9])(?<![0-9][A-Za-z])|%[\w(]+[%)]|[*xX.…]+$"
    r"|(?i:none|null|true|false|undefined|string|str|required)$"
)
_NOT_A_VALUE = regex(
    r"\w+://|~/|[~.]{0,2}/[a-z.][\w./-]*$(?<![A-Z0-9])|[$€£]?\d{1,5}(?:[.,]\d+)*$"  # an address, a path or an amount
    r"|(?:[A-Za-z_]+|[a-z_][\w.]*\.\w+)[(\[]|(?:self|settings|config|os|env|args|process)\."  # code that fetches it
    r"|(?:[a-z]+[._])*(?:token|password|key)$"
)
_WORDS = regex(r"[^\W\d_]+(?:[-'/][^\W\d_]+)*|\w+-[a-z]+ed")


class Redactor:
    """Masks secrets, and counts them."""

    def __init__(self) -> None:
        self.count = 0
        self.numbers: Collection[PersonalNumber] = ()
        """The sorts of personal number to mask as well."""

    def text(self, text: str, name: str = "") -> str:
        self.count += len(speech.private_spans(text))
        text = speech.without_private(text)
        for pattern in _SECRET_PATTERNS:
            found = [
                match.span("value") for match in pattern.finditer(text) if not _is_placeholder_or_prose(match["value"])
            ]
            text = self._masked(text, found)
        if self.numbers:
            from remanent.core.writing import personal_numbers

            text = self._masked(text, personal_numbers.spans(text, self.numbers, name))
        return self._masked(text, list(_assigned_secrets(text)))

    def value(self, value: Any, name: str = "") -> Any:
        """Mask the secrets throughout a JSON value. A key that names a secret, such as `password`, marks its value."""
        if isinstance(value, dict):
            return {self.text(key): self.value(item, key) for key, item in value.items()}
        if isinstance(value, list):
            options = [item if isinstance(item, str) and item.startswith("--") else name for item in ["", *value]]
            return [
                self.value(item, name if str(item)[:1] == "-" else option)
                for item, option in zip(value, options, strict=False)
            ]
        kind = "password" if name == "pass" else _secret_kind(name[:100])
        if kind and type(value) in (str, int) and _is_secret(str(value), kind, certain=True):
            self.count += 1
            return MASK
        if self.numbers and type(value) is int and (masked := self.text(str(value), name)) != str(value):
            return masked
        return self.text(value, name) if isinstance(value, str) else value

    def _masked(self, text: str, spans: list[tuple[int, int]]) -> str:
        parts, done = [], 0
        for start, stop in spans:
            if start >= done:
                parts += [text[done:start], MASK]
                done = stop
                self.count += 1
        return "".join([*parts, text[done:]])


def refuse_secret(name: str, identifier: str | None) -> None:
    """Refuse an identifier that contains a secret. Masking it could make two different identifiers equal."""
    if identifier and _holds_secret(identifier):
        raise InvalidArgument(f"`{name}` holds what looks like a secret.", "Use a hash of it, or another name.")


@lru_cache(maxsize=256)
def _holds_secret(identifier: str) -> bool:
    """Return whether an identifier contains a secret.

    Colons are common in identifiers, as in `token:1f3a`, so only an equals sign counts as an assignment.
    """
    return any(pattern.search(identifier) for pattern in _SECRET_PATTERNS) or (
        "=" in identifier and Redactor().text(identifier) != identifier
    )


@lru_cache(maxsize=1024)
def _secret_kind(name: str) -> _SecretKind | None:
    parts = [part.lower() for part in _NAME_PART.findall(name)]
    if _ABOUT_A_SECRET.intersection(parts):
        return None
    if any(part.endswith(("password", "passwd", "passphrase", "pwd", *_PASSWORD_OPTIONS)) for part in parts) or (
        "pass" in parts and name.isupper() and len(parts) > 1
    ):
        return "password"
    if any(part.endswith(("token", "secret", "apikey", "credential", "credentials")) for part in parts):
        return "token"
    if "key" in parts:
        return (
            "token"
            if _SECRET_KEY_QUALIFIERS.intersection(parts)
            else "key"
            if name.isupper() and len(parts) > 1
            else None
        )
    return None


def _assigned_secrets(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each secret that is assigned to a name. Names inside a value do not cause a rescan."""
    position = bare_until = 0
    while name := _NAME.search(text, position):
        position = name.end()
        before = text[max(name.start() - 60, 0) : name.start()]
        kind = _secret_kind(
            f"{before.split()[-1][-12:]}_key" if name[0].lower() == "key" and before.strip() else name[0]
        )
        if not kind or not (match := _ASSIGNED.match(text, name.end())):
            continue
        start, stop = match.span("quoted" if match["quoted"] else "bare")
        if not match["quoted"]:
            if start >= bare_until and (bare := _BARE.match(text, start)):
                bare_until = start + len(bare[0].rstrip(".,;)}"))
            stop = max(bare_until, start)
        if _is_assigned_secret(
            name[0], kind, before, match, text[start : min(stop, start + _EXAMINED_CHARACTERS)], text[stop : stop + 1]
        ):
            yield start, (position := stop)


def _is_assigned_secret(
    name: str, kind: _SecretKind, before: str, match: re.Match[str], value: str, after: str
) -> bool:
    sign, is_quoted, ends_line = match["sign"], bool(match["quoted"]), after in "\r\n"
    if sign == ">" and not before.endswith("<"):
        return False
    # After "is", or a colon in the middle of a sentence, a plain word is prose and not a value.
    certain = is_quoted or not (" is" in sign or " was" in sign or (":" in sign and "=" not in sign and not ends_line))
    is_option = name.startswith("--") or name.endswith(_PASSWORD_OPTIONS)
    if (sign.startswith(",") and not is_option) or (
        not is_quoted and sign.isspace() and _is_placeholder_or_prose(value)
    ):
        return False
    if sign.strip(" \t\r\n\\") == "" and not (is_option or before.endswith("ENV ")):
        is_setting = not (name.isalpha() and (name.islower() or name.istitle())) or before.endswith(".")
        is_set = bool(_SET_COMMAND.search(before))
        if not (is_set or (is_setting and len(value) >= 16)) or not _ENDS_AS_A_SECRET.search(name):
            return False
        is_token = kind == "token" and (len(value) >= 16 or any(map(str.isdigit, value)))
        certain = is_set and is_setting and (is_quoted or is_token or (ends_line and "config" in before))
    if not is_quoted and _NOT_A_VALUE.match(value) and not (kind == "password" and value.isdigit()):
        return False
    is_env_assignment = name.isupper() and sign == "=" and kind == "token"
    return _is_secret(value, "password" if is_env_assignment else kind, certain=certain)


def _is_placeholder_or_prose(word: str) -> bool:
    """Return whether a word is a placeholder, the next option, or part of a sentence about an option."""
    return (
        bool(_PLACEHOLDER.match(word) or re.match("--?[a-z]+(?:-[a-z]+)*$", word))
        or word in _WORDS_FOR_OPTION
        or word in STOP_WORDS
    )


def _is_secret(value: str, kind: _SecretKind, *, certain: bool) -> bool:
    if len(value) < 4 or _PLACEHOLDER.match(value):
        return False
    wordy = bool(_WORDS.fullmatch(value))
    if kind == "password":
        return certain or not (wordy or value.isdigit())
    if kind == "token" and certain:
        return len(value) >= (16 if wordy else 6) and " " not in value
    return not wordy and len(value) >= (10 if kind == "token" else 16) and any(map(str.isdigit, value))
