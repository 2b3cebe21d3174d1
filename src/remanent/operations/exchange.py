"""Moving records out of a store and into one."""

import json
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Literal, Unpack

from remanent.formats import archive
from remanent.formats.files import replacing
from remanent.kernel import archiving
from remanent.model.arguments import File, Filters, Space
from remanent.model.results import Exported, Imported
from remanent.model.spaces import ROOT, common_parent
from remanent.model.text import counted
from remanent.operations.declaration import operation
from remanent.operations.family import Family

_BATCH = 500


class Exchange(Family):
    @operation("admin", example={"path": "memory.jsonl"}, on_disk=True)
    def export(
        self,
        path: File,
        *,
        format: Literal["remanent"] = "remanent",
        overwrite: bool = False,
        dry_run: bool = False,
        **filters: Unpack[Filters],
    ) -> Exported:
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
            entries = archiving.entries(r, r.where(filters, "admin"), skipped)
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
        return Exported(
            path=str(Path(path).absolute()), records=counts["record"], links=counts["link"], skipped=skipped
        )

    @operation("write", example={"path": "memory.jsonl"}, on_disk=True)
    def import_(
        self,
        path: File,
        *,
        space: Space | None = None,
        format: Literal["remanent"] | None = None,
        dry_run: bool = False,
    ) -> Imported:
        """Read an export into the store. A second run adds nothing, and what was erased stays erased.

        Args:
            path: The file to read.
            space: Put the records here, not in the spaces that they came from. Several keep their layout beneath it.
            format: The file's format; detected by default.
            dry_run: Only count.
        """
        caller = self._call.caller
        source = archive.Archive(Path(path))
        held = Counter(entry.space for entry in source if isinstance(entry, archive.RecordEntry))
        if space is None and not all(caller.may("write", name) for name in held) and caller.bound != ROOT:
            space = caller.bound
        shared = common_parent(held)
        intake = archiving.Intake((shared, space) if space not in (None, shared) and space else None)
        for name in held:
            caller.require("write", intake.space(name))

        entries = iter(source)
        batches = iter(lambda: list(islice(entries, _BATCH)), [])
        if dry_run:
            with self._call.write(dry_run=True) as w:
                for batch in batches:
                    intake.take(w, batch)
        for batch in batches:
            with self._call.write() as w:
                intake.take(w, batch)
            if self._call.progress:
                self._call.progress("Importing", intake.added["record"] + intake.duplicates, held.total())
        if not source.complete:
            self._call.degraded.append("The file is cut short or has lost lines. What it still holds was read.")
        if lost := source.skipped.total():
            self._call.degraded.append(f"{counted(lost, 'line')} could not be read; `skipped` says why.")
        if intake.restamped:
            self._call.degraded.append(
                f"{counted(intake.restamped, 'record')} now bear your name: only an admin can keep others'."
            )
        return Imported(
            format=archive.FORMAT,
            added=intake.added["record"],
            duplicates=intake.duplicates,
            links=intake.added["link"],
            skipped=source.skipped + intake.skipped,
            dry_run=dry_run,
        )
