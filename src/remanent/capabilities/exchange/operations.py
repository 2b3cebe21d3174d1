"""The `export` and `import` operations."""

import copy
import json
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Unpack, get_args

from remanent.capabilities.exchange import archive, archive_rows
from remanent.capabilities.exchange.documents import documents
from remanent.capabilities.exchange.importer import Importer
from remanent.capabilities.exchange.items import WARNINGS, Skipped, batches, for_guards
from remanent.capabilities.exchange.json_stream import CUT_SHORT
from remanent.capabilities.exchange.opted_out import OptedOutLines
from remanent.capabilities.exchange.repository.capability import RepositoryCapability
from remanent.capabilities.exchange.repository.listing import NOT_A_DOCUMENT
from remanent.capabilities.exchange.results import ExportResult, ImportResult
from remanent.capabilities.exchange.sources import EMPTY, TEXT, Format, Source
from remanent.core.call import Call
from remanent.core.entries import RecordEntry
from remanent.core.operation import Operations, operation
from remanent.core.writing.writer import Writer
from remanent.errors import UnreadableInput
from remanent.files import git
from remanent.files.atomic import replacing
from remanent.files.text import NOT_JSON, NOT_UNICODE
from remanent.model.arguments import File, Filters, Space
from remanent.model.spaces import ROOT, common_parent
from remanent.model.text import counted

_PARTLY_READ = "Part of the input could not be read; `skipped` says which."


class Exchange(Operations, family="exchange", capability=RepositoryCapability):
    @operation("admin", example={"path": "memory.jsonl"}, on_disk=True, downloadable=True)
    def export(
        self,
        path: File,
        *,
        format: Literal["remanent"] = "remanent",
        overwrite: bool = False,
        dry_run: bool = False,
        **filters: Unpack[Filters],
    ) -> ExportResult:
        """Write records, with their history and links, to a JSON Lines file that `import` reads without loss.

        Args:
            path: The file to write.
            format: The file's format.
            overwrite: Replace the file if it exists.
            dry_run: Only count.
            space: Spaces, with their descendants; by default all.
        """
        filters["space"] = filters.get("space") or [ROOT]
        counts: Counter[str] = Counter()
        skipped: Counter[str] = Counter()
        with self._call.read() as r:
            entries = archive_rows.entries(r, r.where(filters, "admin"), skipped)
            if dry_run:
                counts.update(entry["type"] for entry in entries)
            else:
                with (
                    replacing(Path(path), overwrite=overwrite, protected=self._call.engine.own_files()) as draft,
                    draft.open("w", encoding="utf-8", newline="\n") as file,
                ):
                    print(json.dumps(archive.header()), file=file)
                    for entry in entries:
                        counts[entry["type"]] += 1
                        print(json.dumps(entry, ensure_ascii=False), file=file)
                    print(json.dumps(archive.footer(counts.total())), file=file)
        return ExportResult(
            path=str(Path(path).absolute()), records=counts["record"], links=counts["link"], skipped=skipped
        )

    @operation("write", example={"path": "memory.jsonl"}, on_disk=True)
    def import_(
        self, path: File, *, space: Space | None = None, format: Format | None = None, dry_run: bool = False
    ) -> ImportResult:
        """Import a repository's documents, chat history, notes, or an export from Remanent or another memory system.

        A second run adds only what is new, and brings back nothing that was forgotten or erased. Documents in a Git
        repository are followed from then on, and need no second run.

        Args:
            path: A file, a folder or a zip.
            space: The space to import into. By default a transcript goes to its project's space, and a Remanent export
                keeps its spaces.
            format: Detected by default. In a folder or zip, only files of this format are read.
            dry_run: Only count.
        """
        path = Path(path)
        is_text = path.is_dir() or path.suffix.lower() in TEXT
        followed = self._follow(path, space, dry_run) if is_text and format in (None, "markdown") else None
        if followed and (followed.format != "markdown" or format or path.is_file()):
            return followed
        with documents(path) as found:
            found = [one for one in found if not (followed and one.suffix in TEXT)]
            lone = len(found) == 1 and found[0].name == path.absolute().as_posix()
            source = Source(found, format, OptedOutLines(self._call.engine.settings.home), lone=lone)
            if lone and source.format_of(found[0]) == archive.FORMAT:
                return self._import_archive(archive.Archive(found[0]), space, dry_run)
            caller = self._call.caller
            importer = Importer(caller.target(space), by_project=space is None and caller.bound == ROOT)
            _in_batches(
                self._call,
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
        self._call.degraded += [warning for warning in WARNINGS if skipped.pop(warning, 0)]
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
            self._call.degraded.append(_PARTLY_READ)
        return ImportResult(
            format=", ".join(source.formats),
            spaces=sorted(importer.spaces),
            added=importer.added,
            duplicates=importer.duplicates,
            links=importer.linked,
            skipped=skipped,
            dry_run=dry_run,
        )

    def _follow(self, path: Path, space: str | None, dry_run: bool) -> ImportResult | None:
        """If the path is a repository or has documents within one, import those and follow them."""
        from remanent.capabilities.exchange.repository import importing

        call, space = replace(self._call, all_checkouts=True), self._call.caller.target(space)
        try:
            found = importing.place_of(path)
        except git.Failed as error:
            self._call.degraded.append(f"The files were read once, and are not followed. {error}.")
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
        if any(map(_is_a_fault, skipped)):
            self._call.degraded.append(_PARTLY_READ)
        return ImportResult(
            format="markdown" if found[1] else "repository",
            spaces=[space],
            added=intake.added,
            duplicates=intake.duplicates,
            links=intake.linked,
            skipped=skipped,
            dry_run=dry_run,
        )

    def _import_archive(self, source: archive.Archive, space: str | None, dry_run: bool) -> ImportResult:
        caller = self._call.caller
        source_spaces = {entry.space for entry in source if isinstance(entry, RecordEntry)}
        if space is None and not all(caller.may("write", name) for name in source_spaces) and caller.bound != ROOT:
            space = caller.bound
        parent = common_parent(source_spaces)
        intake = archive_rows.ArchiveImporter((parent, space) if space and space != parent else None)
        for name in source_spaces:
            caller.require("write", intake.space(name))
        _in_batches(
            self._call,
            source,
            sorted(map(intake.space, source_spaces)) or [ROOT],
            intake,
            lambda: intake.added["record"] + intake.duplicates,
            dry_run,
        )
        if not source.complete:
            self._call.degraded.append("The file is cut short or has lost lines. What it still holds was read.")
        if lost := source.skipped.total():
            self._call.degraded.append(f"{counted(lost, 'line')} could not be read; `skipped` says why.")
        if intake.restamped:
            self._call.degraded.append(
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
