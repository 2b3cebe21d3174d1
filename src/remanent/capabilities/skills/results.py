"""The results of the operations on skills."""

from remanent.model.cards import Paint, card
from remanent.model.records import Record
from remanent.model.rendering import inline, paragraphs
from remanent.model.results import Result
from remanent.model.text import counted, one_line


class SkillResult(Result):
    record: Record
    name: str
    version: int
    digest: str
    signer: str | None
    """The id of the key that signed the files. Null if the files have changed since, or the signature is invalid."""
    files: list[str]
    content: str | None = None
    """From `skill_get`: the content of SKILL.md or of the requested file, in base 64 if `binary` is true."""
    binary: bool = False
    path: str | None = None
    changed: bool = False
    redacted: int = 0

    @property
    def failed(self) -> bool:
        return self.signer is None

    def render(self, paint: Paint) -> str:
        signed = f"signed by {self.signer}" if self.signer else paint("NOT AS SIGNED", "warning")
        lines = [
            card(self.record, paint, self.content or self.record.text.partition("\n\n")[0]),
            f"version {self.version}, digest {self.digest}, {signed}",
            paint(f"files: {inline(self.files)}", "quiet"),
        ]
        lines += [f"Written to {one_line(self.path)}."] if self.path else []
        return "\n".join(lines + [f"Masked {counted(self.redacted, 'secret')}."] * bool(self.redacted))


class SkillList(Result):
    skills: list[SkillResult]

    def render(self, paint: Paint) -> str:
        return paragraphs(skill.render(paint) for skill in self.skills) or "There are no skills."
