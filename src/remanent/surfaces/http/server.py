"""`remanent serve`: a team's server, over HTTP and MCP, which keeps all its state in the database."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from remanent.capabilities.team import tokens
from remanent.capabilities.team.operations import first_token
from remanent.core import protocol
from remanent.core.call import Call
from remanent.core.engine import Engine
from remanent.errors import InvalidArgument, RemanentError, Unauthenticated, Unavailable
from remanent.model.callers import Caller
from remanent.model.spaces import ROOT
from remanent.surfaces import mcp
from remanent.surfaces.http import routes
from remanent.surfaces.http.metrics import Metrics
from remanent.surfaces.http.middleware import failure
from remanent.surfaces.served_memory import ServedMemory

log = logging.getLogger("remanent")


def application(
    memory: ServedMemory, engine: Engine, hosts: Sequence[str] = (), families: Sequence[str] = ()
) -> Starlette:
    if "token_create" not in engine.registry:
        raise InvalidArgument(
            "A server needs tokens, and this Remanent has no capability for them.", "Put back `Team`."
        )
    metrics = Metrics()
    engine.observer = metrics.observe
    database = engine.database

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
            # Requests are still served, so a load balancer should keep sending them.
            return JSONResponse({"status": "degraded", "failing": failing} if failing else {"status": "ok"})
        except RemanentError as error:  # this route is public, so the cause goes only to the log
            log.warning("%s", error)
            return failure(Unavailable("The server cannot use its database.", "Its log says why."))

    def scrape(request: Request) -> Response:
        request.scope["caller"].require("read", ROOT)
        return Response(metrics.text(), media_type=metrics.content_type)

    sessions = StreamableHTTPSessionManager(
        mcp.server(lambda context: memory_for(context.request), families),
        stateless=True,
        json_response=True,
        max_request_body_size=protocol.MAX_BODY,
    )
    return routes.application(
        memory,
        authenticate,
        public=[Route("/health", health)],
        guarded=[Route("/mcp", StreamableHTTPASGIApp(sessions), methods=["POST"]), Route("/metrics", scrape)],
        hosts=hosts,
        running=sessions.run,
    )


def serve(
    memory: ServedMemory, engine: Engine, host: str, port: int, app: Starlette, announce: Callable[[str], None]
) -> None:
    with routes.listen(host, port) as listener:
        with Call(engine, memory.caller, "token_create").write() as w:
            secret = first_token(w)
        if secret:
            announce(f"The owner's token, shown this once: {secret}")
        announce(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        engine.indexer.start()
        routes.run(app, listener)
