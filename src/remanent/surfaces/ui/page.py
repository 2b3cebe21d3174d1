"""Serving the web page on the loopback address, and printing sign-in links to it."""

import os
import signal
import threading
import webbrowser
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from importlib.resources import files
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from remanent.files.project import is_project_space
from remanent.model.kinds import KINDS
from remanent.settings import Settings
from remanent.surfaces.cli.console import Console
from remanent.surfaces.http import routes
from remanent.surfaces.http.middleware import Admission, secret_in
from remanent.surfaces.served_memory import ServedMemory
from remanent.surfaces.ui.sessions import LINK_MINUTES, Sessions
from remanent.surfaces.ui.visits import Visits

_HOST = "127.0.0.1"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none';"
    " form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = (
    ("content-security-policy", _POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
)
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def serve_page(
    memory: ServedMemory, settings: Settings, console: Console, port: int, spaces: Sequence[str], *, browser: bool
) -> None:
    """Serve the page until stopped. It opens on `spaces`, else on this project's if it has records, else on all."""
    memory.approvals()  # fail early, in the terminal, if the store cannot be opened or the token is bad
    sessions = Sessions(memory.caller)

    def sign_in(request: Request) -> Response:
        return JSONResponse({"secret": sessions.trade(secret_in(request.headers))})

    async def visit(request: Request) -> Response:
        return JSONResponse({"last": visits.note((await request.body()).decode(errors="replace"))})

    own = [space for space in memory.caller.defaults if is_project_space(space)]
    if not spaces and own and any(one.space in own for one in memory.spaces().spaces):
        spaces = memory.caller.defaults
    visits = Visits(settings.home, settings.identity(console.folder)[0])
    public = [Route("/session", sign_in, methods=["POST"]), Route("/kinds.json", _kinds), *_static_routes()]
    app = routes.application(
        memory, Admission(sessions.authenticate), public=public, guarded=[Route("/visit", visit, methods=["POST"])]
    )
    with routes.listen(_HOST, port) as listener:
        address = f"http://{_HOST}:{listener.getsockname()[1]}"

        def new_link() -> str:
            link = f"{address}/#/known?{urlencode({'space': spaces, 'code': sessions.new_code()}, doseq=True)}"
            console.announce(link)
            return link

        link = new_link()
        console.say(f"The link works once, within {LINK_MINUTES} minutes. Press Enter for another, or Ctrl+C to stop.")
        if browser:
            threading.Thread(target=_open, args=[link, console], daemon=True).start()
        if hasattr(signal, "SIGTTIN"):  # otherwise reading the terminal would suspend `remanent ui &`
            signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        threading.Thread(target=_on_enter, args=[console, new_link], daemon=True).start()
        if memory.engine:
            memory.engine.indexer.start()
        routes.run(app, listener, _HEADERS)


def _kinds(request: Request) -> Response:
    shown = ("states", "transitions", "revisable", "container")
    return JSONResponse(
        {name: {field: asdict(replace(kind, fields={}))[field] for field in shown} for name, kind in KINDS.items()}
    )


def _static_routes() -> list[Route]:
    def route(name: str, content: bytes, media_type: str) -> Route:
        return Route("/" + name.removesuffix("index.html"), lambda request: Response(content, media_type=media_type))

    return [
        route(file.name, file.read_bytes(), media_type)
        for file in (files(__package__) / "static").iterdir()
        if (media_type := _TYPES.get(file.name.rpartition(".")[2]))
    ]


def _open(link: str, console: Console) -> None:
    if not webbrowser.open(link):
        console.say("No browser could be started here. Open the link yourself.")


def _on_enter(console: Console, act: Callable[[], object]) -> None:
    """Call `act` whenever the user presses Enter.

    The read is unbuffered, because Python aborts at exit if a thread is still blocked in a buffered stream.
    """
    try:
        while typed := os.read(console.stdin.fileno(), 1024):
            if b"\n" in typed:
                act()
    except OSError as error:
        console.say(f"Enter gives no new link, since standard input cannot be read: {error.strerror}.")
