"""The entry point of the `remanent` command. Keep its imports light: they slow down every run."""

import sys

from remanent.surfaces.cli.socket_client import forward, is_quick_read


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["hook"] and "--help" not in arguments:
        from remanent.surfaces.agents import hook

        hook.main(arguments[1:])
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    if (is_read := is_quick_read(arguments)) and (reply := forward(arguments)):
        sys.exit(reply.show())

    from remanent.surfaces.cli.startup import begin_loading_model, exit_at_once, gc_paused

    with gc_paused():
        if arguments[:1] == ["recall"] and is_read:
            begin_loading_model()
        from remanent.surfaces.cli.main import run_here

        if is_read:
            exit_at_once(run_here(arguments))
    sys.exit(run_here(arguments))
