"""Filtering out conversations that are in `personal` only because their folder was not a Git project.

Stores of format 1 have these. `recall` finds them, but they are never injected into an agent's context, because nothing
says which folder they belong to.
"""

from remanent.core.reader import Reader
from remanent.model.spaces import PERSONAL
from remanent.store.database import Where

ON_PURPOSE = "remanent:import"
"""The `source_uri` of a turn that was deliberately imported into `personal`."""
_HOOKS = "('claude-code', 'codex')"
_FROM_A_LOG = "length(t.ref) = 20 AND ltrim(t.ref, '0123456789abcdef') = '' AND t.source_uri IS NULL"


def exclude(r: Reader, where: Where) -> Where:
    """Narrow a condition to exclude these conversations' turns, and the records derived from them.

    A session's first turn shows whether a hook or a log import stored it.
    """
    if r.caller.defaults == (PERSONAL,):  # a caller whose only space is `personal` has chosen it
        return where
    return where.also(
        f"(r.space <> '{PERSONAL}' OR (r.kind <> 'turn' AND r.origin <> 'derived')"
        f" OR (SELECT t.author IN {_HOOKS} OR {_FROM_A_LOG} FROM {r.tx.records} t WHERE t.chain = r.chain + 0"
        " AND t.session = r.session AND t.space || '' = r.space AND t.kind || '' = 'turn'"
        " ORDER BY t.at, t.n LIMIT 1) IS NOT TRUE)"
    )
