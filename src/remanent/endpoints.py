"""Reaching an OpenAI-compatible endpoint, for chat or embeddings. Import this late: `openai` is slow to load."""

import time
from urllib.parse import parse_qsl, urlsplit

import httpx2
import openai

from remanent.model.text import one_line

_RETRIES = 3
_KEPT_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length", "user-agent")
_REASON_CHARACTERS = 300


def client(url: str, route: str, key: str | None, timeout: float) -> openai.OpenAI:
    """`url` may end in `route`, and may have a query, such as Azure's `?api-version=`.

    The client would add the machine's details and the `OPENAI_*` variables to each request. Those are taken out.
    """
    parts = urlsplit(url)
    is_azure = "api-version" in parts.query or (parts.hostname or "").endswith(".azure.com")
    secret = {"api-key": key} if key and is_azure else {"authorization": f"Bearer {key}"} if key else {}

    unanswered_since: list[float] = []

    def prepare(request: httpx2.Request) -> None:
        if unanswered_since and time.monotonic() - unanswered_since[0] >= timeout:
            raise httpx2.ReadTimeout("A request that ran out of time is not sent again.")
        unanswered_since.append(time.monotonic())
        for name in [name for name in request.headers if name.lower() not in _KEPT_HEADERS]:
            del request.headers[name]
        request.headers.update(secret)

    return openai.OpenAI(
        base_url=parts._replace(path=parts.path.rstrip("/").removesuffix(route), query="").geturl(),
        default_query=dict(parse_qsl(parts.query)),
        api_key="replaced by prepare",
        max_retries=_RETRIES,
        timeout=httpx2.Timeout(timeout, connect=5),
        http_client=openai.DefaultHttpxClient(
            follow_redirects=False,
            event_hooks={"request": [prepare], "response": [lambda response: unanswered_since.clear()]},
        ),
    )


def reason(error: openai.APIError, key: str | None) -> str:
    """Complete the sentence "The endpoint …", with the provider's own words."""
    if is_slow(error):
        return "did not answer in time"
    if not isinstance(error, openai.APIStatusError):  # its message might include the key
        return f"cannot be reached ({type(error.__cause__ or error).__name__})"
    moved = error.response.headers.get("location")
    why = message_of(f"it moved to {moved}" if moved else error.body, key)
    return f"answered with status {error.status_code}: {why}"


def is_slow(error: openai.APIError) -> bool:
    return isinstance(error.__cause__, httpx2.ReadTimeout)


def message_of(body: object, key: str | None) -> str:
    while isinstance(body, dict | list) and body:
        body = body[0] if isinstance(body, list) else body.get("error") or body.get("message") or body.get("detail")
    text = one_line(str(body or "no reason given"))
    return (text.replace(key, "[the key]") if key else text)[:_REASON_CHARACTERS].rstrip(".")
