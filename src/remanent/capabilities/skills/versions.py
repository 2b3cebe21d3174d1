"""Storing and finding skill versions: records that hold the files, their digest, and a signature of the digest."""

from collections.abc import Sequence
from typing import Any

from remanent.capabilities.skills.results import SkillResult
from remanent.capabilities.skills.skill_format import Bundle
from remanent.core.provenance import derivation, linking, reaffirmation
from remanent.core.reader import Reader
from remanent.core.writing.writer import Writer
from remanent.errors import Conflict, NotFound, TooLarge
from remanent.model.signing import is_signed, key_id
from remanent.model.text import MAX_TEXT, quoted
from remanent.store.keys import SigningKey
from remanent.store.rows import RecordRow, pack


def store(
    w: Writer, key: SigningKey, bundle: Bundle, space: str, sources: Sequence[RecordRow] = (), digest: str | None = None
) -> SkillResult:
    """Sign and store a new version of a skill, unless the live version has the same files.

    `digest` is checked against the files as given. The stored digest is computed after secrets have been masked.
    """
    if digest and digest.lower() != bundle.digest:
        raise Conflict(f"The files have the digest {bundle.digest}, not the one given.", "Find out what changed them.")
    bundle = Bundle.unpack(w.redactor.value(bundle.pack()))
    name, description, body = bundle.describe()
    masked, origin = w.redactor.count, "derived" if sources else w.caller.origin()
    row = w.draft(w.new("skill", space, f"{description}\n\n{body}".strip(), origin=origin, title=name, key=_key(name)))
    derivation.apply_sources(w, row, sources)
    before = next((v for v in _versions(w, name, [space]) if (v.space, v.private) == (space, row.private)), None)
    kept = []
    if before and not sources:
        kept = reaffirmation.current_sources(w, before, w.links_from([before.id], ["derives_from"]))
    derivation.apply_sources(w, row, w.rows(kept))  # an edited skill keeps the sources that it was promoted from
    if before and before.standing == "live" and before.fields.get("digest") == bundle.digest:
        return show(w, before)
    row.line = before.line if before else row.line
    row.data = pack(
        {
            "version": (_version_number(before) if before else 0) + 1,
            "digest": bundle.digest,
            "signed_by": key.public.hex(),
            "signature": key.sign(_signed_message(bundle.digest)).hex(),
            "files": bundle.pack(),
        }
    )
    if len((row.data or "").encode()) > MAX_TEXT:
        raise TooLarge(
            "A skill holds at most 1 MiB, in which a binary file counts twice.", "Leave out the large files."
        )
    w.add([row])
    linking.rest_on(w, row, [*kept, *(source.id for source in sources)], waiving=bool(kept))
    if before and before.ended_at is None:
        linking.connect(w, row, "supersedes", before, new=True)
    return show(w, row, changed=True, redacted=masked)


def find(r: Reader, name: str, near: Sequence[str] | None, version: int | None) -> RecordRow:
    """Find a skill by id or name. A name gives the live version, unless `version` is set."""
    for row in r.rows([name]):
        if row.kind == "skill" and r.sees(row):
            return row
    found = [
        v for v in _versions(r, name, near) if (_version_number(v) == version if version else v.standing == "live")
    ]
    found = [v for v in found if v.space == (near or r.caller.defaults)[0]] or found
    found = [v for v in found if v.private] or found  # the caller's private skill wins over anyone else's namesake
    if len(found) > 1:
        choices = ", ".join(f"{row.id} in {row.space}" for row in found[:5])
        raise Conflict(f"{quoted(name)} names several skills: {choices}.", "Use the id of the one you mean.")
    if not found:
        which = f"version {version} of a " if version else ""
        raise NotFound(f"There is no {which}skill named {quoted(name)}.", "`skills` with `history` lists them all.")
    return found[0]


def bundle_of(row: RecordRow) -> Bundle:
    return Bundle.unpack(row.fields.get("files"))


def show(r: Reader, row: RecordRow, **more: Any) -> SkillResult:
    """Build the result for a skill's record, checking the signature against the stored files."""
    bundle, fields = bundle_of(row), row.fields
    try:
        public, signature = (bytes.fromhex(fields[name]) for name in ("signed_by", "signature"))
    except (KeyError, ValueError, TypeError):
        public = signature = b""
    return SkillResult(
        record=r.record(row),
        name=row.title or "",
        version=_version_number(row),
        digest=bundle.digest,
        signer=key_id(public) if is_signed(public, signature, _signed_message(bundle.digest)) else None,
        files=sorted(bundle.files),
        **more,
    )


def _versions(r: Reader, name: str, near: Sequence[str] | None) -> list[RecordRow]:
    """Return every version of the skills with this name, newest first."""
    where = r.where({"space": near, "kinds": ["skill"]})
    return RecordRow.select(r.tx, f"r.key = ? AND {where.probe} ORDER BY r.n DESC", [_key(name), *where.params])


def _version_number(row: RecordRow) -> int:
    return version if isinstance(version := row.fields.get("version"), int) else 0


def _key(name: str) -> str:
    return f"skill {name}"


def _signed_message(digest: str) -> bytes:
    return b"remanent skill 1\0" + digest.encode()
