"""Where the `remanent` command starts. Whatever is imported here, every run pays for."""

import gc
import sys

from remanent.surfaces.forwarding import forward, is_quick_read


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["hook"] and "--help" not in arguments:
        from remanent.surfaces.agents import hook

        hook.main(arguments[1:])
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    if is_quick_read(arguments) and (reply := forward(arguments)):
        sys.exit(reply.show())

    gc.set_threshold(100_000)  # imports make no garbage, and collecting as usual takes a fifth of their time
    from remanent.surfaces.cli import run_here

    sys.exit(run_here(arguments))
