"""Limiting each principal's requests, and keeping one busy tenant from slowing the others.

It runs on the event loop.
"""

import time
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio

from remanent.errors import RateLimited
from remanent.model import spaces
from remanent.model.callers import Caller

_BURST_SECONDS = 5
"""A principal who has been quiet may send this many seconds' worth of requests at once."""
_REFUSAL_SECONDS = 0.2
"""A refusal waits this long, or a client that ignores `Retry-After` would keep the server busy refusing."""
_MOST_RUNNING = 8
"""One tenant's requests take at most half of the server's threads."""
_CROWD = 4
"""A tenant with more requests under way than this runs one at a time, while others are using the server."""
_PATIENCE_SECONDS = 0.05
"""Such a tenant also lets others' requests go first, for up to this long each time."""
_RECENT_SECONDS = 2.0
_SLOW_SECONDS = 0.5
"""A request that has run for this long is probably waiting for something, and no longer holds up its tenant's next."""


@dataclass
class _Allowance:
    requests: float
    at: float
    under_way: int = 0


@dataclass
class _Tenant:
    seen: float = 0
    under_way: int = 0
    started: list[float] = field(default_factory=list)
    queue: anyio.Lock = field(default_factory=anyio.Lock)


class FairShares:
    def __init__(self, per_second: int, at_once: int) -> None:
        """A limit of 0 is no limit."""
        self._rate, self._at_once = per_second, at_once
        self._finished = anyio.Event()
        self._allowances: dict[str, _Allowance] = {}
        self._tenants: OrderedDict[frozenset[str], _Tenant] = OrderedDict()

    @asynccontextmanager
    async def admitted(self, caller: Caller) -> AsyncIterator[None]:
        """Count a request against its principal while the block runs, or raise `RateLimited`."""
        now, burst = time.monotonic(), self._rate * _BURST_SECONDS
        own = self._allowances.setdefault(caller.name, _Allowance(burst, now))
        own.requests, own.at = min(own.requests + (now - own.at) * self._rate, burst), now
        if (is_crowded := 0 < self._at_once <= own.under_way) or (self._rate and own.requests < 1):
            await anyio.sleep(_REFUSAL_SECONDS)
            limit = f"{self._at_once} requests at once" if is_crowded else f"{self._rate} requests a second"
            raise RateLimited(f"You may send this server {limit}.", "Try again in a second.")
        own.requests, own.under_way = own.requests - 1, own.under_way + 1
        try:
            yield
        finally:
            own.under_way -= 1

    @asynccontextmanager
    async def turn(self, caller: Caller) -> AsyncIterator[None]:
        """Wait until the caller's tenant may run another request. A tenant is the top-level spaces that it works in."""
        key = frozenset(map(spaces.top, caller.reach("write") or caller.reach("read")))
        tenant = self._tenants.setdefault(key, _Tenant())
        self._tenants.move_to_end(key)
        tenant.seen, tenant.under_way = time.monotonic(), tenant.under_way + 1
        try:
            async with tenant.queue:
                first_in_line = time.monotonic()
                while not self._has_room(tenant, first_in_line):
                    with anyio.move_on_after(_PATIENCE_SECONDS):
                        await self._finished.wait()
                tenant.started.append(start := time.monotonic())
            try:
                yield
            finally:
                if self._must_yield(tenant):
                    await anyio.sleep(
                        min(2 * (time.monotonic() - start), _PATIENCE_SECONDS)
                    )  # for the work that it left behind
                tenant.started.remove(start)
                finished, self._finished = self._finished, anyio.Event()
                finished.set()
        finally:
            tenant.under_way -= 1
            oldest = next(iter(self._tenants.values()))
            if not oldest.under_way and oldest.seen < time.monotonic() - _RECENT_SECONDS:
                self._tenants.popitem(last=False)

    def _has_room(self, tenant: _Tenant, first_in_line: float) -> bool:
        now = time.monotonic()
        if len(tenant.started) >= _MOST_RUNNING or not self._must_yield(tenant):
            return len(tenant.started) < _MOST_RUNNING
        is_busy = any(start > now - _SLOW_SECONDS for start in tenant.started)
        light = (other for other in self._tenants.values() if other.under_way <= _CROWD)
        return not is_busy and (now - first_in_line >= _PATIENCE_SECONDS or not any(other.started for other in light))

    def _must_yield(self, tenant: _Tenant) -> bool:
        other = next((other for other in reversed(self._tenants.values()) if other is not tenant), None)
        return tenant.under_way > _CROWD and other is not None and other.seen > time.monotonic() - _RECENT_SECONDS
