"""`remanent serve`: a team's server, over HTTP and MCP, which keeps all its state in the database."""

import logging
from collections.abc import Sequence
from typing import Any

import anyio
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from remanent.background.supervisor import Job
from remanent.capabilities.team import tokens
from remanent.capabilities.team.operations import first_token
from remanent.core import protocol
from remanent.core.call import Call
from remanent.core.engine import Engine
from remanent.errors import InvalidArgument, RemanentError, Unauthenticated, Unavailable
from remanent.files.atomic import replacing
from remanent.model.callers import MAINTAINER, Caller
from remanent.model.spaces import ROOT
from remanent.surfaces import mcp
from remanent.surfaces.cli.console import Console
from remanent.surfaces.http import routes, watching
from remanent.surfaces.http.fair_shares import FairShares
from remanent.surfaces.http.metrics import Metrics
from remanent.surfaces.http.middleware import Admission, failure
from remanent.surfaces.http.watching import Watch
from remanent.surfaces.served_memory import ServedMemory

log = logging.getLogger("remanent")

_SCRAPE_SECONDS = 4


def application(
    memory: ServedMemory, engine: Engine, hosts: Sequence[str] = (), families: Sequence[str] = ()
) -> Starlette:
    if "token_create" not in engine.registry:
        raise InvalidArgument(
            "A server needs tokens, and this Remanent has no capability for them.", "Put back `Team`."
        )
    metrics = Metrics()
    engine.observer = metrics.observe
    database, watch = engine.database, Watch(engine, metrics)
    watch.step()  # before any request, so that no token works that this server knows to be revoked
    engine.supervisor.start(Job("removals", watch.step, watching.SECONDS, awaited=False))

    def authenticate(secret: str) -> Caller:
        try:
            return tokens.authenticate(database, secret)
        except Unauthenticated:
            raise
        except RemanentError as error:  # the details name the database's address, and the caller is unknown
            log.warning("%s", error)
            raise type(error)(
                f"The server cannot use its {database.name} database.", "Try again; its log says why."
            ) from error

    def memory_for(request: Any) -> ServedMemory:
        return memory.as_caller(request.scope["caller"])

    def health(request: Request) -> Response:
        try:
            with engine.database.read():
                failing = engine.supervisor.failing()
            if watch.is_replaced:
                return failure(Unavailable("The server's database has lost its store.", "Its log says more."))
            # Requests are still served, so a load balancer should keep sending them.
            return JSONResponse({"status": "degraded", "failing": failing} if failing else {"status": "ok"})
        except RemanentError as error:  # this route is public, so the cause goes only to the log
            log.warning("%s", error)
            return failure(Unavailable("The server cannot use its database.", "Its log says why."))

    def authenticate_scraper(secret: str) -> Caller:
        try:
            return (not watch.is_up and watch.scraper(secret)) or authenticate(secret)
        except Unavailable:
            if caller := watch.scraper(secret):
                return caller
            raise

    def gauges() -> dict[str, float] | None:
        try:
            with Call(engine, MAINTAINER, "stats", all_checkouts=True).read() as r:
                return {name: value for c in engine.capabilities for name, value in c.gauges(r).items()}
        except RemanentError:  # the metrics say that it is down, and the watch logs why
            return None

    async def scrape(request: Request) -> Response:
        request.scope["caller"].require("metrics", ROOT)
        figures = None
        with anyio.move_on_after(_SCRAPE_SECONDS if watch.is_up else 0):
            figures = await anyio.to_thread.run_sync(gauges, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))
        return Response(metrics.text(figures), media_type=metrics.content_type)

    sessions = StreamableHTTPSessionManager(
        mcp.server(lambda context: memory_for(context.request), families),
        stateless=True,
        json_response=True,
        max_request_body_size=protocol.MAX_BODY,
    )
    shares = FairShares(engine.settings.requests_per_second, engine.settings.requests_at_once)
    return routes.application(
        memory,
        Admission(authenticate, hosts, shares, metrics.observe, {"/metrics": authenticate_scraper}),
        public=[Route("/health", health)],
        guarded=[Route("/mcp", StreamableHTTPASGIApp(sessions), methods=["POST"]), Route("/metrics", scrape)],
        running=sessions.run,
    )


def serve(memory: ServedMemory, engine: Engine, host: str, port: int, app: Starlette, console: Console) -> None:
    with routes.listen(host, port) as listener:
        with Call(engine, memory.caller, "token_create").write() as w:
            if (secret := first_token(w)) and not console.stdout.isatty():  # anything else may be a log
                with replacing(path := engine.settings.home / "owner-token", overwrite=True) as draft:
                    draft.write_text(f"{secret}\n")
        if secret and console.stdout.isatty():
            console.announce(f"The owner's token, shown this once: {secret}")
        elif secret:
            console.announce(f"Keep the owner's token, and delete its file: {path}")
        console.announce(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        memory.start_follow_ups()
        engine.indexer.start()
        routes.run(app, listener)
