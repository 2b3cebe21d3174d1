"""Renews docs/ui.png from a made-up project. Run it as: python -m tests.surfaces.ui.picture"""

import tempfile

from playwright.sync_api import sync_playwright

from benchmarks import browser
from remanent import Memory
from tests.helpers import ROOT, said
from tests.surfaces.ui.tab import Tab

SAID = {
    "2026-03-02": [
        "Always run the tests before you commit.",
        "Never commit straight to main.",
        "Our job queue runs on Redis.",
        "We decided to keep prices as integer cents, never floats.",
    ],
    "2026-03-19": [
        "Good, but no, use pnpm instead of npm. Then add zod.",
        "Stop adding those JSDoc blocks to private functions.",
        "Prices always include VAT in our shop.",
        "Let's put a pin in the CSV export for now.",
    ],
    "2026-04-14": ["We moved the job queue from Redis to Postgres."],
}
LESSON = "The flaky checkout test was caused by a shared port; giving each test its own port fixed it."


def main():
    with tempfile.TemporaryDirectory() as home:
        with Memory(home=home, space="shop", require_model=True) as memory:
            for day, texts in SAID.items():
                memory.capture([said(text, at=f"{day}T10:00:00Z") for text in texts], session=day)
            memory.capture([said(LESSON, "assistant", at="2026-04-02T10:00:00Z")], session="flaky")
        with (
            sync_playwright() as playwright,
            browser.launch(playwright) as chromium,
            browser.Running(["--space", "shop"], {"REMANENT_HOME": home}) as server,
        ):
            tab = Tab(chromium.new_context(viewport={"width": 1200, "height": 880}), server.link)
            tab.line("moved the job queue")
            tab.page.mouse.move(0, 0)
            tab.page.screenshot(path=ROOT / "docs" / "ui.png")


if __name__ == "__main__":
    main()
