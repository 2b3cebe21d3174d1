"""Every error that Remanent raises. Codes are stable, and the same on every surface."""

from typing import Any, ClassVar, Self

__all__ = [
    "Conflict",
    "DamagedStore",
    "DepthExceeded",
    "EvidenceRequired",
    "Forbidden",
    "GuardDenied",
    "InvalidArgument",
    "InvalidTransition",
    "ModelUnavailable",
    "NewerStore",
    "NotFound",
    "QuotaExceeded",
    "RateLimited",
    "RemanentError",
    "SourceTooSmall",
    "TooLarge",
    "Unauthenticated",
    "Unavailable",
    "UnreadableInput",
]


class RemanentError(Exception):
    """A failure with a stable `code`, a `message` that names the cause and a `hint` that names the remedy."""

    code: ClassVar[str] = "internal"
    status: ClassVar[int] = 500
    """The HTTP status code."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint
        self.refused_in: str | None = None
        """The space whose journal should record this refusal. None if an operator need not know of it."""
        self.about: list[str] = []
        """The ids of the records that a journalled refusal may quote."""

    def journalled(self, space: str) -> Self:
        """Mark this error as a refusal to record in the journal of `space`, and return it."""
        self.refused_in = space
        return self

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".strip()

    def to_json(self) -> dict[str, dict[str, str]]:
        return {"error": {"code": self.code, "message": self.message, "hint": self.hint}}


class InvalidArgument(RemanentError):
    code = "invalid_argument"
    status = 400


class NotFound(RemanentError):
    """Also raised for a record that exists but that the caller may not read."""

    code = "not_found"
    status = 404


class TooLarge(RemanentError):
    code = "too_large"
    status = 413


class Conflict(RemanentError):
    code = "conflict"
    status = 409


class Unauthenticated(RemanentError):
    code = "unauthenticated"
    status = 401


class Forbidden(RemanentError):
    code = "forbidden"
    status = 403


class InvalidTransition(RemanentError):
    code = "invalid_transition"
    status = 409


class EvidenceRequired(RemanentError):
    code = "evidence_required"
    status = 422


class GuardDenied(RemanentError):
    code = "guard_denied"
    status = 403


class QuotaExceeded(RemanentError):
    code = "quota_exceeded"
    status = 429


class RateLimited(RemanentError):
    """A server's caller has sent too many requests. Nothing was done, and a second later it may try again."""

    code = "rate_limited"
    status = 429


class DepthExceeded(RemanentError):
    code = "depth_exceeded"
    status = 422


class SourceTooSmall(RemanentError):
    code = "source_too_small"
    status = 422


class UnreadableInput(RemanentError):
    code = "unreadable_input"
    status = 422


class DamagedStore(RemanentError):
    code = "damaged_store"
    status = 503


class NewerStore(RemanentError):
    code = "newer_store"
    status = 503


class Unavailable(RemanentError):
    """The store cannot be reached or written right now: it is locked, full, read-only or missing."""

    code = "unavailable"
    status = 503


class Busy(Unavailable):
    """Another writer holds the lock."""


class Contended(Busy):
    """A write lost a race and was rolled back. Running it again is safe."""


class Outdated(Contended):
    """A read was about to quote a file that has changed. Running it again reads the file first."""


class ModelUnavailable(RemanentError):
    code = "model_unavailable"
    status = 503


ERRORS = {error.code: error for error in RemanentError.__subclasses__()}


def from_json(failure: Any) -> RemanentError:
    """Rebuild the error that a server sent. An unknown code, as from a newer server, is preserved."""
    code, message, hint = (str(failure["error"][name]) for name in ("code", "message", "hint"))
    kind: type[RemanentError] = ERRORS.get(code) or type("RemoteError", (RemanentError,), {"code": code})
    return kind(message, hint)


def describe(error: BaseException) -> str:
    """Return a description of an exception that is safe to log.

    Our own errors and `OSError` give their message. Any other gives only its type and where it was raised, because its
    message may quote a record.
    """
    if isinstance(error, RemanentError | OSError):
        return str(error)
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    place = f" in {trace.tb_frame.f_globals.get('__name__')}, line {trace.tb_lineno}" if trace else ""
    return f"{type(error).__name__}{place}."
