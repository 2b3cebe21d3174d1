"""The checks that every HTTP request passes first: its Host and Origin, its token, and its size."""

import ipaddress
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from urllib.parse import unquote, unquote_to_bytes, urlsplit

import anyio
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from remanent.core import protocol
from remanent.errors import Forbidden, InvalidArgument, RateLimited, RemanentError, TooLarge, Unauthenticated
from remanent.memory import OPERATIONS
from remanent.model import spaces
from remanent.model.callers import Caller
from remanent.model.text import quoted, replace_lone_surrogates
from remanent.surfaces.http.fair_shares import FairShares

_AUTHENTICATING_THREADS = 8

Authenticate = Callable[[str], Caller]
"""Returns the caller that a bearer secret belongs to, or raises `Unauthenticated`."""


def failure(error: RemanentError, status: int | None = None, headers: dict[str, str] | None = None) -> JSONResponse:
    headers = dict(headers or {})
    if isinstance(error, Unauthenticated):
        headers["www-authenticate"] = "Bearer"
    if error.status == 503 or isinstance(error, RateLimited):
        headers["retry-after"] = "1"
    return JSONResponse(error.to_json(), status or error.status, headers)


def secret_in(headers: Headers) -> str:
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


@dataclass(frozen=True)
class Admission:
    """How a server lets requests in."""

    authenticate: Authenticate
    hosts: Collection[str] = ()
    shares: FairShares | None = None
    refused: Callable[[Caller | None, str | None, RemanentError, float], None] | None = None
    """Told of each request that fails before an operation runs, with its caller, operation and duration."""
    authenticate_for: Mapping[str, Authenticate] = field(default_factory=dict)
    """Other ways to authenticate, by path. These requests wait for no others."""


class RequestChecks:
    """Middleware that checks a request and stores its `Caller` in `scope["caller"]`, unless the path is `public`."""

    def __init__(self, app: ASGIApp, admission: Admission, public: Collection[str]) -> None:
        self._app = app
        self._admission = admission
        self._hosts = {"localhost", *(_hostname(host) for host in admission.hosts)} - {""}
        self._public = public
        self._threads = anyio.CapacityLimiter(_AUTHENTICATING_THREADS)
        self._seen: dict[int, Caller] = {}
        """The last known holder of each token, by a hash. It only decides whose limit a request counts against."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers, started = Headers(scope=scope), time.perf_counter()
        async with AsyncExitStack() as admitted:
            try:
                self._check_source(headers)
                if scope["path"] not in self._public:
                    receive = await self._admit(scope, headers, receive, admitted)
            except RemanentError as error:
                scope["refusal"] = error
                await failure(error)(scope, receive, send)
            else:
                await self._app(scope, receive, send)
        if self._admission.refused and "refusal" in scope:
            operation = scope["path"].removeprefix("/v1/")
            named = operation if operation in OPERATIONS else None
            self._admission.refused(scope.get("caller"), named, scope["refusal"], time.perf_counter() - started)

    async def _admit(self, scope: Scope, headers: Headers, receive: Receive, admitted: AsyncExitStack) -> Receive:
        secret, special = secret_in(headers), self._admission.authenticate_for.get(scope["path"])
        shares = None if special else self._admission.shares

        async def authenticate() -> None:
            way, threads = (
                (special, anyio.CapacityLimiter(1)) if special else (self._admission.authenticate, self._threads)
            )
            try:
                holder = self._seen[hash(secret)] = await anyio.to_thread.run_sync(way, secret, limiter=threads)
            except Unauthenticated:
                self._seen.pop(hash(secret), None)
                raise
            scope["caller"] = _narrowed(holder, headers)

        if not (shares and (known := self._seen.get(hash(secret)))):
            await authenticate()
            known = None
        if shares:
            caller = scope["caller"] = _narrowed(known, headers) if known else scope["caller"]
            await admitted.enter_async_context(shares.admitted(caller))
        receive = await _buffered(headers, receive)
        if shares:
            await admitted.enter_async_context(shares.turn(scope["caller"]))
        if known:  # only now, so that a flood that is refused or queued costs the database nothing
            await authenticate()
        return receive

    def _check_source(self, headers: Headers) -> None:
        """Refuse unknown Host names and cross-origin requests.

        This stops DNS rebinding: a hostile page can point its own name at this machine, but the browser then sends that
        name as the Host.
        """
        host = headers.get("host", "")
        if _hostname(host) not in self._hosts and not _is_address(_hostname(host)):
            raise Forbidden(
                f"This server does not answer to the name {quoted(host)}.", "Start it with --allow-host NAME."
            )
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host.lower()}", f"https://{host.lower()}"):
            raise Forbidden(f"Pages from {quoted(origin)} may not call this server.", "Call it from a back end.")


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def _narrowed(caller: Caller, headers: Headers) -> Caller:
    if protocol.AGENT in headers and caller.person:
        caller = caller.as_agent()
    if (bound := _space_in(headers.get(protocol.WITHIN, spaces.ROOT))) != spaces.ROOT:
        caller = caller.within(bound)
    if named := headers.get(protocol.SPACES):
        caller = caller.preferring([spaces.normalise(unquote(space.strip())) for space in named.split(",")[:100]])
    return replace(caller, is_hook=protocol.UNASKED in headers)


def _space_in(header: str) -> str:
    """Read the segments between slashes as `Memory.within` reads its arguments. With no slash, read a whole space."""
    try:
        parts = [unquote_to_bytes(part.encode("latin-1")).decode(errors="surrogatepass") for part in header.split("/")]
    except UnicodeError:
        raise InvalidArgument("Remanent-Within is not UTF-8.", "Percent-encode each of its segments.") from None
    if len(parts) == 1 or header == spaces.ROOT:
        return spaces.normalise("/".join(parts))
    return spaces.normalise("/".join(map(spaces.escape, parts[not parts[0] :])))


async def _buffered(headers: Headers, receive: Receive) -> Receive:
    """Read the body here, so that one limit covers every route, whether or not its length was declared."""
    too_large = TooLarge(f"The body is over {protocol.MAX_BODY >> 20} MiB.", "Send it in several calls.")
    if int(headers.get("content-length", 0)) > protocol.MAX_BODY:
        raise too_large
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) > protocol.MAX_BODY:
            raise too_large
        if not message.get("more_body"):
            message = {"type": "http.request", "body": replace_lone_surrogates(bytes(body))}
            break
    waiting = [message]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
