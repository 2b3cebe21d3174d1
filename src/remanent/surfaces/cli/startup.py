"""What makes a one-off command start and end sooner."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pause garbage collection around large imports, then freeze their objects, which live as long as the process."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def begin_loading_model() -> None:
    """Load the default model while the rest of Remanent is imported, unless the environment names another."""
    from remanent.search.embedding import hub
    from remanent.settings import DEFAULT_MODEL

    if files := hub.at_hand(os.environ.get("REMANENT_MODEL") or DEFAULT_MODEL):
        from remanent.search.embedding import transformer

        transformer.begin_loading(files)


def exit_at_once(status: int) -> None:
    """End a command whose store is closed, without taking apart every module and the model."""
    atexit._run_exitfuncs()  # noqa: SLF001 - there is no public name for it
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:  # as with `| head`
        status = status or 1
    os._exit(status)
