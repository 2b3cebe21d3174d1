"""Settings, each taken from an argument, else an environment variable, else `config.toml`, else the default."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from remanent.errors import InvalidArgument
from remanent.home import find_home
from remanent.model.guards import Guard
from remanent.model.text import quoted, suggest

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_TYPES: dict[str, type] = {
    **dict.fromkeys(("db", "space", "model", "weights", "token", "answerer", "llm_url", "llm_model", "llm_key"), str),
    **dict.fromkeys(("model_key", "reranker"), str),
    **dict.fromkeys(("offline", "require_model", "private_webhooks"), bool),
    **dict.fromkeys(("llm_calls", "llm_daily_tokens", "llm_timeout", "consolidate_every"), int),
    **dict.fromkeys(("requests_per_second", "requests_at_once"), int),
}
_BOOLEANS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)


@dataclass(frozen=True)
class Settings:
    home: Path
    db: str
    space: str | None = None
    model: str = DEFAULT_MODEL
    model_key: str | None = field(default=None, repr=False)
    reranker: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    offline: bool = False
    require_model: bool = False
    weights: str | None = None
    token: str | None = field(default=None, repr=False)
    answerer: str | None = None
    llm_url: str | None = None
    llm_model: str | None = None
    llm_key: str | None = field(default=None, repr=False)
    llm_calls: int = 50
    llm_daily_tokens: int = 1_000_000
    llm_timeout: int = 120
    consolidate_every: int = 300
    requests_per_second: int = 200
    requests_at_once: int = 64
    private_webhooks: bool = False
    guards: tuple[Guard, ...] = ()
    libpq: str = field(default="", repr=False)
    """The `PG*` environment variables, as one string. They fill in whatever a PostgreSQL URL leaves out."""

    @property
    def is_remote(self) -> bool:
        return self.db.startswith(("http://", "https://"))

    def identity(self, folder: Path) -> tuple[str, ...]:
        """Return the settings that two processes must share to answer alike. Relative paths start from `folder`."""

        def absolute(name: str) -> str:
            return str((folder / Path(name).expanduser()).resolve())

        model = absolute(self.model) if Path(absolute(self.model)).is_dir() else self.model
        return (
            self.db + self.libpq if "://" in self.db else absolute(self.db),
            model,
            self.reranker,
            repr(self.guards),
            absolute(self.weights) if self.weights else "",
        )

    @classmethod
    def load(cls, environ: Mapping[str, str], *, home: Path | None = None, **given: Any) -> "Settings":
        home = home or Path(find_home(environ.get("REMANENT_HOME")))
        values: dict[str, Any] = {"db": str(home / "memory.db"), **_from_file(home / "config.toml")}
        for name, expected in _TYPES.items():
            variable = f"REMANENT_{name.upper()}"
            if given.get(name) is not None:
                values[name] = given[name]
            elif text := environ.get(variable):
                if expected is bool and text.lower() not in _BOOLEANS:
                    raise InvalidArgument(f"{variable} is {quoted(text)}.", "Set it to 1 or 0.")
                if expected is int and not text.isdecimal():
                    raise InvalidArgument(f"{variable} is {quoted(text)}.", "Set it to a whole number.")
                values[name] = _BOOLEANS[text.lower()] if expected is bool else expected(text)
        if values.get("answerer") not in (None, "rules", "endpoint", "agent"):
            raise InvalidArgument(
                f"There is no answerer {quoted(values['answerer'])}.", "Choose rules, endpoint or agent."
            )
        libpq = sorted((name, value) for name, value in environ.items() if name.startswith("PG"))
        return cls(home=home, libpq=repr(libpq), **values)


def _from_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise InvalidArgument(f"Cannot read {path}: {error}.", "Mend or remove the file.") from None
    try:
        guards = tuple(Guard(**table) for table in values.pop("guards", ()))
    except TypeError:
        raise InvalidArgument(
            f"A guard in {path} is not valid.",
            "Give each [[guards]] `events` and `run`; it may have `space`, `timeout` and `name`.",
        ) from None
    for name, value in values.items():
        if name not in _TYPES:
            raise InvalidArgument(f"{path} has an unknown setting {quoted(name)}.", suggest(name, _TYPES))
        if not isinstance(value, _TYPES[name]):
            raise InvalidArgument(f"{name} in {path} has the wrong type.", f"Make it a {_TYPES[name].__name__}.")
    if "db" in values and "://" not in values["db"]:
        values["db"] = str(path.parent / Path(values["db"]).expanduser())
    return values | {"guards": guards}
