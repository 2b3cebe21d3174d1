"""Every error that Remanent raises. Codes are stable, and the same on every surface."""

from typing import ClassVar


class RemanentError(Exception):
    """A failure with a stable `code`, a `message` that names the cause and a `hint` that names the remedy."""

    code: ClassVar[str] = "internal"

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".strip()

    def to_json(self) -> dict[str, dict[str, str]]:
        return {"error": {"code": self.code, "message": self.message, "hint": self.hint}}


class InvalidArgument(RemanentError):
    code = "invalid_argument"


class NotFound(RemanentError):
    """Also the answer for a record that exists but that the caller may not read."""

    code = "not_found"


class TooLarge(RemanentError):
    code = "too_large"


class Conflict(RemanentError):
    code = "conflict"


class Forbidden(RemanentError):
    code = "forbidden"


class InvalidTransition(RemanentError):
    code = "invalid_transition"


class EvidenceRequired(RemanentError):
    code = "evidence_required"


class UnreadableInput(RemanentError):
    code = "unreadable_input"


class DamagedStore(RemanentError):
    code = "damaged_store"


class NewerStore(RemanentError):
    code = "newer_store"


class Unavailable(RemanentError):
    """The store cannot be reached or written just now: locked, full, read-only or gone."""

    code = "unavailable"


class ModelUnavailable(RemanentError):
    code = "model_unavailable"
