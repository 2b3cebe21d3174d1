"""The `export` and `import` operations."""

import copy
import json
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Literal, Unpack, get_args

from pydantic_core import to_jsonable_python

from remanent.capabilities.exchange import archive, archive_rows
from remanent.capabilities.exchange.documents import documents
from remanent.capabilities.exchange.importer import Importer
from remanent.capabilities.exchange.items import batches
from remanent.capabilities.exchange.json_stream import CUT_SHORT
from remanent.capabilities.exchange.opted_out import OptedOutLines
from remanent.capabilities.exchange.results import ExportResult, ImportResult
from remanent.capabilities.exchange.sources import Format, Source
from remanent.core.entries import RecordEntry
from remanent.core.operation import Operations, operation
from remanent.core.writing.writer import Writer
from remanent.errors import UnreadableInput
from remanent.files.atomic import replacing
from remanent.files.text import NOT_JSON
from remanent.model.arguments import File, Filters, Space
from remanent.model.spaces import ROOT, common_parent
from remanent.model.text import counted


class Exchange(Operations, family="exchange"):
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
        """Import chat history, transcripts, Markdown notes, or an export from Remanent or another memory system.

        A second run adds only what is new, and brings back nothing that was forgotten or erased.

        Args:
            path: A file, a folder or a zip.
            space: The space to import into. By default a transcript goes to its project's space, and a Remanent export
                keeps its spaces.
            format: Detected by default. In a folder or zip, only files of this format are read.
            dry_run: Only count.
        """
        path = Path(path)
        with documents(path) as found:
            lone = len(found) == 1 and found[0].name == path.absolute().as_posix()
            source = Source(found, format, OptedOutLines(self._call.engine.settings.home), lone=lone)
            if lone and source.format_of(found[0]) == archive.FORMAT:
                return self._import_archive(archive.Archive(found[0]), space, dry_run)
            caller = self._call.caller
            importer = Importer(caller.target(space), by_project=space is None and caller.bound == ROOT)
            self._in_batches(
                source,
                [ROOT] if importer.by_project else [caller.target(space)],
                importer,
                lambda: importer.added + importer.duplicates,
                dry_run,
            )
        skipped = source.skipped + importer.skipped
        if not source.formats:
            raise UnreadableInput(
                f"{path} {'is in' if lone else 'holds'} no format that Remanent knows.",
                f"It reads: {', '.join(get_args(Format))}. Name one with `format`.",
            )
        if not (importer.spaces or importer.skipped or importer.files):
            reasons = ", ".join(f"{reason} ({count:,})" for reason, count in skipped.most_common(5))
            raise UnreadableInput(f"{path} holds no messages or notes.", f"Skipped: {reasons or 'nothing'}.")
        if any(reason in (CUT_SHORT, NOT_JSON) or reason.startswith("Cannot read") for reason in skipped):
            self._call.degraded.append("Part of the input could not be read; `skipped` says which.")
        if importer.garbled:
            self._call.degraded.append(f"{counted(importer.garbled, 'text')} hold U+FFFD. Is the file UTF-8 or UTF-16?")
        return ImportResult(
            format=", ".join(source.formats),
            spaces=sorted(importer.spaces),
            added=importer.added,
            duplicates=importer.duplicates,
            links=importer.linked,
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
        self._in_batches(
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
        self,
        items: Iterable[Any],
        spaces: list[str],
        taker: Importer | archive_rows.ArchiveImporter,
        done: Callable[[], int],
        dry_run: bool,
    ) -> None:
        """Store items in batches, asking the guards before each one.

        Each batch commits separately, so other writers get their turn and an interrupted import keeps its work. A dry
        run is one transaction, so that it counts duplicates as a real import would.
        """
        with ExitStack() as stack:
            dry_run_writer = stack.enter_context(self._call.write(dry_run=True)) if dry_run else None

            def writer() -> AbstractContextManager[Writer]:
                return nullcontext(dry_run_writer) if dry_run_writer else self._call.write()

            def take(step: Callable[[Any, Writer], None], batch: list[Any]) -> None:
                if not dry_run:
                    shown = partial(_for_guards, batch) if batch else None
                    self._call.ask_guards("import", spaces, shown, lambda w: step(copy.deepcopy(taker), w))
                with writer() as w:
                    step(taker, w)

            for batch in batches(items):
                take(partial(_take, batch), batch)
                if self._call.progress:
                    self._call.progress("Importing", done(), None)
            if isinstance(taker, Importer):
                take(Importer.finish, [])


def _take(batch: list[Any], taker: Importer | archive_rows.ArchiveImporter, w: Writer) -> None:
    taker.take(w, batch)


def _for_guards(batch: list[Any]) -> list[dict[str, Any]]:
    """Return the batch's items that have text, in the form that guards are shown."""
    items = [part for item in batch for part in getattr(item, "notes", [item]) if hasattr(part, "text")]
    return [
        {name: to_jsonable_python(getattr(item, name, None)) for name in ("kind", "role", "title", "text")}
        for item in items
    ]
