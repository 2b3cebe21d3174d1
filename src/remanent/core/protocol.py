"""The headers and limits that the HTTP server and its client share.

The headers can only narrow what a token allows. The caller's identity comes from the token alone.
"""

MAX_BODY = 32 << 20
TIMEOUT = 600.0
"""Seconds that a client waits for an answer, by default."""

WITHIN = "remanent-within"
"""The space to which the request is confined: percent-encoded ids between slashes, or one percent-encoded path."""
SPACES = "remanent-spaces"
"""The default spaces, for a call that names none: percent-encoded and separated by commas."""
AGENT = "remanent-agent"
"""Present when a model is using a person's token, so that its words are not attributed to the person."""
UNASKED = "remanent-unasked"
"""Present when a hook is calling, so that it gets only records that may be injected into an agent's context."""
RESULT = "remanent-result"
"""In a response that streams a file: the operation's result, as JSON."""
JSON_LINES = "application/x-ndjson"
