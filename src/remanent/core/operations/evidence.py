"""The operations on evidence: `why`, `reaffirm`, `link` and `unlink`."""

from collections import deque

from remanent.core.operation import Operations, operation
from remanent.core.provenance import derivation, linking, reaffirmation
from remanent.core.reader import show_link
from remanent.core.results.reading import Evidence, WhyResult
from remanent.core.results.writing import LinkResult, WriteResult
from remanent.errors import Forbidden, InvalidArgument, NotFound
from remanent.model import times
from remanent.model.arguments import Line, Name, RelationName, Time
from remanent.model.callers import FOLDER
from remanent.model.kinds import KINDS
from remanent.model.records import Record
from remanent.model.relations import JUSTIFYING, RELATIONS
from remanent.store.rows import LinkRow

_MAX_NODES = 500
_MAX_LEVELS = 40
_EXAMPLE = {"source": "ID", "relation": "related_to", "target": "OTHER_ID"}


class Provenance(Operations, family="evidence"):
    @operation("read", example={"id": "ID"}, phrasings=("what is the source of this?", "how do we know that?"))
    def why(self, id: Name) -> WhyResult:
        """Show why a record is believed: the tree of its sources and evidence, down to the words that were said.

        Args:
            id: The record's id or ref.
        """
        with self._call.read() as r:
            row = r.find(id)
            explained = WhyResult(record=r.record(row), sources=[], history=r.history(row), truncated=False)
            seen = {row.id}
            room = _MAX_NODES
            waiting = deque([(row.id, explained.sources, 1)])
            while waiting:
                parent, children, level = waiting.popleft()
                links = r.links_from([parent], ["derives_from", "cites", "blob", *JUSTIFYING])
                rows = {source.id: source for source in r.rows([link.target for link in links])}
                links = [link for link in links if link.target not in rows or r.sees(rows[link.target])]
                if links and (len(links) > room or level > _MAX_LEVELS):
                    explained.truncated = True
                    links = links[: room if level <= _MAX_LEVELS else 0]
                room -= len(links)
                shown = {s.id: s for s in r.records([rows[k.target] for k in links if k.target in rows], Record)}
                for link in links:
                    node = Evidence(
                        id=link.target, relation=link.relation, record=shown.get(link.target), was=link.target_standing
                    )
                    node.repeated = node.id in seen
                    children.append(node)
                    if not node.repeated:
                        seen.add(node.id)
                        waiting.append((node.id, node.sources, level + 1))
        return explained

    @operation("write", example={"id": "ID", "reason": "checked against the new source"})
    def reaffirm(self, id: Name, *, reason: Line | None = None) -> WriteResult:
        """Confirm that a stale record is still true. This clears its warning until one of its sources changes again.

        Args:
            id: The record's id or ref.
            reason: Why it is still true.
        """
        with self._call.write() as w:
            row = w.find_to_change(id)
            if stale := bool(w.record(row).stale):
                reaffirmation.reaffirm(w, row)
                w.add_act("reaffirm", reason, [row])
            return WriteResult(record=w.record(row), changed=stale, redacted=w.redactor.count)

    @operation("write", example=_EXAMPLE)
    def link(self, source: Name, relation: RelationName, target: Name, *, at: Time | None = None) -> LinkResult:
        """Connect two records with a typed relation. `supersedes` and `invalidates` end the target.

        Args:
            source: The id or ref that the link starts from.
            relation: How the source relates to the target.
            target: The id or ref that it points to.
            at: When the link became true; default now.
        """
        with self._call.write() as w:
            row = w.find_to_change(source)
            other = w.find(target, [row.space])
            _check_directly_linkable(relation)
            w.check_link(row, relation, other)
            derivation.check_sources(w, row, [other] if relation == "derives_from" else [])
            link, made = linking.connect(w, row, relation, other, since=_past_micros(at, w.now))
            return LinkResult(link=show_link(link), changed=made)

    @operation("write", example=_EXAMPLE)
    def unlink(self, source: Name, relation: RelationName, target: Name, *, at: Time | None = None) -> LinkResult:
        """Disconnect two records. The link stays as history, and a record that it had ended is live again.

        Only its author or an admin may do this.

        Args:
            source: The id or ref that the link starts from.
            relation: The link's relation.
            target: The id or ref that it points to.
            at: When the link stopped being true; default now.
        """
        with self._call.write() as w:
            row = w.find_to_change(source)
            _check_directly_linkable(relation)
            if KINDS[row.kind].snapshot and relation in ("supersedes", "derives_from"):
                raise InvalidArgument(
                    f"A {row.kind} keeps the links that it was written with.", f"`{KINDS[row.kind].made_by}` again."
                )
            links = LinkRow.select(w.tx, "r.source = ? AND r.relation = ? ORDER BY r.valid_from", [row.id, relation])
            # An erased target cannot be looked up, so it is matched by the id in the link.
            if w.rows([target]) or all(link.target != target for link in links):
                other = w.find(target, [row.space])
                w.caller.require("write" if RELATIONS[relation].ends else "read", other.space)
                target = other.id
            links = [link for link in links if link.target == target]
            if not links:
                raise NotFound(f"There is no link {row.id} {relation} {target}.", "`get` lists a record's links.")
            current = [link for link in links if link.valid_until is None]
            for link in current:
                # Whoever may write in a bound folder could edit the file instead.
                if link.author not in (w.caller.name, FOLDER) and not w.caller.may("admin", row.space):
                    raise Forbidden(
                        f"Only {link.author!r}, who made this link, or an admin may end it.", "Ask one of them."
                    )
                if (end := _past_micros(at, w.now)) is not None and end < link.valid_from:
                    raise InvalidArgument("`at` is before the link began.", "Give a later time.")
                linking.disconnect(w, link, end)
            return LinkResult(link=show_link((current or links)[-1]), changed=bool(current))


def _past_micros(at: Time | None, now: int) -> int | None:
    if at is not None and times.micros(at) > now:
        raise InvalidArgument("`at` is in the future.", "Do it when it takes effect.")
    return times.micros(at)


def _check_directly_linkable(relation: str) -> None:
    if (maker := RELATIONS[relation].made_by) != "link":
        raise InvalidArgument(f"`{relation}` follows from a change of state.", f"Use `{maker}`.")
