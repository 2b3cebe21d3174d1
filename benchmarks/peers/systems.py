"""The systems that are compared, and how each is set up in a temporary home."""

import shutil
import socket
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from huggingface_hub.constants import HF_HUB_CACHE

from benchmarks.peers import models
from benchmarks.peers.commands import ROOT, Failed, run

THREADS = 2

_FOR_ALL = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(THREADS)),
    **dict.fromkeys(("HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "ORT_DISABLE_TELEMETRY", "DO_NOT_TRACK"), "1"),
    "LANG": "C.UTF-8",
}
_STOP_WORDS = """a about after again all also am an and any are as at be because been before being both but by can could
d did do does doing during each for from had has have having he her here hers him his how i if in into is it its just ll
m me more most my no nor not now of off on only or other our out over re s she should so some such t than that the their
them then there these they this those through to too under until up ve very was we were what when where which while who
whom why will with would you your"""


@dataclass
class Setup:
    """What a system's processes start with."""

    programs: Path
    home: Path
    cleanup: ExitStack
    variables: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    mcp_url: str | None = None
    """Where the MCP server listens, unless it speaks on its standard streams."""

    @property
    def environment(self) -> dict[str, str]:
        return _FOR_ALL | {"HOME": str(self.home), "PATH": f"{self.programs}:/usr/bin:/bin"} | self.variables


@dataclass(frozen=True)
class System:
    """One store, written once and asked in each of its modes."""

    title: str
    product: str
    modes: tuple[str, ...]
    prepare: Callable[[Setup], None]
    mcp_command: tuple[str, ...] = ()
    starts: int = 9
    """How often its MCP server is timed."""


def _remanent(setup: Setup) -> None:
    models.embedder()
    setup.variables |= {"HF_HUB_CACHE": HF_HUB_CACHE, "REMANENT_MODEL": models.EMBEDDER}


def _mem0_dense(setup: Setup) -> None:
    """Without BM25's files mem0 searches vectors alone, as it does when installed without its extras."""
    cache = setup.home / "fastembed"
    models.copy_embedder(models.snapshot(cache, "Qdrant/all-MiniLM-L6-v2-onnx"))
    setup.variables |= {"MEM0_TELEMETRY": "False", "FASTEMBED_CACHE_PATH": str(cache)}


def _mem0(setup: Setup) -> None:
    _mem0_dense(setup)
    folder = models.snapshot(setup.home / "fastembed", "Qdrant/bm25")
    try:
        shutil.copytree(models.fetch("Qdrant/bm25", "*.txt", "config.json"), folder, dirs_exist_ok=True)
    except Failed as failure:
        setup.notes.append(f"a short English stop list stood in for that of its BM25, since {failure}")
        listing = "from fastembed.sparse.bm25 import supported_languages; print(*supported_languages)"
        for language in run(setup.programs / "python", "-c", listing).split():
            (folder / f"{language}.txt").touch()
        (folder / "config.json").write_text("{}", encoding="utf-8")
        (folder / "english.txt").write_text("\n".join(_STOP_WORDS.split()), encoding="utf-8")


def _mempalace(setup: Setup) -> None:
    models.copy_embedder(setup.home / ".cache/chroma/onnx_models/all-MiniLM-L6-v2/onnx")
    setup.variables |= {
        "ANONYMIZED_TELEMETRY": "False",
        "MEMPALACE_PALACE_PATH": str(setup.home / "palace"),
        "MEMPALACE_EMBEDDING_MODEL": "minilm",
        "MEMPALACE_EMBEDDING_THREADS": str(THREADS),
    }


def _mempalace_exact(setup: Setup) -> None:
    _mempalace(setup)
    setup.variables["MEMPALACE_BACKEND"] = "sqlite_exact"


def _hindsight(setup: Setup) -> None:
    # Not within the home, which PostgreSQL's user may not be allowed to enter.
    folder = Path(tempfile.mkdtemp(prefix="remanent-peers-postgres."))
    setup.cleanup.callback(_remove_postgres, folder)
    url = run(ROOT / "scripts/postgres", "start", folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "DATABASE_URL": url,
        "HOST": "127.0.0.1",
        "PORT": port,
        "LOG_LEVEL": "warning",
        "LLM_PROVIDER": "none",
        "EMBEDDINGS_PROVIDER": "onnx",
        "EMBEDDINGS_ONNX_MODEL_ID": models.EMBEDDER,
        "EMBEDDINGS_ONNX_MODEL_PATH": models.embedder() / "onnx/model.onnx",
        "EMBEDDINGS_ONNX_TOKENIZER_NAME_OR_PATH": models.embedder(),
        "EMBEDDINGS_ONNX_MAX_TOKENS": 256,
        "EMBEDDINGS_ONNX_QUERY_PREFIX": "",
        "EMBEDDINGS_ONNX_PASSAGE_PREFIX": "",
        "RERANKER_LOCAL_MODEL": models.reranker(),
        "RERANKER_LOCAL_BUCKET_BATCHING": "true",
        "RERANKER_MAX_CANDIDATES": 50,
    }
    setup.variables |= {f"HINDSIGHT_API_{name}": str(value) for name, value in settings.items()}
    setup.variables |= {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "FASTMCP_CHECK_FOR_UPDATES": "off",
        "PEERS_POSTGRES_PID": (folder / "data/postmaster.pid").read_text(encoding="utf-8").split()[0],
    }
    setup.mcp_url = f"http://127.0.0.1:{port}/mcp"


def _remove_postgres(folder: Path) -> None:
    if (folder / "url").exists():
        run(ROOT / "scripts/postgres", "remove", folder)
    else:
        shutil.rmtree(folder)


SYSTEMS = {
    "remanent": System("Remanent", "remanent", ("hybrid", "keyword"), _remanent, ("remanent", "mcp")),
    "mem0": System("mem0", "mem0", ("vectors and BM25",), _mem0),
    "mem0-dense": System("mem0 without BM25", "mem0", ("vectors",), _mem0_dense),
    "mempalace": System(
        "MemPalace on Chroma",
        "mempalace",
        ("union", "default", "BM25 fallback"),
        _mempalace,
        ("mempalace-mcp",),
    ),
    "mempalace-exact": System("MemPalace on SQLite", "mempalace", ("default",), _mempalace_exact, ("mempalace-mcp",)),
    "hindsight": System(
        "Hindsight", "hindsight", ("reranked", "not reranked"), _hindsight, ("hindsight-api",), starts=3
    ),
}
