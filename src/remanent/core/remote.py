"""Running operations on a server."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

import httpx2
from pydantic import ValidationError
from pydantic_core import to_json

from remanent.core import protocol
from remanent.core.operation import Operation, R
from remanent.core.results.policy import HeldResult
from remanent.errors import InvalidArgument, TooLarge, Unavailable, from_json
from remanent.files.atomic import replacing
from remanent.model.callers import Caller

_CONNECT_SECONDS = 5


class Remote:
    def __init__(self, url: str, token: str | None, timeout: float = protocol.TIMEOUT) -> None:
        if not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
            raise InvalidArgument("`timeout` is not a positive number.", "Give it in seconds.")
        self._timeout = httpx2.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS))
        token = token and token.strip()
        if token and not re.fullmatch("[!-~]+", token):
            raise InvalidArgument("The token holds characters that no token has.", "Copy it again.")
        try:
            address = httpx2.URL(url)
        except httpx2.InvalidURL:
            address = httpx2.URL()
        if not address.host or address.userinfo or address.query or (address.port or 0) > 65535:
            raise InvalidArgument(
                "The server's URL is malformed.", "Write it as https://HOST:PORT, and give the token apart."
            )
        self._url = url.rstrip("/")
        self._headers = {"authorization": f"Bearer {token}"} if token else {}
        self._clients: dict[int, httpx2.Client] = {}
        self._client()
        self._is_closed = False

    def run(self, operation: Operation[..., R], arguments: Mapping[str, Any], caller: Caller) -> R:
        is_download = operation.downloadable
        body = to_json({name: value for name, value in arguments.items() if not (is_download and name == "path")})
        if len(body) > protocol.MAX_BODY:
            raise TooLarge(f"The request is over {protocol.MAX_BODY >> 20} MiB.", "Send it in several calls.")
        headers = {
            "content-type": "application/json",
            protocol.WITHIN: quote(caller.bound, safe=""),
            protocol.SPACES: ",".join(quote(space, safe="") for space in caller.defaults),
        }
        headers |= {
            name: "1" for name, on in ((protocol.AGENT, not caller.person), (protocol.UNASKED, caller.is_hook)) if on
        }
        if self._is_closed:
            raise Unavailable("This Memory has been closed.", "Open a new one.")
        try:
            with self._client().stream(
                "POST", f"{self._url}/v1/{operation.name}", content=body, headers=headers
            ) as response:
                if is_download and protocol.RESULT in response.headers:
                    return _saved(response, operation, arguments)
                response.read()
        except httpx2.HTTPError as error:
            raise Unavailable(
                f"Cannot reach {self._url}: {str(error) or type(error).__name__}.",
                "Check the server, then try again. With a `ref`, repeating a write is safe.",
            ) from error
        try:
            if response.status_code == httpx2.codes.OK:
                return operation.result.model_validate_json(response.content)
            if response.status_code == httpx2.codes.ACCEPTED:
                return cast(R, HeldResult.model_validate_json(response.content))
            failure = from_json(response.json())
        except (ValidationError, ValueError, LookupError, TypeError):
            raise Unavailable(
                f"{self._url} answered with status {response.status_code}, and not as Remanent does.",
                "Check the URL, and any proxy in front of the server.",
            ) from None
        raise failure

    def close(self) -> None:
        self._is_closed = True
        self._client().close()

    def _client(self) -> httpx2.Client:
        """Return this process's HTTP client. A forked child must not use its parent's sockets."""
        if os.getpid() not in self._clients:
            self._clients[os.getpid()] = httpx2.Client(headers=self._headers, timeout=self._timeout)
        return self._clients[os.getpid()]


def _saved(response: httpx2.Response, operation: Operation[..., R], arguments: Mapping[str, Any]) -> R:
    path = Path(arguments["path"])
    with replacing(path, overwrite=bool(arguments.get("overwrite"))) as draft, draft.open("wb") as file:
        file.writelines(response.iter_bytes())
    result = operation.result.model_validate_json(response.headers[protocol.RESULT])
    return result.model_copy(update={"path": str(path.absolute())})
