"""What the HTTP server and its client agree on.

The headers can only narrow what a token allows. Who is asking comes from the token alone.
"""

MAX_BODY = 32 << 20

WITHIN = "remanent-within"
"""A space, percent-encoded, to which the request is confined."""
SPACES = "remanent-spaces"
"""The spaces for a call that names none, percent-encoded, with commas between."""
AGENT = "remanent-agent"
"""Present when a model is using a person's token, so that its words are not taken for the person's."""
UNASKED = "remanent-unasked"
"""Present when a hook calls, so that it is given only what may be injected."""
