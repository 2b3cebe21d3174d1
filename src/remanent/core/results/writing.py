"""The results of the operations that change records."""

from remanent.model.cards import Paint, card
from remanent.model.records import Hit, Link, Record
from remanent.model.rendering import link_line, paragraphs, short_card
from remanent.model.results import (
    Result,
)
from remanent.model.text import counted, one_line


class WriteResult(Result):
    record: Record
    changed: bool
    """False if the store already had this, so nothing was written."""
    redacted: int = 0
    """How many secrets were masked."""

    def render(self, paint: Paint) -> str:
        parts = [short_card(self.record, paint)]
        if not self.changed:
            forgotten = " It was forgotten; `restore` brings it back." if self.record.standing == "retracted" else ""
            parts.append(f"Nothing changed: the store already had this.{forgotten}")
        if self.redacted:
            parts.append(f"Masked {counted(self.redacted, 'secret')}.")
        return paragraphs(parts)


class RememberResult(WriteResult):
    similar: list[Hit] = []
    """Live records that this one may duplicate or replace."""

    def render(self, paint: Paint) -> str:
        parts = [super().render(paint)]
        if self.similar:
            parts.append(paint("Similar records. If the new one outdates any, link it with `supersedes`:", "strong"))
            parts += [card(hit, paint) for hit in self.similar]
        return paragraphs(parts)


class TransitionResult(WriteResult):
    rejected: list[str] = []
    """The ids of the rival decisions that were rejected because this one was accepted."""
    dry_run: bool = False

    def render(self, paint: Paint) -> str:
        parts = [super().render(paint)]
        parts += [f"This rejects {', '.join(self.rejected)}."] * bool(self.rejected)
        parts += ["That was a dry run: nothing changed."] * self.dry_run
        return paragraphs(parts)


class CaptureResult(Result):
    ids: list[str | None]
    """One id per message, in order, or several for one that has several authors, such as a tool and the user.

    Null for an empty message, or one that was erased and so is not stored again.
    """
    added: int
    duplicates: int
    empty: int
    redacted: int

    def render(self, paint: Paint) -> str:
        empty = f", {self.empty:,} empty" if self.empty else ""
        masked = f" Masked {counted(self.redacted, 'secret')}." if self.redacted else ""
        return f"Added {counted(self.added, 'turn')}; {self.duplicates:,} known already{empty}.{masked}"


class FocusResult(Result):
    focus: Record | None
    changed: bool

    def render(self, paint: Paint) -> str:
        if self.focus is None:
            return "The focus was cleared." if self.changed else "There is no focus."
        until = f"\nUntil {self.focus.expires_at:%Y-%m-%d %H:%M} UTC." if self.focus.expires_at else ""
        return card(self.focus, paint) + paint(until, "quiet")


class LinkResult(Result):
    link: Link
    changed: bool

    def render(self, paint: Paint) -> str:
        return link_line(self.link) + ("" if self.changed else "\nNothing changed.")


class ChangeResult(Result):
    affected: list[str]
    dry_run: bool
    preview: list[Record]
    """The first few affected records. Empty if they have been erased."""
    same_words: list[Record] = []
    """After `forget` by id: the live records through which an agent would still see the same words."""

    def render(self, paint: Paint) -> str:
        parts = [self._summary("changed", paint)]
        if self.same_words:
            parts.append(paint("These hold the same words. `forget` them too, unless they should stay:", "warning"))
        return paragraphs([*parts, *(short_card(record, paint) for record in self.same_words[:20])])

    def _summary(self, done: str, paint: Paint) -> str:
        parts = [short_card(record, paint) for record in self.preview]
        if self.preview and len(self.affected) > len(self.preview):
            parts.append(f"… and {len(self.affected) - len(self.preview):,} more.")
        parts.append(f"{counted(len(self.affected), 'record')} {'would be ' if self.dry_run else ''}{done}.")
        return paragraphs(parts)


class EraseResult(ChangeResult):
    unreachable: list[str]
    """Places that may still hold a copy."""
    rewritten: list[str] = []
    """The ids of the facts that were rewritten from other turns which also state them."""
    remaining: list[str] = []
    """The ids of surviving records that share words with the erased ones, such as an erased fact's source turn."""

    tokens: list[str] = []
    """The ids of the tokens that were removed."""
    principals: list[str] = []
    """The principals whose names were removed."""

    def render(self, paint: Paint) -> str:
        parts = [self._summary("erased", paint)]
        if self.tokens or self.principals:
            names = f", and the name of {one_line(', '.join(self.principals))}" * bool(self.principals)
            parts.append(
                f"{'Would remove' if self.dry_run else 'Removed'} {counted(len(self.tokens), 'token')}{names}."
            )
        if self.rewritten:
            parts.append(f"Written anew from other turns: {', '.join(self.rewritten)}.")
        if self.remaining:
            parts.append(paint(f"These stay, and have some of the same words: {', '.join(self.remaining)}.", "warning"))
        if self.affected or self.principals:
            parts.append("\n  ".join(["Erasing cannot reach:", *self.unreachable]))
        return paragraphs(parts)
