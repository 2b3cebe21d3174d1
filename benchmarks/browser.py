"""Running `remanent ui` and a headless Chromium, for the page's benchmark and its tests."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from playwright.sync_api import Browser, Playwright

_QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


def launch(playwright: Playwright) -> Browser:
    flags = ["--no-first-run", *(f"--disable-{feature}" for feature in _QUIET)]
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


class Running:
    def __init__(self, arguments: Sequence[object], environment: Mapping[str, str]) -> None:
        command = [str(Path(sys.executable).with_name("remanent")), "ui", "--no-browser", *map(str, arguments)]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env={**os.environ, **environment}
        )
        self.link = self.process.stdout.readline().strip()
        self.url = self.link.partition("/#")[0]

    def new_link(self) -> str:
        print(file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self.process:
            self.process.kill()
