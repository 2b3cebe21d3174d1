"""A `get` through the command line at 5,000 bound records, against Proof's own program on the same files."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks import harness, startup
from benchmarks.fictional import Project
from benchmarks.flatbread import Flatbread
from remanent import Memory

RUNS = 7


@contextmanager
def repository(scale: int) -> Iterator[tuple[Project, Path, dict[str, str]]]:
    """The fictional project, bound in a new Git repository, and the environment in which commands find its store."""
    with tempfile.TemporaryDirectory() as home:
        folder, address = Path(home, "ferries"), {"db": f"{home}/memory.db", "home": home}
        subprocess.run(["git", "init", "-q", folder], check=True)
        with Memory(**address, project=folder, require_model=True) as memory:
            project = Project(memory)
            project.build(scale)
            memory.bind(folder / ".flatbread-proof")
            memory.index()
            yield project, folder, startup.environment_for(address)


def main() -> None:
    with startup.installed() as programs, repository(10) as (project, folder, environment):
        flatbread = Flatbread(folder)
        refs = [project.memory.get(question.evidence[0]).record.ref for question in project.questions[:RUNS]]

        def ours(ref: str) -> None:
            command = [programs / "remanent", "get", ref]
            subprocess.run(command, check=True, capture_output=True, env=environment, cwd=folder)

        def theirs(ref: str) -> None:
            if f"### {ref}" not in flatbread.read("get", ref):
                raise SystemExit(f"flatbread did not find {ref}.")

        def by_turns() -> list[float]:
            ours(refs[0])
            pairs = [(harness.milliseconds(ours, ref), harness.milliseconds(theirs, ref)) for ref in refs]
            mine, other = map(median, zip(*pairs, strict=True))
            return [mine, other, other / mine]

        rows = [["Alone", *by_turns()]]
        with startup.serving(programs, environment):
            rows.append(["With a server", *by_turns()])
        heading = f"`get` among {project.memory.stats().records:,} files"
    harness.table([heading, "Remanent, p50 ms", "flatbread 1.2.0, ms", "Times faster"], rows)


if __name__ == "__main__":
    main()
