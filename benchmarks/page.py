"""How long each view of `remanent ui` takes to be drawn whole, at 100,000 records against 10,000.

A timing runs in the page, from the change of address to the first frame in which nothing is still loading. The stores
are copies of those of `benchmarks.scale`, each given the same effort, stale records and contradiction to show, and
1,000 more spaces.
"""

import argparse
import random
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from urllib.parse import quote

from playwright.sync_api import sync_playwright

from benchmarks import browser, data, harness, large, scale
from remanent import Memory

SIZES = [10_000, 100_000]
ROUNDS = 21
SPACES = 1000

_DRAW = """async (address) => {
  const start = performance.now();
  await new Promise((done) => { addEventListener("hashchange", done, { once: true }); location.hash = address; });
  do await new Promise(requestAnimationFrame); while (document.querySelector("[aria-busy]"));
  if (document.querySelector("[role=alert]")) throw new Error(document.body.innerText);
  return performance.now() - start;
}"""


def furnish(memory: Memory, questions: list[str]) -> dict[str, list[str]]:
    """Each view's address for each round."""
    effort = memory.remember("Plan the trip", kind="effort").record.id
    turns = [turn.id for turn in memory.records(kinds=["turn"], limit=ROUNDS).records]
    decisions = []
    for number, turn in enumerate(turns):
        fact = memory.remember(f"The ferry leaves at gate {number}", kind="fact", derives_from=[turn]).record.id
        written = memory.remember(f"Meet at gate {number}", kind="decision", effort=effort, derives_from=[fact])
        decisions.append(written.record.id)
        memory.revise(fact, text=f"The ferry leaves at pier {number}")
    sides = [{"entity": "ferry", "property": "port", "value": port} for port in ("Kiel", "Oslo")]
    memory.compare(*(memory.remember(f"It sails from {s['value']}", kind="fact", data=s).record.id for s in sides))
    for number in range(SPACES):
        memory.remember(f"Project {number} is built with make", kind="fact", space=f"projects/{number}")
    memory.index()
    return {
        "What is known": ["known"] * ROUNDS,
        "The same, with a prompt": [f"known?prompt={quote(question)}" for question in questions],
        "A conversation": [f"conversation/{id}" for id in turns],
        "Newest records": ["search"] * ROUNDS,
        "Search": [f"search?q={quote(question)}" for question in questions],
        "A stale record": [f"record/{id}" for id in decisions],
        "A turn": [f"record/{id}" for id in turns],
        "Efforts": ["efforts"] * ROUNDS,
        "An effort": [f"efforts/{effort}"] * ROUNDS,
        "Review": ["review"] * ROUNDS,
        "Journal": ["journal"] * ROUNDS,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds locomo.json and beam/")
    parser.add_argument("folder", type=Path, help="where the stores are built and kept")
    arguments = parser.parse_args()
    conversations = data.load(arguments.data)
    questions = random.Random(0).sample([q.text for talk in conversations for q in talk.questions], ROUNDS)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    embedder = large.Perturbed(conversations, arguments.folder / "sentences.npy")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=arguments.folder)))
        chromium = stack.enter_context(browser.launch(stack.enter_context(sync_playwright())))
        tabs = []
        for size, store in scale.build(arguments.folder, embedder, SIZES).items():
            home = shutil.copytree(store, scratch / str(size))
            with scale.opened(home, embedder) as memory:
                views = furnish(memory, questions)
            server = stack.enter_context(browser.Running(["--db", home / "memory.db"], {"REMANENT_HOME": str(home)}))
            page = chromium.new_page()
            page.goto(server.link)
            page.wait_for_selector(".lines")
            tabs.append((page, views))
        rows = []
        for view in tabs[0][1]:
            taken: list[list[float]] = [[] for _ in tabs]
            for number in range(ROUNDS):
                for (page, views), times in zip(tabs, taken, strict=True):
                    page.evaluate(_DRAW, "#/nowhere")
                    times.append(page.evaluate(_DRAW, f"#/{views[view][number]}"))
            small, big = map(median, taken)
            rows.append([view, round(small), round(big), f"{big / small:.2f}"])
    harness.table(["p50, ms", *(f"At {size:,}" for size in SIZES), "Ratio"], rows)


if __name__ == "__main__":
    main()
