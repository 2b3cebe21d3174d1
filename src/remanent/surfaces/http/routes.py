"""Every operation as an HTTP route. `serve` and `ui` each add routes of their own, and a way to sign in."""

import json
import socket
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import anyio
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from remanent.core import protocol
from remanent.core.operation import Operation
from remanent.errors import InvalidArgument, NotFound, RemanentError, Unavailable
from remanent.memory import OPERATIONS
from remanent.model.results import Result
from remanent.model.text import parse_json, quoted
from remanent.surfaces import list_arguments
from remanent.surfaces.http import openapi
from remanent.surfaces.http.middleware import Admission, RequestChecks, failure
from remanent.surfaces.served_memory import ServedMemory

_THREADS = 16
"""The number of request threads, which also limits how many database connections requests hold."""


def application(
    memory: ServedMemory,
    admission: Admission,
    *,
    public: Sequence[Route] = (),
    guarded: Sequence[Route] = (),
    running: Callable[[], AbstractAsyncContextManager[None]] = nullcontext,
) -> Starlette:
    """Build the application. `public` routes need no sign-in. The context `running` spans the application's life."""

    def answer(request: Request, body: bytes) -> Response:
        try:
            operation = OPERATIONS.named(request.path_params["operation"])
        except InvalidArgument as error:
            request.scope["refusal"] = error
            return failure(error, 404)
        arguments = parse_json(body, "The body") if body.strip() else {}
        if not isinstance(arguments, dict):
            raise InvalidArgument("The body is not a JSON object.", 'Write the arguments as {"name": value}.')
        caller = request.scope["caller"]
        arguments = list_arguments.with_lists(operation, arguments)
        request.scope["has_run"] = True  # from here on, the operation reports its own failures
        if operation.downloadable and "path" not in arguments:
            return _download(memory.as_caller(replace(caller, remote=False)), operation, arguments)
        if not caller.remote:  # a caller without a token still may not run operations on the server's files
            operation.authorise(replace(caller, remote=True))
        return _json(memory.as_caller(caller).run(operation, arguments))

    async def operate(request: Request) -> Response:
        return await anyio.to_thread.run_sync(answer, request, await request.body())

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        anyio.to_thread.current_default_thread_limiter().total_tokens = _THREADS
        async with running():
            yield

    return Starlette(
        routes=[
            Route("/v1/{operation}", operate, methods=["POST"]),
            Route("/openapi.json", lambda request: JSONResponse(openapi.document())),
            *guarded,
            *public,
        ],
        middleware=[Middleware(RequestChecks, admission, {route.path for route in public})],
        exception_handlers=dict.fromkeys((RemanentError, HTTPException, ClientDisconnect, Exception), _error_response),
        lifespan=lifespan,
    )


def _json(result: Result) -> Response:
    return Response(result.model_dump_json(), 202 if result.pending else 200, media_type="application/json")


def _download(memory: ServedMemory, operation: Operation[..., Result], arguments: dict[str, Any]) -> Response:
    """Stream the file that an operation writes. It goes by way of the disk, so a slow reader holds no transaction."""
    with tempfile.TemporaryDirectory(prefix="remanent-", ignore_cleanup_errors=True) as folder:
        result = memory.run(operation, arguments | {"path": (path := Path(folder, "download"))})
        result = result.model_copy(update={} if result.pending else {"path": ""})
        if not path.exists():
            return _json(result)
        file, size = path.open("rb"), path.stat().st_size  # it stays readable once its folder is gone

    def chunks() -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(1 << 18), b"")

    headers = {protocol.RESULT: json.dumps(result.model_dump(mode="json")), "content-length": str(size)}
    return StreamingResponse(chunks(), headers=headers, media_type=protocol.JSON_LINES)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Unavailable(
            f"Cannot listen on {host}, port {port}: {error.strerror}.", "Choose another address or --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: ASGIApp, listener: socket.socket, headers: Sequence[tuple[str, str]] = ()) -> None:
    """Serve until a signal arrives. `headers` are added to every response."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        log_config=None,
        access_log=False,
        server_header=False,
        headers=list(headers),
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=10,
    )
    uvicorn.Server(config).run([listener])


async def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, RemanentError):
        request.scope.update({} if "has_run" in request.scope else {"refusal": error})
        return failure(error)
    if isinstance(error, HTTPException):
        kind = NotFound if error.status_code == 404 else InvalidArgument
        problem = kind(
            f"{error.detail}: {request.method} {quoted(request.url.path)}.",
            "Operations are at POST /v1/NAME; /openapi.json lists them.",
        )
        request.scope["refusal"] = problem
        return failure(problem, error.status_code, dict(error.headers or {}))
    if isinstance(error, ClientDisconnect):
        return failure(InvalidArgument("The request was cut off.", "Send it again."))
    # Starlette re-raises the error after this handler, so the traceback reaches the log.
    return failure(RemanentError("The server met a fault of its own.", "Its log has the details."))
