"""A project's memory follows its repository, and no other."""

import hashlib
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.helpers import only_sqlite, texts
from tests.samples import append, claude

pytestmark = only_sqlite


def git(*arguments):
    settings = ("user.name=T", "user.email=t@example.com", "protocol.file.allow=always")
    subprocess.run(
        ["git", *(word for one in settings for word in ("-c", one)), *arguments], check=True, capture_output=True
    )


@pytest.fixture
def known(db, opened):
    """Makes the repository `api` with one memory, and returns what is known in a folder."""
    git("init", "api")
    git("-C", "api", "commit", "--allow-empty", "-m", "First")
    opened(project="api").remember("Of the API")
    return lambda folder: sorted(texts(opened(project=folder).records()))


def test_a_moved_repository_keeps_its_memory_and_its_old_place_does_not(known):
    shutil.move("api", "moved")
    assert known("moved") == ["Of the API"]
    Path("api").mkdir()
    assert known("api") == []
    git("init", "api")
    assert known("api") == [] and known("moved") == ["Of the API"]


def test_a_renamed_remote_keeps_the_memory_and_a_copy_with_another_remote_has_none(known, opened):
    git("-C", "api", "remote", "add", "origin", "git@example.com:team/api.git")
    opened(project="api").remember("Under the old name")
    git("-C", "api", "remote", "set-url", "origin", "https://example.com/team/service")
    assert known("api") == ["Of the API", "Under the old name"]
    shutil.copytree("api", "other")
    git("-C", "other", "remote", "set-url", "origin", "https://example.com/team/other")
    opened(project="other").remember("Of the other")
    assert known("other") == ["Of the other"] and "Of the other" not in known("api")


def test_a_comment_after_the_url_changes_nothing_and_the_first_releases_space_is_read(known, opened):
    git("init", "clone")
    for folder, comment in (("api", " # ours"), ("clone", "")):
        with Path(folder, ".git/config").open("a") as config:
            config.write(f'[remote "origin"]\n\turl = https://example.com/api{comment}\n')
    opened().remember("Misread", space="api-ours-" + hashlib.sha256(b"example.com/api # ours").hexdigest()[:8])
    opened(project="api").remember("Shared")
    assert known("clone") == ["Shared"] and known("api") == ["Misread", "Of the API", "Shared"]


def test_a_submodule_reads_the_enclosing_project_and_a_nested_repository_does_not(known):
    git("init", "lib")
    git("-C", "lib", "commit", "--allow-empty", "-m", "First")
    git("-C", "api", "submodule", "add", str(Path("lib").absolute()), "vendor/lib")
    git("init", "api/scratch")
    assert known("api/vendor/lib") == ["Of the API"] and known("api/scratch") == []


def test_the_log_of_a_removed_worktree_is_not_copied_to_another_space(known, memory):
    git("-C", "api", "worktree", "add", "../feature")
    append("s1.jsonl", claude("user", "In the worktree", cwd="feature"))
    memory.import_("s1.jsonl")
    append("s1.jsonl", claude("user", "And later", cwd="feature"))
    git("-C", "api", "worktree", "remove", "../feature")
    assert memory.import_("s1.jsonl").added == 1
    assert known("api") == ["And later", "In the worktree", "Of the API"]
