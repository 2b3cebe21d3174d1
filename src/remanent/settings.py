"""Settings: an argument, else an environment variable, else `config.toml`, else the default."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from remanent.model.errors import InvalidArgument
from remanent.model.text import quoted, suggest

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_TYPES = {"db": str, "space": str, "model": str, "offline": bool, "require_model": bool, "weights": str}
_BOOLEANS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)


def find_home(environ: Mapping[str, str]) -> Path:
    if named := environ.get("REMANENT_HOME"):
        return Path(named).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("remanent", appauthor=False)


@dataclass(frozen=True)
class Settings:
    home: Path
    db: str
    space: str | None = None
    model: str = DEFAULT_MODEL
    offline: bool = False
    require_model: bool = False
    weights: str | None = None

    @classmethod
    def load(cls, environ: Mapping[str, str], *, home: Path | None = None, **given: Any) -> "Settings":
        home = home or find_home(environ)
        values: dict[str, Any] = {"db": str(home / "memory.db"), **_from_file(home / "config.toml")}
        for name, expected in _TYPES.items():
            variable = f"REMANENT_{name.upper()}"
            if given.get(name) is not None:
                values[name] = given[name]
            elif text := environ.get(variable):
                if expected is bool and text.lower() not in _BOOLEANS:
                    raise InvalidArgument(f"{variable} is {quoted(text)}.", "Set it to 1 or 0.")
                values[name] = _BOOLEANS[text.lower()] if expected is bool else text
        return cls(home=home, **values)


def _from_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise InvalidArgument(f"Cannot read {path}: {error}.", "Mend or remove the file.") from None
    for name, value in values.items():
        if name not in _TYPES:
            raise InvalidArgument(f"{path} has an unknown setting {quoted(name)}.", suggest(name, _TYPES))
        if not isinstance(value, _TYPES[name]):
            raise InvalidArgument(f"{name} in {path} has the wrong type.", f"Make it a {_TYPES[name].__name__}.")
    if "db" in values and "://" not in values["db"]:
        values["db"] = str(path.parent / Path(values["db"]).expanduser())
    return values
