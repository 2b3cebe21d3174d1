"""Skills in the Agent Skills format (agentskills.io): a folder with SKILL.md and whatever files it needs."""

import hashlib
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from remanent.errors import Conflict, InvalidArgument, TooLarge, Unavailable, UnreadableInput
from remanent.model.text import MAX_TEXT, quoted
from remanent.patterns import regex

MAIN = "SKILL.md"

_NAME = regex("(?=.{1,64}$)[a-z0-9]+(?:-[a-z0-9]+)*")
_IGNORED_NAMES = (".git", "__pycache__", ".DS_Store")
_MOST_FILES = 500
_NEEDS = "It needs YAML front matter with a name and a description."


@dataclass(frozen=True)
class Bundle:
    files: dict[str, bytes]
    executable: frozenset[str] = frozenset()

    @property
    def digest(self) -> str:
        """The SHA-256 of each file's path and content, sorted by path, each prefixed with its length as eight bytes."""
        parts = [part for path in sorted(self.files) for part in (path.encode(), self.files[path])]
        return hashlib.sha256(b"".join(len(part).to_bytes(8) + part for part in parts)).hexdigest()

    def describe(self) -> tuple[str, str, str]:
        """Validate SKILL.md, and return the skill's name, description and body."""
        from remanent.files import front_matter  # YAML is slow to import

        try:
            text = self.files[MAIN].decode()
        except (KeyError, UnicodeError):
            raise UnreadableInput(f"{MAIN} is missing, or is not UTF-8.", _NEEDS) from None
        keys, body = front_matter.read_leniently(text)  # as the clients do
        if not keys:
            raise UnreadableInput(f"{MAIN} has no front matter between --- lines.", _NEEDS)
        name, description = keys.get("name"), keys.get("description")
        name = str(name) if isinstance(name, int) else name
        if isinstance(description, list) and all(isinstance(part, str) for part in description):
            description = f"[{', '.join(description)}]"
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise InvalidArgument(
                f"{quoted(str(name))} cannot name a skill.",
                "Use up to 64 lower-case letters, digits and single inner hyphens.",
            )
        if not isinstance(description, str) or not 0 < len(description.strip()) <= 1024:
            raise InvalidArgument(
                "A skill needs a description.", "Say in up to 1,024 characters what it does, and when."
            )
        return name, description.strip(), text[body:].replace("\r\n", "\n").strip("\n")

    def pack(self) -> list[dict[str, Any]]:
        """Return the files as JSON values. Text files are not encoded, so that secrets in them can be masked."""
        return [
            {"path": path, "executable": path in self.executable}
            | ({"hex": content.hex()} if (text := as_text(content)) is None else {"text": text})
            for path, content in sorted(self.files.items())
        ]

    @classmethod
    def unpack(cls, packed: Any) -> "Bundle":
        """Reverse `pack`. Malformed data, as an import may bring, gives an empty bundle, which fails verification."""
        try:
            files = {str(f["path"]): f["text"].encode() if "text" in f else bytes.fromhex(f["hex"]) for f in packed}
            return cls(files, frozenset(f["path"] for f in packed if f.get("executable")))
        except (TypeError, KeyError, ValueError, AttributeError):
            return cls({})


def as_text(content: bytes) -> str | None:
    """Decode a file as UTF-8, or return None if it is binary."""
    try:
        return None if b"\0" in content else content.decode()
    except UnicodeDecodeError:
        return None


def compose(name: str, description: str, body: str, references: dict[str, str]) -> Bundle:
    from remanent.files import front_matter

    main = front_matter.write({"name": name, "description": description}, ("name", "description"), body)
    return Bundle({MAIN: main.encode()} | {path: text.encode() for path, text in references.items()})


def read(folder: Path) -> Bundle:
    """Read a skill's folder. A symbolic link is refused unless it points to a file inside the folder."""
    root = Path(os.path.realpath(folder.parent if folder.name == MAIN else folder))
    if not os.path.isfile(root / MAIN):  # noqa: PTH113 - never raises
        raise UnreadableInput(f"{root} holds no {MAIN}.", "Name a skill's folder.")
    files: dict[str, bytes] = {}
    executable, bytes_left, waiting = set(), MAX_TEXT, [root]
    try:
        while waiting:
            for path in (path for path in waiting.pop().iterdir() if path.name not in _IGNORED_NAMES):
                name = path.relative_to(root).as_posix()
                if path.is_dir() and not path.is_symlink():
                    waiting.append(path)
                    continue
                if not (path.is_file() and path.resolve().is_relative_to(root) and _is_safe(name)):
                    raise InvalidArgument(
                        f"{quoted(name)} is no plain file within the skill's folder.", "Remove it, or copy the file in."
                    )
                if (bytes_left := bytes_left - path.stat().st_size) < 0 or len(files) == _MOST_FILES:
                    raise TooLarge(f"A skill holds at most 1 MiB, in {_MOST_FILES} files.", "Leave out the large ones.")
                files[name] = path.read_bytes()
                executable |= {name} if path.stat().st_mode & 0o100 else set()
    except OSError as error:
        raise UnreadableInput(f"Cannot read {error.filename}: {error.strerror}.", "Check the folder.") from error
    return Bundle(files, frozenset(executable))


def write(bundle: Bundle, path: Path, *, overwrite: bool) -> Path:
    """Write a skill's files to a folder, and return that folder.

    The format requires the folder to have the skill's name, so the name is appended unless `path` ends with it.
    """
    name = bundle.describe()[0]
    target = (path if path.name == name else path / name).absolute()
    if unsafe := [file for file in bundle.files if not _is_safe(file)]:
        raise InvalidArgument(f"The skill's file {quoted(unsafe[0])} would lie outside its folder.", "Do not use it.")
    try:
        if target.parent.exists() and not target.parent.is_dir():
            raise InvalidArgument(f"{target.parent} is not a folder.", "Name a folder of skills.")
        if target.is_symlink() or (target.exists() and (not target.is_dir() or any(target.iterdir()))):
            if target.is_symlink() or not (target / MAIN).is_file() or (target / ".git").exists():
                raise Conflict(f"{target} exists, and is not merely a skill's folder.", "Name another place.")
            if not overwrite:
                raise Conflict(f"{target} exists already.", "Name another place, or set `overwrite` to replace it.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".remanent-") as scratch:
            for file, content in bundle.files.items():
                (draft := Path(scratch, "new", file)).parent.mkdir(parents=True, exist_ok=True)
                draft.touch(0o777 if file in bundle.executable else 0o666, exist_ok=False)
                draft.write_bytes(content)
            if target.exists():
                shutil.move(target, Path(scratch, "old"))
            Path(scratch, "new").rename(target)
    except OSError as error:
        raise Unavailable(f"Cannot write {target}: {error.strerror}.", "Name a path that you can write.") from error
    return target


def _is_safe(path: str) -> bool:
    parts = path.split("/")
    return (
        path.isprintable()
        and "\\" not in path
        and not PureWindowsPath(path).drive
        and not {"", ".", "..", ".git"} & set(parts)
    )
