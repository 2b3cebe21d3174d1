"""Conversations that lie in `personal` only because their folder was no Git project.

Stores of format 1 have these. They can be recalled, but are never given to an agent unasked: nothing says which folder
they belong to.
"""

from remanent.core.reader import Reader
from remanent.model.spaces import PERSONAL
from remanent.store.database import Where

ON_PURPOSE = "remanent:import"
"""The `source_uri` of a turn that was imported into `personal` by choice."""
_HOOKS = "('claude-code', 'codex')"
_FROM_A_LOG = "length(t.ref) = 20 AND ltrim(t.ref, '0123456789abcdef') = '' AND t.source_uri IS NULL"


def left_out(r: Reader, where: Where) -> Where:
    """Without their turns, and what was derived from those. A session's first turn tells where it came from."""
    if r.caller.defaults == (PERSONAL,):  # whoever works only there has chosen it
        return where
    return where.also(
        f"(r.space <> '{PERSONAL}' OR (r.kind <> 'turn' AND r.origin <> 'derived')"
        f" OR (SELECT t.author IN {_HOOKS} OR {_FROM_A_LOG} FROM {r.tx.records} t WHERE t.chain = r.chain + 0"
        " AND t.session = r.session AND t.space || '' = r.space AND t.kind || '' = 'turn'"
        " ORDER BY t.at, t.n LIMIT 1) IS NOT TRUE)"
    )
