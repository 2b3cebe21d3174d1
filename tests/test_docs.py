import re
import subprocess
import sys

import pytest

from remanent.model.errors import ERRORS
from remanent.surfaces.reference import reference
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    f"{page.name}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_python_examples_run(name):
    done = subprocess.run([sys.executable, "-c", EXAMPLES[name]], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_reference_is_current():
    assert (ROOT / "docs" / "operations.md").read_text() == reference() + "\n", "run scripts/reference"


def test_every_error_code_is_documented():
    manual = (ROOT / "docs" / "surfaces.md").read_text()
    assert [code for code in ERRORS if f"`{code}`" not in manual] == []
