"""Where the `remanent` command starts."""

import sys


def main() -> None:
    from remanent.surfaces.cli import run_here

    sys.exit(run_here(sys.argv[1:]))
