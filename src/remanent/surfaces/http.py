"""`remanent serve`: every operation over HTTP and MCP. All that a server knows is in the database."""

import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

import anyio
import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from remanent.kernel.call import Call
from remanent.kernel.engine import Engine
from remanent.model import wire
from remanent.model.errors import InvalidArgument, NotFound, RemanentError, Unavailable
from remanent.model.spaces import ROOT
from remanent.model.text import parse_json, quoted
from remanent.operations.declaration import operation_named
from remanent.operations.memory import Memory
from remanent.operations.team import first_token
from remanent.surfaces import mcp, openapi
from remanent.surfaces.gate import Gate, failure, log
from remanent.surfaces.metrics import Metrics

_THREADS = 16
"""Also the most database connections that requests hold."""


def application(memory: Memory, engine: Engine, hosts: Sequence[str] = (), families: Sequence[str] = ()) -> Starlette:
    metrics = Metrics()
    engine.observer = metrics.observe

    def memory_for(request: Any) -> Memory:
        return memory._as(request.scope["caller"])

    def answer(request: Request, body: bytes) -> Response:
        try:
            operation = operation_named(request.path_params["operation"])
        except InvalidArgument as error:
            return failure(error, 404)
        arguments = parse_json(body, "The body") if body.strip() else {}
        if not isinstance(arguments, dict):
            raise InvalidArgument("The body is not a JSON object.", 'Write the arguments as {"name": value}.')
        result = memory_for(request)._run(operation, arguments)
        return Response(result.model_dump_json(), 202 if result.pending else 200, media_type="application/json")

    async def operate(request: Request) -> Response:
        return await anyio.to_thread.run_sync(answer, request, await request.body())

    def health(request: Request) -> Response:
        try:
            with engine.database.read():
                return JSONResponse({"status": "ok"})
        except RemanentError as error:  # anyone may ask, so the cause goes to the log
            log.warning("%s", error)
            return failure(Unavailable("The server cannot use its database.", "Its log says why."))

    def scrape(request: Request) -> Response:
        request.scope["caller"].require("read", ROOT)
        return Response(metrics.text(), media_type=metrics.content_type)

    sessions = StreamableHTTPSessionManager(
        mcp.server(lambda context: memory_for(context.request), families),
        stateless=True,
        json_response=True,
        max_request_body_size=wire.MAX_BODY,
    )

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        anyio.to_thread.current_default_thread_limiter().total_tokens = _THREADS
        async with sessions.run():
            yield

    return Starlette(
        routes=[
            Route("/v1/{operation}", operate, methods=["POST"]),
            Route("/mcp", StreamableHTTPASGIApp(sessions), methods=["POST"]),
            Route("/health", health),
            Route("/metrics", scrape),
            Route("/openapi.json", lambda request: JSONResponse(openapi.document())),
        ],
        middleware=[Middleware(Gate, engine.database, hosts)],
        exception_handlers=dict.fromkeys((RemanentError, HTTPException, ClientDisconnect, Exception), _explain),
        lifespan=lifespan,
    )


def serve(
    memory: Memory, engine: Engine, host: str, port: int, app: Starlette, announce: Callable[[str], None]
) -> None:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Unavailable(
            f"Cannot listen on {host}, port {port}: {error.strerror}.", "Choose another --host or --port."
        ) from error
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with Call(engine, memory._caller, "token_create").write() as w:
            secret = first_token(w)
        if secret:
            announce(f"The owner's token, shown this once: {secret}")
        announce(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        engine.indexer.start()
        config = uvicorn.Config(
            app,
            log_level="warning",
            server_header=False,
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=10,
        )
        uvicorn.Server(config).run([listener])


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RemanentError):
        return failure(error)
    if isinstance(error, HTTPException):
        kind = NotFound if error.status_code == 404 else InvalidArgument
        problem = kind(
            f"{error.detail}: {request.method} {quoted(request.url.path)}.",
            "Operations are at POST /v1/NAME; /openapi.json lists them.",
        )
        return failure(problem, error.status_code, dict(error.headers or {}))
    if isinstance(error, ClientDisconnect):
        return failure(InvalidArgument("The request was cut off.", "Send it again."))
    # Starlette raises it again after this, so the traceback reaches the log.
    return failure(RemanentError("The server met a fault of its own.", "Its log has the details."))
