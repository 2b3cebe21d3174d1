"""What operations return. Each is the JSON object that every surface gives."""

from datetime import datetime
from typing import Any, Literal

from remanent.model.records import Act, Hit, Link, Record, Shape

Mode = Literal["hybrid", "keyword"]
Ran = Literal["hybrid", "keyword", "hybrid+rerank", "keyword+rerank"]


class Result(Shape):
    degraded: list[str] = []
    """Whatever was done in a lesser way, and why."""
    pending: str | None = None
    """Set if the operation was held instead of run: the id to approve. The result then has none of its own fields."""

    @property
    def failed(self) -> bool:
        """The operation ran, and its answer is bad news: exit status 1, and MCP's error flag."""
        return False


class Written(Result):
    record: Record
    changed: bool
    """False when the store already held this."""
    redacted: int = 0
    """How many secrets were masked."""


class Remembered(Written):
    similar: list[Hit] = []
    """Live records that this one may repeat or outdate."""


class Moved(Written):
    rejected: list[str] = []
    """The rival decisions that accepting this one rejected."""
    dry_run: bool = False


class Captured(Result):
    ids: list[str | None]
    """One for each message, in order; null for one that has no words, or that was erased and is not stored again."""
    added: int
    duplicates: int
    empty: int
    redacted: int


class Recalled(Result):
    hits: list[Hit]
    recall_id: str
    mode: Ran
    tokens: int
    truncated: bool


class Step(Shape):
    status: Literal["received", "distilled", "gated_out", "done", "set_aside"]
    reason: str | None


class Fetched(Result):
    record: Record
    links: list[Link]
    around: list[Record]
    before: int
    """How many of `around` came before it."""
    history: list[Act]
    stages: dict[str, Step]
    """How it has fared in consolidation; for a turn, see `facts`."""
    next_offset: int | None
    truncated: bool


class Listed(Result):
    records: list[Record]
    next_cursor: str | None
    total: int | None
    """On all pages. Null above 10,000, and when filtering by staleness."""
    retracted: int | None
    """How many of the total have been forgotten."""


class Blocker(Shape):
    issue: Record
    decisions: list[Record]
    """The proposed decisions that derive from it."""


class Blocked(Result):
    blockers: list[Blocker]
    total: int
    next_cursor: str | None


class Bound(Result):
    path: str
    space: str
    records: int
    written: int = 0
    """Files made for effort records that the space held already."""


class Affected(Result):
    affected: list[str]
    dry_run: bool
    preview: list[Record]
    """The first few of them. Empty once they have been erased."""


class Erased(Affected):
    unreachable: list[str]
    """Places that may still hold a copy."""
    rewritten: list[str] = []
    """Facts that other turns also state, written anew from those."""
    remaining: list[str] = []
    """Records that stay and have some of the same words, such as the turn that an erased fact came from."""


class Evidence(Shape):
    id: str
    relation: str
    record: Record | None
    """Null when it was erased."""
    was: str | None
    """Its standing when it was relied on."""
    sources: list["Evidence"] = []
    repeated: bool = False
    """Its sources are given where it first appears."""


class Explained(Result):
    record: Record
    sources: list[Evidence]
    history: list[Act]
    truncated: bool


class Linked(Result):
    link: Link
    changed: bool


class Compaction(Shape):
    head: str | None
    heads: list[str]
    """Several, after a merge of branches that each compacted."""
    stale: bool
    changes: int
    recompact: bool


class Briefing(Result):
    text: str
    tokens: int
    ids: list[str]
    truncated: bool
    compaction: Compaction | None = None
    counts: dict[str, int] = {}
    """For an effort: its records, by kind and by how they stand."""


class Focused(Result):
    focus: Record | None
    changed: bool


class Indexed(Result):
    indexed: int
    """Passages that this call gave a vector."""
    backlog: int
    model: str | None


class Problem(Shape):
    code: str
    message: str
    id: str | None = None


class Signer(Shape):
    id: str
    events: int
    local: bool
    """This installation holds the private key."""


class Verified(Result):
    ok: bool
    events: int
    problems: list[Problem]
    signers: list[Signer]

    @property
    def failed(self) -> bool:
        return not self.ok


class Stats(Result):
    records: int
    kinds: dict[str, int]
    standings: dict[str, int]
    origins: dict[str, int]
    links: int
    backlog: int
    """Passages that wait for a vector."""
    models: dict[str, int]
    """Vectors, by model and revision."""
    size: int | None
    """Bytes on disk. Like `events`, given only to a caller who may read the whole store."""
    events: int | None
    rules: int
    """For `check_action`, in force in these spaces."""
    approvals: int
    """Requests that wait, and that you can see."""
    decisions: dict[str, int]
    """What policy, guards and approvers have decided in the spaces that you administer."""


class SpaceSummary(Shape):
    space: str
    records: int
    live: int
    latest: datetime


class SpaceList(Result):
    spaces: list[SpaceSummary]
    default: str


class Copied(Result):
    path: str
    records: int
    events: int


class Recovered(Copied):
    previous: str | None
    """A file that holds the store as it was before."""


class Rewound(Result):
    chains: int


class Exported(Result):
    path: str
    records: int
    links: int
    skipped: dict[str, int]


class Imported(Result):
    format: str
    """Several are joined with commas."""
    spaces: list[str]
    added: int
    duplicates: int
    links: int
    skipped: dict[str, int]
    """Counts, by reason."""
    dry_run: bool


class Migrated(Result):
    database: str
    records: int
    events: int


class Token(Shape):
    id: str
    principal: str
    person: bool
    relay: bool
    grants: list[str]
    label: str | None
    status: Literal["active", "expired", "revoked"]
    created_at: datetime
    expires_at: datetime | None


class Issued(Result):
    secret: str
    token: Token


class TokenList(Result):
    tokens: list[Token]


class Principal(Shape):
    name: str
    person: bool
    tokens: int = 0
    """How many still work."""
    grants: list[str] = []


class PrincipalList(Result):
    principals: list[Principal]


class Fallible(Result):
    errors: list[str] = []

    @property
    def failed(self) -> bool:
        return bool(self.errors)


class Consolidated(Fallible):
    status: Literal["ok", "partial", "failed"]
    answerer: str
    stages: dict[str, dict[str, int]]
    waiting: list[str]
    """The stages in which records wait for an endpoint or an agent."""
    added: list[str] = []
    """For `consolidate_submit`: the records that the answer made."""


class Replayed(Fallible):
    processed: int = 0
    skipped: int = 0
    gated: int = 0
    waiting: int = 0
    refused_service: int = 0
    missing: int = 0
    claims: dict[str, int] = {}
    """How many the admission gate admitted and refused."""
    warnings: list[str] = []


class Task(Shape):
    id: str
    stage: str
    space: str
    instructions: str
    inputs: list[dict[str, Any]]
    context: list[dict[str, Any]]
    answer_schema: dict[str, Any]
    expires_at: datetime


class Handed(Result):
    task: Task | None


class Compared(Fallible):
    verdict: str
    """same, replacement, contradiction, compatible or undecided."""
    task: Task | None = None


class Atomised(Fallible):
    atoms: list[Record]
    changed: bool
    task: Task | None = None


class Portrayed(Fallible):
    record: Record | None
    task: Task | None = None


class EntityFound(Result):
    record: Record
    persona: Record | None


class Skill(Result):
    record: Record
    name: str
    version: int
    digest: str
    signer: str | None
    """The key that signed these very files. Null if they do not match the digest, or the signature fails."""
    files: list[str]
    content: str | None = None
    """From `skill_get`: SKILL.md or the file asked for; in base 64 if `binary`."""
    binary: bool = False
    path: str | None = None
    changed: bool = False
    redacted: int = 0

    @property
    def failed(self) -> bool:
        return self.signer is None


class SkillList(Result):
    skills: list[Skill]


class Candidate(Shape):
    id: str
    rank: int
    score: float
    retrievers: list[str]
    """Which brought it: keyword, vector, or neighbour for a turn beside one that matched."""
    shown: bool
    cited_by: list[str]
    feedback: Literal["helpful", "harmful"] | None


class Observed(Result):
    recall_id: str
    at: datetime
    scored: int
    candidates: list[Candidate]


class Band(Shape):
    least: float
    most: float
    claims: int
    stated: float
    held: float


class Reliability(Shape):
    author: str
    claims: int
    undecided: int
    """Left out: superseded, expired, or still being tested."""
    brier: float | None
    bands: list[Band]


class Calibrated(Result):
    authors: list[Reliability]
    applied: bool
    """Whether ranking uses a calibration in any of these spaces."""


class Hop(Shape):
    link: Link
    record: Record
    path: list[str]
    method: Literal["asserted", "extracted"]
    evidence: list[dict[str, Any]]


class Walked(Result):
    record: Record
    hops: list[Hop]
    paths: list[list[str]] = []
    """With `to`: the ids along each way there, shortest first."""
    total: int
    next_cursor: str | None
    truncated: bool


class Goal(Shape):
    record: Record
    level: int
    children: dict[str, int]
    """By state; those forgotten count as retracted."""
    progress: float


class GoalList(Result):
    goals: list[Goal]


class OperationInfo(Shape):
    name: str
    family: str
    access: str
    description: str
    arguments: dict[str, Any]
    """A JSON Schema."""
    example: dict[str, Any]


class Discovered(Result):
    operations: list[OperationInfo] = []
    families: dict[str, list[str]] = {}
    kinds: dict[str, str] = {}
    relations: dict[str, str] = {}
    features: dict[str, str] = {}
    """What is really switched on."""
