import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from benchmarks.browser import Running, launch
from tests.helpers import skip
from tests.surfaces.ui.tab import Tab


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        skip("there is no chromium on the PATH")
    with sync_playwright() as playwright, launch(playwright) as launched:
        yield launched


@pytest.fixture
def ui():
    """Starts `remanent ui`, and ends it when the test does."""
    with ExitStack() as stack:
        yield lambda *arguments, **environment: stack.enter_context(Running(arguments, environment))


@pytest.fixture
def visit(browser, ui):
    """Opens a link in a fresh profile. The test fails if the page logs an error or asks anything of another host."""
    tabs = []

    def open_tab(link):
        tabs.append(Tab(browser.new_context(), link))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.context.close()
    assert [fault for tab in tabs for fault in tab.faults] == []
