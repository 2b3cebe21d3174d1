"""The work of `import`: choosing how to read a path, and storing what it holds in batches."""

import copy
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from remanent.capabilities.exchange import archive, archive_rows
from remanent.capabilities.exchange.documents import documents
from remanent.capabilities.exchange.importer import Importer
from remanent.capabilities.exchange.items import Skipped, batches, for_guards, take_warnings
from remanent.capabilities.exchange.json_stream import CUT_SHORT
from remanent.capabilities.exchange.opted_out import OptedOutLines
from remanent.capabilities.exchange.repository import importing
from remanent.capabilities.exchange.repository.listing import NOT_A_DOCUMENT
from remanent.capabilities.exchange.results import Format, ImportResult
from remanent.capabilities.exchange.sources import EMPTY, TEXT, Source
from remanent.core.call import Call
from remanent.core.entries import RecordEntry
from remanent.core.writing.writer import Writer
from remanent.errors import UnreadableInput
from remanent.files import git
from remanent.files.text import NOT_JSON, NOT_UNICODE
from remanent.model.spaces import ROOT, common_parent
from remanent.model.text import counted

_PARTLY_READ = "Part of the input could not be read; `skipped` says which."


def read(call: Call, path: Path, space: str | None, format: Format | None, dry_run: bool) -> ImportResult:
    is_text = path.is_dir() or path.suffix.lower() in TEXT
    followed = _follow(call, path, space, dry_run) if is_text and format in (None, "markdown") else None
    if followed and (followed.format != "markdown" or format or path.is_file()):
        return followed
    with documents(path) as found:
        found = [one for one in found if not (followed and one.suffix in TEXT)]
        lone = len(found) == 1 and found[0].name == path.absolute().as_posix()
        source = Source(found, format, OptedOutLines(call.engine.settings.home), lone=lone)
        if lone and source.format_of(found[0]) == archive.FORMAT:
            return _read_archive(call, archive.Archive(found[0]), space, dry_run)
        caller = call.caller
        importer = Importer(caller.target(space), by_project=space is None and caller.bound == ROOT)
        _in_batches(
            call,
            source,
            [ROOT] if importer.by_project else [caller.target(space)],
            importer,
            lambda: importer.added + importer.duplicates,
            dry_run,
            last=Importer.finish,
        )
    skipped = source.skipped + importer.skipped
    if followed:  # a folder within a repository, whose other files have now been read too
        source.formats[:0], importer.files = ["markdown"], 1
        skipped += Skipped({why: count for why, count in followed.skipped.items() if why != NOT_A_DOCUMENT})
        importer.added += followed.added
        importer.duplicates += followed.duplicates
        importer.linked += followed.links
        importer.spaces.update(followed.spaces)
    call.degraded += take_warnings(skipped)
    reasons = ", ".join(f"{reason} ({count:,})" for reason, count in skipped.most_common(5))
    if not source.formats and (EMPTY in skipped or not found):
        raise UnreadableInput(
            f"{path} {'is empty' if lone or not found else 'holds an empty file, and nothing to read'}.",
            "Export it again.",
        )
    if not source.formats and any(map(_is_a_fault, skipped)):
        raise UnreadableInput(f"{path} cannot be read.", f"Skipped: {reasons}.")
    if not source.formats:
        raise UnreadableInput(
            f"{path} {'is in' if lone else 'holds'} no format that Remanent knows.",
            f"It reads: {', '.join(get_args(Format))}. Name one with `format`.",
        )
    if not (importer.spaces or importer.skipped or importer.files):
        raise UnreadableInput(f"{path} holds no messages or notes.", f"Skipped: {reasons or 'nothing'}.")
    if any(map(_is_a_fault, skipped)):
        call.degraded.append(_PARTLY_READ)
    return ImportResult(
        format=", ".join(source.formats),
        spaces=sorted(importer.spaces),
        added=importer.added,
        duplicates=importer.duplicates,
        links=importer.linked,
        skipped=skipped,
        dry_run=dry_run,
    )


def _follow(call: Call, path: Path, space: str | None, dry_run: bool) -> ImportResult | None:
    """If the path is a repository or has documents within one, import those and follow them."""
    call, space = replace(call, all_checkouts=True), call.caller.target(space)
    try:
        found = importing.place_of(path)
    except git.Failed as error:
        call.degraded.append(f"The files were read once, and are not followed. {error}.")
        return None
    try:
        if not found:
            return None
        scan, intake = importing.prepare(call, *found, space)
        if not any(f"{one}/".startswith(f"{found[1]}/".lstrip("/")) for one in scan.paths):
            return None
        _in_batches(
            call,
            scan.changes(),
            [space],
            intake,
            lambda: intake.added + intake.duplicates,
            dry_run,
            first=importing.begin,
            last=importing.finish,
        )
    except git.Failed as error:
        raise UnreadableInput(
            f"Cannot read the repository of {path}. {error}.", "Mend that, or import a copy from outside it."
        ) from error
    skipped = scan.skipped + intake.skipped
    call.degraded += take_warnings(skipped)
    if any(map(_is_a_fault, skipped)):
        call.degraded.append(_PARTLY_READ)
    return ImportResult(
        format="markdown" if found[1] else "repository",
        spaces=[space],
        added=intake.added,
        duplicates=intake.duplicates,
        links=intake.linked,
        skipped=skipped,
        dry_run=dry_run,
    )


def _read_archive(call: Call, source: archive.Archive, space: str | None, dry_run: bool) -> ImportResult:
    caller = call.caller
    source_spaces = {entry.space for entry in source if isinstance(entry, RecordEntry)}
    if space is None and not all(caller.may("write", name) for name in source_spaces) and caller.bound != ROOT:
        space = caller.bound
    parent = common_parent(source_spaces)
    intake = archive_rows.ArchiveImporter((parent, space) if space and space != parent else None)
    for name in source_spaces:
        caller.require("write", intake.space(name))
    _in_batches(
        call,
        source,
        sorted(map(intake.space, source_spaces)) or [ROOT],
        intake,
        lambda: intake.added["record"] + intake.duplicates,
        dry_run,
    )
    if not source.complete:
        call.degraded.append("The file is cut short or has lost lines. What it still holds was read.")
    if lost := source.skipped.total():
        call.degraded.append(f"{counted(lost, 'line')} could not be read; `skipped` says why.")
    if intake.restamped:
        call.degraded.append(
            f"{counted(intake.restamped, 'record')} now bear your name: only an admin can keep others'."
        )
    return ImportResult(
        format=archive.FORMAT,
        spaces=sorted(map(intake.space, source_spaces)),
        added=intake.added["record"],
        duplicates=intake.duplicates,
        links=intake.added["link"],
        skipped=source.skipped + intake.skipped,
        dry_run=dry_run,
    )


def _in_batches(
    call: Call,
    items: Iterable[Any],
    spaces: list[str],
    taker: Any,
    done: Callable[[], int],
    dry_run: bool,
    first: Callable[[Any, Writer], None] | None = None,
    last: Callable[[Any, Writer], None] | None = None,
) -> None:
    """Store items in batches, asking the guards before each one.

    Each batch commits separately, so other writers get their turn and an interrupted import keeps its work. A dry
    run is one transaction, so that it counts duplicates as a real import would.
    """
    with ExitStack() as stack:
        dry_run_writer = stack.enter_context(call.write(dry_run=True)) if dry_run else None

        def writer() -> AbstractContextManager[Writer]:
            return nullcontext(dry_run_writer) if dry_run_writer else call.write()

        def take(step: Callable[[Any, Writer], None], batch: list[Any]) -> None:
            if not dry_run:
                shown = partial(for_guards, batch) if batch else None
                call.ask_guards("import", spaces, shown, lambda w: step(copy.deepcopy(taker), w))
            with writer() as w:
                step(taker, w)

        if first:
            take(first, [])
        for batch in batches(items):
            take(partial(_take, batch), batch)
            if call.progress:
                call.progress("Importing", done(), None)
        if last:
            take(last, [])


def _is_a_fault(reason: str) -> bool:
    return reason in (CUT_SHORT, NOT_JSON, NOT_UNICODE) or reason.startswith("Cannot read")


def _take(batch: list[Any], taker: Any, w: Writer) -> None:
    taker.take(w, batch)
