"""What the documents promise about standing, staleness and access, in plain lists. It imports nothing of Remanent's.

Each `*_refusals` method gives every error code that applies, since the documents do not say which comes first.
"""

from dataclasses import dataclass, field, replace

LEVELS = ["read", "write", "admin"]
ENDS = {"supersedes": "superseded", "invalidates": "invalidated"}
MOVES = {("proposed", "accepted"), ("proposed", "rejected"), ("rejected", "proposed"), ("accepted", "deprecated")}


@dataclass
class Principal:
    name: str
    person: bool
    grants: dict

    def may(self, level, space):
        return any(
            f"{space}/".startswith(f"{granted}/") and LEVELS.index(held) >= LEVELS.index(level)
            for granted, held in self.grants.items()
        )

    def sees(self, record):
        return (
            not record.erased and self.may("read", record.space) and (not record.private or record.author == self.name)
        )

    def refusals(self, level, record):
        if not self.sees(record):
            return {"not_found"}
        return set() if self.may(level, record.space) else {"forbidden"}

    @property
    def origin(self):
        return "user" if self.person else "agent"


@dataclass(eq=False)
class Record:
    text: str
    space: str
    author: str
    origin: str
    kind: str
    private: bool = False
    key: str | None = None
    expired: bool = False
    state: str | None = None
    retracted: bool = False
    erased: bool = False
    line: object = field(default_factory=object)
    id: str | None = None


@dataclass(eq=False)
class Link:
    source: Record
    relation: str
    target: Record
    author: str
    was: tuple
    """The target's standing and state when the link was made."""
    accepted: set
    """What had died beneath the target when the source was revised or reaffirmed."""
    current: bool = True
    known: set = field(default_factory=set)
    """The newest versions, at that time, of the sources whose supersession it accepted."""


class Model:
    def __init__(self):
        self.records = []
        self.links = []

    def out_of(self, record, *relations):
        return [k for k in self.links if k.current and k.source is record and k.relation in relations]

    def into(self, record, relation):
        return [k for k in self.links if k.current and k.target is record and k.relation == relation]

    def fate(self, record):
        """Its standing, leaving expiry aside."""
        if record.erased or record.retracted:
            return "erased" if record.erased else "retracted"
        return next((ended for relation, ended in ENDS.items() if self.into(record, relation)), "live")

    def standing(self, record):
        return "expired" if record.expired and self.fate(record) == "live" else self.fate(record)

    def death(self, record):
        if self.fate(record) != "live":
            return self.fate(record)
        return record.state if record.state in ("rejected", "deprecated") else None

    def end_outdated_acceptances(self):
        """An acceptance of a death lasts only until the source comes back from it."""

        def holds(record, death):
            endings = [ended for relation, ended in ENDS.items() if self.into(record, relation)]
            return record.erased or death in ("live", record.state, record.retracted and "retracted", *endings)

        for link in self.links:
            link.accepted = {(record, death) for record, death in link.accepted if holds(record, death)}
            standing, state = link.was
            link.was = (
                standing if holds(link.target, standing) else "live",
                state if holds(link.target, state) else None,
            )

    def stale(self, record):
        """Pairs of a source, at any depth, and what has become of it."""
        replaced = [link.target for link in self.out_of(record, *ENDS)]
        causes = set()
        for link in self.out_of(record, "derives_from"):
            source = link.target
            if source in replaced:
                continue
            if self.fate(source) not in ("live", link.was[0]):
                causes.add((source, self.fate(source)))
            elif not source.erased and source.state in ("rejected", "deprecated") and source.state != link.was[1]:
                causes.add((source, source.state))
            causes |= self.stale(source) - link.accepted
        for link in self.out_of(record, "derives_from"):
            causes |= {
                (head, self.death(head)) for head in link.known if not head.erased and self.death(head)
            } - link.accepted
        return {(source, why) for source, why in causes if source not in replaced}

    def evidence(self, who, record):
        """The edges of the tree that `why` shows. An erased source leaves its id there."""
        sources = [k.target for k in self.out_of(record, "derives_from") if k.target.erased or who.sees(k.target)]
        return {(record.id, source.id) for source in sources}.union(*(self.evidence(who, s) for s in sources))

    def head(self, who, record):
        later = self._successors(record)
        ends = [r for r in self.records if r in later and who.sees(r) and not self.into(r, "supersedes")]
        return ends[-1] if ends else record

    def holder(self, who, new):
        """The record that a new one replaces by having its key. Private keys are each author's own."""
        namesakes = [
            r
            for r in self.records
            if new.key and (r.key, r.space, r.private) == (new.key, new.space, new.private) and who.sees(r)
        ]
        if namesakes and self.fate(namesakes[-1]) == "superseded":
            return self.head(who, namesakes[-1])
        return namesakes[-1] if namesakes else None

    def remember_refusals(self, who, new, links):
        refusals = set() if who.may("write", new.space) else {"forbidden"}
        return refusals.union(*(self.link_refusals(who, new, *link) for link in self._with_key(who, new, links)))

    def remember(self, who, new, links):
        links = self._with_key(who, new, links)
        if holder := self.holder(who, new):
            new.line = holder.line
        self.records.append(new)
        for relation, target in links:
            self.link(who, new, relation, target)

    def revise_refusals(self, who, old):
        return who.refusals("write", old) or ({"conflict"} if self.fate(old) in ("retracted", "superseded") else set())

    def revise(self, who, old, text):
        new = replace(old, text=text, author=who.name, origin=who.origin, expired=False, state=old.state and "proposed")
        sources = self._current_sources(who, old)
        self.records.append(new)
        self.link(who, new, "supersedes", old)
        self._settle(who, new, sources)
        return new

    def transition_refusals(self, who, record, to):
        if (refusals := who.refusals("write", record)) or record.state == to:
            return refusals
        broken = {"invalid_transition": (record.state, to) not in MOVES, "conflict": self.fate(record) != "live"}
        return {code for code, applies in broken.items() if applies}

    def reaffirm(self, who, record):
        if self.stale(record):
            sources = self._current_sources(who, record)
            for link in self.out_of(record, "derives_from"):
                link.current = False
            self._settle(who, record, sources)

    def _current_sources(self, who, record):
        """Each source's newest version, unless the record replaces it, or was given it as a dead one on purpose."""
        replaced, sources = [link.target for link in self.out_of(record, *ENDS)], []
        for link in self.out_of(record, "derives_from"):
            old, head = link.target, self.head(who, link.target)
            stays = (
                old in replaced
                or not who.sees(old)
                or (link.was[0] == "superseded" and not (link.accepted or link.known))
            )
            circular = head.line is record.line or self._reaches(head, "derives_from", record)
            sources.append(old if stays or circular else head)
        return list(dict.fromkeys(sources))

    def _settle(self, who, record, sources):
        for source, accepted in [(source, self.stale(source)) for source in sources]:
            later = {r for dead in (source, *(r for r, _ in accepted)) for r in self._successors(dead) if not r.erased}
            known = {r for r in later if not self.into(r, "supersedes") and r.line is not record.line}
            self._connect(
                who, record, "derives_from", source, accepted | {(r, self.death(r)) for r in known if self.death(r)}
            )
            self.links[-1].known = known

    def link_refusals(self, who, source, relation, target):
        refusals = who.refusals("write", source) | who.refusals("write" if relation in ENDS else "read", target)
        crosses = source.space.split("/")[0] != target.space.split("/")[0]
        if source is target or (relation in ENDS and (crosses or (source.private and not target.private))):
            refusals.add("invalid_argument")
        if relation in ("supersedes", "derives_from") and self._reaches(target, relation, source):
            refusals.add("conflict")
        forks = relation == "supersedes" and self.head(who, target) is not target
        if forks and not self.linked(source, relation, target):
            refusals.add("conflict")
        return refusals

    def linked(self, source, relation, target):
        return [link for link in self.out_of(source, relation) if link.target is target]

    def link(self, who, source, relation, target):
        if not self.linked(source, relation, target):
            self._connect(who, source, relation, target, set())

    def unlink_refusals(self, who, source, relation, target):
        refusals = who.refusals("write", source)
        if not target.erased:
            refusals |= who.refusals("write" if relation in ENDS else "read", target)
        if any(k.author != who.name for k in self.linked(source, relation, target)) and not who.may(
            "admin", source.space
        ):
            refusals.add("forbidden")
        return refusals

    def unlink(self, source, relation, target):
        undone = self.linked(source, relation, target)
        for link in undone:
            link.current = False
        if not (undone and relation == "supersedes" and not target.erased):
            return
        lines = [k.source.line for k in self.links if k.relation == "derives_from" and k.target is target]
        for moved in [link.source for link in self.into(source, "derives_from")]:
            circular = target.line is moved.line or self._reaches(target, "derives_from", moved)
            if moved.line in lines and not circular and not self.linked(moved, "derives_from", target):
                self._connect(Principal(moved.author, False, {}), moved, "derives_from", target, set())

    def erase_refusals(self, who, record):
        """An admin erases even what is private to another. One who is an admin nowhere is refused at once."""
        if who.may("admin", record.space) and not record.erased:
            return set()
        return who.refusals("admin", record) if "admin" in who.grants.values() else {"forbidden"}

    def erase(self, who, record):
        """Every version goes. A link stays only to say why a survivor is stale, or has ended."""
        gone = [r for r in self.records if r.line is record.line and not r.erased and who.may("admin", r.space)]
        for version in gone:
            version.erased = True
        self.links = [
            k
            for k in self.links
            if not (k.source.erased or k.target.erased)
            or (k.relation == "derives_from" and not k.source.erased)
            or (k.relation in ENDS and not k.target.erased)
        ]
        return gone

    def _connect(self, who, source, relation, target, accepted):
        self.links.append(Link(source, relation, target, who.name, (self.fate(target), target.state), accepted))

    def _with_key(self, who, new, links):
        holder = self.holder(who, new)
        return links + ([("supersedes", holder)] if holder and not self.into(holder, "supersedes") else [])

    def _successors(self, record):
        return {r for link in self.into(record, "supersedes") for r in (link.source, *self._successors(link.source))}

    def _reaches(self, start, relation, goal):
        return any(k.target is goal or self._reaches(k.target, relation, goal) for k in self.out_of(start, relation))
