"""One virtual environment for each product, kept between runs."""

import sys
from pathlib import Path

from benchmarks.peers.commands import ROOT, Failed, run

REQUIREMENTS = {
    "remanent": [str(ROOT)],
    "mem0": ["mem0ai==2.2.1", "fastembed==0.10.0"],
    "mempalace": ["mempalace==3.11.0", "chromadb==1.5.9", "tokenizers==0.23.3"],
    "hindsight": ["hindsight-api==1.1.0", "dateparser==1.4.2", "torch==2.13.0"],
}


def install(product: str, environments: Path) -> Path:
    """Remanent's wheel is built and installed on every run; the rest only when the requirements change."""
    folder = environments.resolve() / product
    pip = (folder / "bin" / "python", "-m", "pip", "install", "-q")
    stamp = folder / "requirements.txt"
    wanted = "\n".join(REQUIREMENTS[product]) + "\n"
    if product == "remanent":
        wanted += (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    if not stamp.exists() or stamp.read_text(encoding="utf-8") != wanted:
        if folder.exists() and not (folder / "pyvenv.cfg").exists():
            raise Failed(f"{folder} is in the way, and is no virtual environment.")
        print(f"installing {product}", file=sys.stderr)
        run(sys.executable, "-m", "venv", "--clear", folder)
        run(*pip, *REQUIREMENTS[product])
        stamp.write_text(wanted, encoding="utf-8")
    elif product == "remanent":
        run(*pip, "--force-reinstall", "--no-deps", ROOT)
    return folder


def installed_bytes(folder: Path) -> int:
    """The product and its dependencies, without the installers that every environment starts with."""
    (packages,) = folder.glob("lib/*/site-packages")
    installers = ("pip", "setuptools", "pkg_resources")
    kept = [entry for entry in packages.iterdir() if entry.name.split("-")[0] not in installers]
    return sum(path.stat().st_size for entry in kept for path in (entry, *entry.rglob("*")) if path.is_file())
