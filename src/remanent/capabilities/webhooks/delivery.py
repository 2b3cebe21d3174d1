"""Posting journal events to webhooks, signed as standardwebhooks.com specifies, and retrying those that fail."""

import base64
import hmac
import ipaddress
import json
import math
import socket
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, NamedTuple, cast
from urllib.parse import urlsplit

from remanent.background import forking
from remanent.core import journal_events
from remanent.errors import Forbidden, InvalidArgument, RemanentError, Unavailable
from remanent.model import times
from remanent.model.ids import derived_id
from remanent.model.text import quoted
from remanent.store import outbox
from remanent.store.database import Transaction
from remanent.store.head_bounds import Head
from remanent.store.locks import Lock
from remanent.store.outbox import LetterRow
from remanent.store.rows import WebhookRow

if TYPE_CHECKING:
    from remanent.core.engine import Engine

USED = "webhooks"
"""The key that is set in `meta` once a webhook has been added."""

_RETRY_SECONDS = (1, 5, 60, 600, 3600, 18_000)
_LEASE = 120 * times.SECOND
"""How long a letter is reserved for the sender that took it, in microseconds."""
_EVENTS_PER_QUERY = 500
_WORKERS = 16
"""How many webhooks are served in parallel, so that a slow receiver does not delay the others."""
_ROUND_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 7 * 24 * 3600
STOPPED = 2**62
"""The `until` time of a webhook that is paused indefinitely."""
_NAT64_PREFIX = ipaddress.ip_network("64:ff9b::/96")


def resolve(host: str) -> list[str]:
    try:
        return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError) as error:
        raise Unavailable(f"The name {quoted(host)} cannot be resolved.", "Check the webhook's URL.") from error


def address_for(url: str, *, allow_private: bool, resolver: Callable[[str], Sequence[str]] = resolve) -> str:
    """Resolve a webhook's URL to the IP address to connect to.

    Unless `allow_private` is set, the URL must use HTTPS and every address of its host must be public.
    """
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.port == 0:
            raise ValueError(url)
    except ValueError:
        raise InvalidArgument(
            "The webhook's URL is malformed.", "Write it as https://HOST/PATH, with no user."
        ) from None
    addresses = resolver(parts.hostname)
    if not allow_private and not (parts.scheme == "https" and all(map(_is_public, addresses))):
        raise Forbidden(
            f"{quoted(parts.hostname)} is not a public address, or is not reached by HTTPS.",
            "The operator can allow that with `private_webhooks` in config.toml.",
        )
    return addresses[0]


def secret_of(tx: Transaction, hook: WebhookRow) -> str:
    """Derive a webhook's signing secret. It is not stored, so no row, backup listing or audit shows it."""
    return (
        "whsec_"
        + base64.b64encode(tx.keyed_hash("webhook", hook.id, hook.salt) + tx.keyed_hash("webhook", hook.salt)).decode()
    )


def enqueue(tx: Transaction, hook: WebhookRow, condition: str, params: Sequence[object]) -> int:
    """Queue a letter for each of the webhook's events that meets the SQL `condition`, and return how many.

    A letter holds ids, but no record text.
    """
    wanted, count = json.loads(hook.operations), 0
    bodies = tx.column(f"SELECT body FROM events WHERE chain = ? AND {condition}", [hook.chain, *params])
    for event in journal_events.show(tx, bodies, with_notes=False):
        if not wanted or event.operation in wanted:
            data = event.model_dump(mode="json", exclude={"notes"}) | {"space": hook.space}
            payload = json.dumps({"type": f"remanent.{event.operation}", "timestamp": data["at"], "data": data})
            id = derived_id(hook.id, str(event.seq))
            LetterRow(hook.chain, "webhook", hook.id, payload, id, times.micros(event.at), due=0).save(tx)
            count += 1
    return count


class _Failure(NamedTuple):
    reason: str
    pause: float | None = None
    """Seconds that the receiver asked us to wait. Infinite if it answered 410 Gone."""


def paused_until(tx: Transaction, hook: WebhookRow) -> int | None:
    return cast(int | None, tx.value("SELECT until FROM webhook_pauses WHERE webhook = ?", [hook.id]))


def resume(tx: Transaction, hook_id: str) -> None:
    tx.rows("DELETE FROM webhook_pauses WHERE webhook = ?", [hook_id])


def deliver(engine: "Engine") -> tuple[int, list[str]]:
    """Send every letter that is due. Return the number acknowledged, and a message for each webhook that failed.

    Each webhook is served in its own task, so one whose letters become due meanwhile need not wait for the others.
    """
    delivered, failures = 0, dict[str, str]()
    serving: dict[Future[tuple[int, str | None]], str] = {}
    with ThreadPoolExecutor(_WORKERS, "remanent-webhook") as pool:
        while True:
            for id in _due(engine, [*failures, *serving.values()]):
                serving[pool.submit(_serve, engine, id)] = id
            if not serving:
                return delivered, list(failures.values())
            for done in wait(serving, _ROUND_SECONDS, FIRST_COMPLETED).done:
                id, (count, failure) = serving.pop(done), done.result()
                delivered += count
                failures |= {id: f"The webhook {id} failed: {failure}"} if failure else {}


def _due(engine: "Engine", excluded: list[str]) -> list[str]:
    """Queue letters for any new events, and return the ids of the webhooks that have a letter due."""
    with engine.database.read() as tx:
        if USED not in tx.meta or engine.supervisor.is_closed:
            return []
        is_behind = bool(_backlogs(tx))
    if is_behind:
        with engine.database.write() as tx:
            tx.lock(Lock.WEBHOOKS)
            for hook, done, last in _backlogs(tx):
                for after in range(done, last, _EVENTS_PER_QUERY):
                    enqueue(tx, hook, "seq > ? AND seq <= ?", [after, min(after + _EVENTS_PER_QUERY, last)])
                outbox.set_cursor(tx, hook.id, hook.chain, Head(last, ""))
    with engine.database.read() as tx:
        return tx.column(
            "SELECT DISTINCT name FROM letters WHERE due <= ? AND NOT name IN ? AND name IN (SELECT id FROM webhooks)"
            " AND NOT name IN (SELECT webhook FROM webhook_pauses WHERE until > ?)",
            [now := times.now(), excluded, now],
        )


def _serve(engine: "Engine", id: str) -> tuple[int, str | None]:
    """Send one webhook's letters, oldest first, until one fails or `_ROUND_SECONDS` have passed."""
    delivered, deadline = 0, time.monotonic() + _ROUND_SECONDS
    while time.monotonic() < deadline and (taken := _lease(engine, id)):
        hook, secret, letter = taken
        failure = _send(hook.url, secret, letter, allow_private=engine.settings.private_webhooks)
        with engine.database.write() as tx:
            if failure is None:
                letter.drop(tx)
            elif WebhookRow.select(tx, "r.id = ?", [hook.id]):
                _reschedule(tx, letter, failure)
        if failure:
            return delivered, failure.reason
        delivered += 1
    return delivered, None


def _reschedule(tx: Transaction, letter: LetterRow, failure: _Failure) -> None:
    """Schedule a failed letter's next attempt, or make it a dead letter if it has no attempts left.

    If the receiver asked us to wait or stop, pause the whole webhook.
    """
    waits, until = _RETRY_SECONDS[letter.attempts :], 0
    if failure.pause is not None:
        until = STOPPED if math.isinf(failure.pause) else times.now() + int(failure.pause * times.SECOND)
        resume(tx, letter.name)
        tx.rows("INSERT INTO webhook_pauses VALUES (?, ?)", [letter.name, until])
    letter.attempts, letter.reason = letter.attempts + 1, failure.reason
    letter.due = max(times.now() + waits[0] * times.SECOND, until) if waits and until != STOPPED else None
    letter.save(tx)


def _lease(engine: "Engine", id: str) -> tuple[WebhookRow, str, LetterRow] | None:
    with engine.database.write() as tx:
        tx.lock(Lock.WEBHOOKS)
        for hook in WebhookRow.select(tx, "r.id = ?", [id]):
            due = LetterRow.select(tx, "due <= ? AND name = ? ORDER BY at, id LIMIT 1", [times.now(), id])
            for letter in due if (paused_until(tx, hook) or 0) <= times.now() else ():
                tx.rows("UPDATE letters SET due = ? WHERE id = ?", [times.now() + _LEASE, letter.id])
                return hook, secret_of(tx, hook), letter
    return None


def _backlogs(tx: Transaction) -> list[tuple[WebhookRow, int, int]]:
    """Return each webhook with events not yet queued, with the numbers of its last queued and its newest event."""
    found = [
        (
            hook,
            outbox.get_cursor(tx, hook.id, hook.chain).seq,
            tx.value("SELECT max(seq) FROM events WHERE chain = ?", [hook.chain]),
        )
        for hook in WebhookRow.select(tx, "NOT r.id IN (SELECT webhook FROM webhook_pauses WHERE until = ?)", [STOPPED])
    ]
    return [(hook, done, last) for hook, done, last in found if done < last]


def _send(url: str, secret: str, letter: LetterRow, *, allow_private: bool) -> _Failure | None:
    """Post a letter. Return None if the receiver acknowledged it, and otherwise the failure.

    The request goes to the IP address that was checked, and redirects are not followed.
    """
    with forking.delayed():
        import httpx2

    now = str(int(time.time()))
    key = base64.b64decode(secret.removeprefix("whsec_"))
    signature = base64.b64encode(hmac.digest(key, f"{letter.id}.{now}.{letter.payload}".encode(), "sha256")).decode()
    try:
        named = httpx2.URL(url)
        headers = {"host": named.netloc.decode(), "content-type": "application/json", "webhook-id": letter.id}
        headers |= {"webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
        checked = named.copy_with(host=address_for(url, allow_private=allow_private))
        with (
            httpx2.Client(timeout=10, trust_env=False) as client,
            client.stream(
                "POST", checked, content=letter.payload, headers=headers, extensions={"sni_hostname": named.host}
            ) as response,
        ):
            if response.status_code == httpx2.codes.GONE:
                return _Failure("it answered with status 410, so nothing more is sent until you retry.", math.inf)
            asked = times.retry_after(response.headers.get("retry-after", ""))
            failure = _Failure(
                f"it answered with status {response.status_code}.", asked and min(asked, _LONGEST_PAUSE_SECONDS)
            )
            return None if response.is_success else failure
    except RemanentError as error:
        return _Failure(error.message)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        return _Failure(f"it cannot be reached ({type(error).__name__}).")


def _is_public(text: str) -> bool:
    address = ipaddress.ip_address(text.partition("%")[0])
    if isinstance(address, ipaddress.IPv6Address):  # if it embeds an IPv4 address, check that address
        inner = (
            ipaddress.IPv4Address(int(address) & 0xFFFFFFFF)
            if address in _NAT64_PREFIX or int(address) >> 32 == 0
            else None
        )
        if address.is_site_local:
            return False
        address = address.ipv4_mapped or address.sixtofour or inner or address
    return address.is_global and not address.is_multicast
