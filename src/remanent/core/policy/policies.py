"""Reading and saving a space's policy, which combines its own level with its ancestors'.

Every level applies, so a child space can only tighten the policy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, get_args

from pydantic import ValidationError

from remanent.core.reader import Reader
from remanent.core.results.policy import PolicyResult, PolicyValue
from remanent.core.writing.writer import Writer
from remanent.errors import Forbidden, InvalidArgument, RemanentError
from remanent.model import spaces
from remanent.model.policy import (
    APPROVAL_HOURS,
    MAX_DEPTH,
    Need,
    PersonalNumber,
    Policy,
    Who,
)
from remanent.model.signing import is_signed, key_id
from remanent.model.text import canonical
from remanent.store import migrations
from remanent.store.database import Transaction
from remanent.store.keys import SigningKey
from remanent.store.rows import PolicyRow

_DEFAULTS = {"mode": "enforce", "max_depth": MAX_DEPTH, "approval_hours": APPROVAL_HOURS}
_DEFAULTS |= dict.fromkeys(("write", "promote", "forget"), "any")
_SCALARS = [name for name in Policy.model_fields if name not in ("retention", "mask", "rules")]
MASKS = "masks"
"""The key that is set in `meta` once any policy masks personal numbers."""


@dataclass(frozen=True)
class Level:
    space: str
    policy: Policy

    @property
    def is_advisory(self) -> bool:
        return self.policy.mode == "advisory"


def levels(tx: Transaction, space: str) -> list[Level]:
    """Return the policy levels that apply to a space, from the root down.

    Raises `Forbidden` if a level cannot be read, has a bad signature, or has rules and was signed by a key that this
    store does not know. Such a level therefore blocks all the spaces beneath it.
    """
    return _read(tx, "r.space IN ?", [spaces.ROOT, *spaces.lineage(space)])


def within(tx: Transaction, scope: Sequence[str], unreadable: list[str]) -> list[Level]:
    """Return every level that applies anywhere in these subtrees. Add unreadable levels' spaces to `unreadable`."""
    found = []
    for space in tx.column("SELECT DISTINCT space FROM policies WHERE ended_at IS NULL ORDER BY space"):
        try:
            found += _read(tx, "r.space = ?", space) if spaces.overlap([space], scope) else []
        except Forbidden:
            unreadable.append(space)
    return found


def max_depth(tx: Transaction, space: str) -> int:
    """Return the cap on reflection depth in a space. An advisory level sets no cap, and does not lift the default."""
    caps = [v.policy.max_depth for v in levels(tx, space) if v.policy.max_depth is not None and not v.is_advisory]
    return min(caps, default=MAX_DEPTH)


def masks(tx: Transaction, space: str) -> set[PersonalNumber]:
    """Return the sorts of number to mask in a space. An advisory level masks too: a stored number cannot be unsaid."""
    return {sort for level in levels(tx, space) for sort in level.policy.mask}


def needs(path: list[Level], level: Level, space: str, why: str) -> list[Need]:
    """Return the approvals that a change needs when `level` holds it.

    Every enforced level that names an approver or a quorum must be satisfied. If none at or above `level` names one, a
    person's approval is needed too.
    """
    naming = [v for v in path if (v.policy.approver or v.policy.quorum) and not v.is_advisory]
    above = [v.policy for v in naming if spaces.contains(v.space, level.space)] or [Policy()]
    below = [v.policy for v in naming if not spaces.contains(v.space, level.space)]
    return [Need(space=space, why=why, approver=p.approver, quorum=p.quorum) for p in (*above, *below)]


def strictest(path: list[Level]) -> dict[str, PolicyValue]:
    found = {name: PolicyValue(value=_DEFAULTS.get(name), source=None) for name in _SCALARS}
    for level in sorted(path, key=lambda level: not level.is_advisory):  # enforced levels come last, and so win
        for name, value in _flat(level.policy).items():
            old = found.get(name)
            if (
                not old
                or not old.source
                or (old.advisory and not level.is_advisory)
                or not _loosens(name, value, old.value)
            ):
                found[name] = PolicyValue(value=value, source=level.space, advisory=level.is_advisory)
    if masking := [level for level in path if level.policy.mask]:
        found["mask"] = PolicyValue(value=sorted({s for v in masking for s in v.policy.mask}), source=masking[-1].space)
    found["mode"] = next(
        (PolicyValue(value=v.policy.mode or "enforce", source=v.space) for v in path[-1:]), found["mode"]
    )
    return found


def lock_for_update(w: Writer, space: str) -> Policy:
    """Lock a space in order to change its policy, and return the policy set on that space itself."""
    w.caller.require("admin", space)
    w.lock_space(space)
    return next((level.policy for level in _read(w.tx, "r.space = ?", space)), Policy())


def save(w: Writer, key: SigningKey, space: str, policy: Policy, changed: Policy) -> None:
    above = [] if space == spaces.ROOT else levels(w.tx, space.rpartition("/")[0] or spaces.ROOT)
    inherited = strictest([level for level in above if not level.is_advisory])
    for name, value in _flat(changed).items():
        if (old := inherited.get(name)) and old.source and _loosens(name, value, old.value):
            raise InvalidArgument(
                f"`{name}` is {old.value} in {old.source!r}, and a space beneath can only tighten that.",
                f"Change it in {old.source!r}.",
            )
    chain, fields = w.lock_space(space), canonical(policy.model_dump(exclude_defaults=True))
    for row in PolicyRow.select(w.tx, "r.space = ? AND r.ended_at IS NULL", [space]):
        w.changes.update(row, ended_at=w.now)
    if policy.mask:
        migrations.switch_on(w.tx, MASKS)
    if policy != Policy():
        signed: dict[str, Any] = {
            "public_key": key.public.hex(),
            "signature": key.sign(_signed_message(space, fields)).hex(),
        }
        w.tx.rows("INSERT INTO signers VALUES (?, ?) ON CONFLICT DO NOTHING", [key.id, key.public])
        w.changes.insert([PolicyRow(chain=chain, space=space, fields=fields, author=w.caller.name, at=w.now, **signed)])
    w.add_space_act("policy", fields, space)


def _read(tx: Transaction, condition: str, param: Any) -> list[Level]:
    sql = (
        f"SELECT r.space, r.fields, r.public_key, r.signature FROM policies r WHERE {condition} AND r.ended_at IS NULL"
    )
    found = []
    for space, fields, public_key, signature in sorted(
        tx.rows(sql, [param]), key=lambda row: (row[0] != spaces.ROOT, row[0])
    ):
        signer, policy = _verify_and_parse(space, fields, public_key, signature)
        if policy is None or (policy.rules and not tx.value("SELECT 1 FROM signers WHERE id = ?", [signer])):
            raise Forbidden(
                f"The policy of {space!r} cannot be read, or is not as it was signed, so nothing is allowed there.",
                "An admin can run `verify`, and then `policy_set` with `reset`.",
            )
        found.append(Level(space, policy))
    return found


@lru_cache(maxsize=1024)
def _verify_and_parse(space: str, fields: str, public_key: str, signature: str) -> tuple[str | None, Policy | None]:
    try:
        public = bytes.fromhex(public_key)
        if is_signed(public, bytes.fromhex(signature), _signed_message(space, fields)):
            return key_id(public), Policy.model_validate_json(fields)
    except (ValidationError, RemanentError, ValueError, TypeError):  # the caller refuses, and says why
        pass
    return None, None


def _flat(policy: Policy) -> dict[str, Any]:
    scalars = {name: value for name in _SCALARS if name != "mode" and (value := getattr(policy, name)) is not None}
    return scalars | {f"retention.{kind}": days for kind, days in policy.retention.items()}


def _loosens(name: str, value: Any, than: Any) -> bool:
    if name == "approver":  # a second approver only tightens, since both must then approve
        return False
    if isinstance(value, str):
        order = get_args(Who)
        return order.index(value) < order.index(than) and {value, than} != {"admin", "approval"}
    return bool(value < than if name == "quorum" else value > than)


def _signed_message(space: str, fields: str) -> bytes:
    return f"remanent policy 1\0{space}\0{fields}".encode()


def describe(r: Reader, space: str) -> PolicyResult:
    path = levels(r.tx, space)
    return PolicyResult(
        space=space,
        fields=strictest(path),
        rules=[rule for level in path for rule in level.policy.rules],
        levels={level.space: level.policy.model_dump(exclude_defaults=True) for level in path},
    )
