"""Skills: procedures that one agent can hand to another, with a signed digest."""

import base64
from pathlib import Path
from typing import Annotated

from pydantic import Field

from remanent.capabilities.skills import skill_format as folders
from remanent.capabilities.skills import versions
from remanent.capabilities.skills.capability import SkillsCapability
from remanent.capabilities.skills.results import SkillList, SkillResult
from remanent.core.operation import Operations, operation
from remanent.core.provenance import derivation
from remanent.errors import Conflict, InvalidArgument, NotFound
from remanent.model import times
from remanent.model.arguments import File, Line, Name, Space, Spaces, Text
from remanent.model.kinds import TURN
from remanent.model.text import quoted
from remanent.store import conditions, graph
from remanent.store.rows import RecordRow

Version = Annotated[int, Field(ge=1)]

_MOST_REFERENCES = 50
_MAX_REFERENCE_CHARS = 10_000


class Skills(Operations, family="skills", capability=SkillsCapability):
    @operation("write", example={"id": "REFLECTION_ID", "name": "safe-deploys", "description": "Use before deploying."})
    def skill_promote(
        self, id: Name, *, name: Name, description: Line, body: Text | None = None, space: Space | None = None
    ) -> SkillResult:
        """Turn a reflection into a reusable skill, with its source records copied under references/.

        Args:
            id: The reflection's id or ref.
            name: The skill's name: lower-case letters, digits and hyphens.
            description: What the skill does, and when to use it.
            body: The instructions; by default the reflection's text.
            space: The reflection's space (the default) or an ancestor of it.
        """
        with self._call.write() as w:
            row = w.find(id, [space] if space else None)
            if row.kind != "reflection":
                raise InvalidArgument(f"{row.id} is a {row.kind}, not a reflection.", "`reflect` on it first.")
            if row.standing_at(w.now) != "live" or w.record(row).stale:
                raise Conflict(
                    f"{row.id} is stale, or no longer live.", "`why` shows the cause. Revise or reaffirm it."
                )
            source_ids = [k.target for k in graph.source_links(w.tx, [row.id]) if k.relation == "derives_from"]
            target = w.caller.target(space or derivation.common_space([row]))
            quotable = [
                source
                for source in reversed(w.rows(source_ids))
                if source.standing == "live"
                and w.sees(source)
                and (row.private or derivation.is_as_restricted(target, source))
            ]
            if len(quotable) > _MOST_REFERENCES:
                self._call.degraded.append(f"Only the newest {_MOST_REFERENCES} sources were put under references/.")
            quotable = quotable[:_MOST_REFERENCES][::-1]
            references = {f"references/source-{n}.md": _reference(source) for n, source in enumerate(quotable, 1)}
            listed = "".join(f"\n- [{path}]({path})" for path in references)
            bundle = folders.compose(name, description, f"{body or row.text}\n\n## Sources\n{listed}", references)
            w.policy_checks.append(("promote", row))
            return versions.store(w, self._call.key, bundle, target, [row, *quotable])

    @operation("write", example={"path": "skills/safe-deploys"}, on_disk=True)
    def skill_register(self, path: File, *, digest: Name | None = None, space: Space | None = None) -> SkillResult:
        """Add a skill from a folder that holds a SKILL.md. If the name exists, changed files make a new version.

        Args:
            path: The skill's folder.
            digest: Refuse unless the files have this digest, as `skill_export` gave it.
            space: The space to store it in.
        """
        target = self._call.caller.target(space)
        bundle = folders.read(Path(path))
        with self._call.write() as w:
            return versions.store(w, self._call.key, bundle, target, digest=digest)

    @operation("read", example={})
    def skills(self, *, space: Spaces | None = None, history: bool = False) -> SkillList:
        """List the skills that are available, each with its description.

        Args:
            space: Spaces, with their descendants.
            history: Include earlier and forgotten versions.
        """
        with self._call.read() as r:
            where = r.where({"space": space, "kinds": ["skill"]}).also(f"r.kind <> '{TURN}'")
            where = where if history else conditions.live(where, r.now)
            found = [versions.show(r, row) for row in r.select(where, "r.n")]
        for skill in found:
            skill.record.text = skill.record.text.partition("\n\n")[0]
        return SkillList(skills=sorted(found, key=lambda skill: skill.name))

    @operation("read", example={"name": "safe-deploys"})
    def skill_get(
        self, name: Name, *, file: Name = folders.MAIN, version: Version | None = None, space: Spaces | None = None
    ) -> SkillResult:
        """Read a skill's instructions, or another of its files, and check its digest and signature.

        Args:
            name: The skill's name, or a version's id.
            file: A path within the skill.
            version: An earlier version's number.
            space: Where to look.
        """
        with self._call.read() as r:
            row = versions.find(r, name, space, version)
            if (content := versions.bundle_of(row).files.get(file)) is None:
                raise NotFound(f"The skill has no file {quoted(file)}.", "Leave out `file` to see which it has.")
            text = folders.as_text(content)
            return versions.show(
                r, row, content=base64.b64encode(content).decode() if text is None else text, binary=text is None
            )

    @operation("write", example={"name": "safe-deploys", "path": "skills"}, on_disk=True)
    def skill_export(
        self,
        name: Name,
        path: File,
        *,
        version: Version | None = None,
        overwrite: bool = False,
        space: Spaces | None = None,
    ) -> SkillResult:
        """Write a skill out as a folder on disk, for another agent to use or another store to register.

        Args:
            name: The skill's name, or a version's id.
            path: The parent folder for the skill's folder.
            version: An earlier version's number.
            overwrite: Replace the skill's folder if it exists.
            space: Where to look.
        """
        with self._call.read() as r:
            row = versions.find(r, name, space, version)
            skill = versions.show(r, row)
        if skill.signer is None:
            raise Conflict("The skill's files are not those that were signed.", "Register it again from a sound copy.")
        if skill.record.stale:
            self._call.degraded.append("The skill is stale, and its files do not say so. `why` shows the cause.")
        skill.path = str(folders.write(versions.bundle_of(row), Path(path), overwrite=overwrite))
        return skill


def _reference(row: RecordRow) -> str:
    text = row.text[:_MAX_REFERENCE_CHARS] + "…" * (len(row.text) > _MAX_REFERENCE_CHARS)
    return f"# {row.kind} {row.id}\n\n{times.moment(row.at).date()}, origin {row.origin}, by {row.author}\n\n{text}\n"
