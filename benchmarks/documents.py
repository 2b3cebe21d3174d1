"""What following 5,000 documents adds to a hook's time, and the memory that importing a large export takes."""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path

from benchmarks import harness, sessions, startup
from remanent import Memory

DOCUMENTS, PROMPTS = 5000, 100


def hooks(folder: Path) -> None:
    """Two stores hold the same passages. One follows them, and the other was unbound, so it checks nothing."""
    chance = random.Random(0)
    manual = " ".join(page.read_text() for page in sorted(Path(__file__).parent.parent.glob("docs/*.md")))
    words = sorted({word for word in manual.split() if word.isalpha()})
    bodies = [" ".join(chance.choices(words, k=25)) for _ in range(DOCUMENTS)]
    subprocess.run(["git", "init", "-q", project := folder / "project"], check=True)
    for number, body in enumerate(bodies):
        (project / str(number % 100)).mkdir(exist_ok=True)
        (project / str(number % 100) / f"{number}.md").write_text(f"# Page {number}\n{body}\n")
    with ExitStack() as stack:
        clients = []
        for name in ("followed", "unbound"):
            address = {"home": f"{folder}/{name}", "db": f"{folder}/{name}/memory.db"}
            with Memory(**address, project=project, require_model=True, background=False) as memory:
                print(f"Imported in {harness.milliseconds(memory.import_, project) / 1000:.1f} s")
                memory.index()
                if name == "unbound":
                    memory.unbind()
            environment = startup.environment_for(address, REMANENT_HOOK_SECONDS="60", REMANENT_HELPER_SECONDS="0")
            stack.enter_context(startup.serving(sessions.PROGRAMS, environment))
            clients.append(sessions.Client(project, environment))

        def ask(client: sessions.Client, number: int) -> None:
            if f"{number}.md" not in client.hook("UserPromptSubmit", str(uuid.uuid4()), prompt=bodies[number]):
                raise SystemExit(f"The hook did not quote document {number}.")

        taken = harness.by_turns([lambda number, client=client: ask(client, number) for client in clients], PROMPTS)
    (followed, slow), (unbound, slow_unbound) = map(harness.percentiles, taken)
    rows = [["p50", followed, unbound, followed / unbound], ["p95", slow, slow_unbound, slow / slow_unbound]]
    harness.table(["Hook, ms", "Followed", "Not followed", "Ratio"], rows)


def peak_megabytes(folder: Path, megabytes: int) -> float:
    """Import a ChatGPT export of this size, most of which is tool output, as in real ones."""
    with (export := folder / "conversations.json").open("w") as file:
        for number in range(megabytes * 10):
            nodes = {
                str(place): {
                    "parent": str(place - 1),
                    "message": {"author": {"role": role}, "content": {"parts": [f"{number} {place} word " * size]}},
                }
                for place, (role, size) in enumerate([("user", 10), ("tool", 8300), ("assistant", 60)])
            }
            file.write(("," if number else "[") + json.dumps({"id": str(number), "mapping": nodes}))
        file.write("]")
    program = (
        "import sys, remanent; remanent.Memory(sys.argv[1], home=sys.argv[2], background=False).import_(sys.argv[3])"
    )
    subprocess.run([sys.executable, "-c", program, folder / f"{megabytes}.db", folder, export], check=True)
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        harness.table(
            ["Export, MB", "Peak memory, MB"], [[size, peak_megabytes(Path(folder), size)] for size in (100, 1100)]
        )
        hooks(Path(folder))


if __name__ == "__main__":
    main()
