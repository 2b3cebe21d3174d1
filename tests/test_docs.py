import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import click
import pytest

from remanent import results
from remanent.errors import ERRORS
from remanent.surfaces.cli import main
from remanent.surfaces.cli.reference import reference, results_module
from tests.helpers import REMANENT, ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLES = {
    f"{page.name}-{number}": code
    for page in PAGES
    if page.parent.name != "guides" and page.name != "README.md"  # test_guides.py runs those
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}
SHELL = {page.name: "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)) for page in PAGES}


@pytest.mark.parametrize("page", ["projects.md", "store.md"])
def test_shell_examples_run(page, tmp_path):
    (tmp_path / "user" / ".cursor").mkdir()
    Path("src").mkdir()
    Path("src/queue.py").write_text("class Queue:\n    def send(self):\n        pass\n")
    path = f"{Path(REMANENT).parent}{os.pathsep}{os.environ['PATH']}"
    script = (
        f"git init -q; git add src; git -c user.name=test -c user.email=test@localhost commit -qm Start\n{SHELL[page]}"
    )
    done = subprocess.run(
        ["sh", "-ec", script], input="", capture_output=True, text=True, env=os.environ | {"PATH": path}
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_command_in_the_manual_parses():
    lines = re.findall(r"^remanent (.*)", "".join(SHELL.values()).replace("\\\n", " "), re.MULTILINE)
    assert len(lines) > 20
    for line in lines:
        name, *arguments = shlex.split(re.sub(r" [<>|] .*", "", line), comments=True)
        command = main.remanent.get_command(click.Context(main.remanent), name)
        command.make_context(name, arguments, obj=SimpleNamespace(console=SimpleNamespace()))


def test_every_link_in_the_manual_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], (
                    f"{page.name}: {anchor}"
                )


@pytest.mark.parametrize("name", EXAMPLES)
def test_python_examples_run(name):
    done = subprocess.run([sys.executable, "-c", EXAMPLES[name]], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_reference_is_current():
    assert (ROOT / "docs" / "operations.md").read_text() == reference() + "\n", "run scripts/reference"


def test_every_result_type_is_exported():
    assert sorted(re.findall(r"import (\w+)", results_module())) == sorted(results.__all__), "run scripts/reference"


def test_every_error_code_is_documented():
    manual = (ROOT / "docs" / "surfaces.md").read_text()
    assert [code for code in ERRORS if f"`{code}`" not in manual] == []
