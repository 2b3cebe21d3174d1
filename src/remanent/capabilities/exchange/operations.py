"""The `export` and `import` operations."""

import json
from collections import Counter
from pathlib import Path
from typing import Literal, Unpack

from remanent.capabilities.exchange import archive, archive_rows
from remanent.capabilities.exchange.repository.capability import RepositoryCapability
from remanent.capabilities.exchange.results import ExportResult, Format, ImportResult
from remanent.core.operation import Operations, operation
from remanent.files.atomic import replacing
from remanent.model.arguments import File, Filters, Space
from remanent.model.spaces import ROOT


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
        from remanent.capabilities.exchange import reading  # the importers would slow every command's start

        return reading.read(self._call, Path(path), space, format, dry_run)
