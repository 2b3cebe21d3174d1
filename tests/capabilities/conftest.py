from pathlib import Path

import pytest

from tests.projects import git


@pytest.fixture
def repository():
    git(".", "init", "-q", "-b", "main")
    git(".", "remote", "add", "origin", "https://example.com/acme/api.git")
    Path("README.md").write_text("An API\n")
    git(".", "add", "-A")
    git(".", "commit", "-qm", "Start")
    return Path.cwd()


@pytest.fixture(params=["unbound", "bound"])
def team(request, memory):
    """A store with one effort, whose rules must be the same with a folder as without."""
    if request.param == "bound":
        memory.bind("folder")
    memory.remember("Move billing to a queue", kind="effort", data={"slug": "billing"})
    yield memory
    assert memory.verify().problems == []
