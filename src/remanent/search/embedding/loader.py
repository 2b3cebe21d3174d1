"""Loading a model once, in such a way that neither a slow download nor a failure blocks other work."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from remanent.background import forking
from remanent.errors import ModelUnavailable
from remanent.search.embedding import hub

log = logging.getLogger("remanent")

T = TypeVar("T")

_RETRY_SECONDS = 60.0


class Loader(Generic[T]):
    def __init__(self, what: str, name: str, load: Callable[[], T | None], remedy: str, *, offline: bool) -> None:
        """`load` returns None while the model is not on disk. `remedy` is the hint that says how to download it."""
        self._what, self._open, self._remedy = what, load, remedy
        self._offline = offline
        self._lock = threading.Lock()
        self._download: threading.Thread | None = None
        self._failure: tuple[float, ModelUnavailable] | None = None
        self.loaded: T | None = None
        self.name = name

    @property
    def awaits_first_use(self) -> bool:
        """Nothing is wrong with the model, and the first call that needs it will download it."""
        return not (self.loaded or self._offline or self._failure)

    def prepare(self) -> None:
        """Import the downloader's dependencies that have fork hooks, which is not safe on a background thread."""
        forking.run_before_hooks_of(*["filelock"] * (not hub.at_hand(self.name)))  # huggingface_hub uses it

    def get(self, download_wait: float | None) -> T:
        """Return the model, downloading it if it is not on disk.

        `download_wait` is the seconds to wait for the download. None waits until it ends, and 0 does not start it.
        """
        if self.loaded:
            return self.loaded
        self.prepare()
        with forking.delayed(), self._lock:
            if not (self._download and self._download.is_alive()):
                if model := self._load():
                    return model
                if self._offline or download_wait == 0:
                    raise ModelUnavailable(
                        f"The {self._what} {self.name} has not been downloaded.",
                        "Allow downloads, or name a model folder." if self._offline else self._remedy,
                    )
                self._download = threading.Thread(target=self._fetch, name="remanent-download", daemon=True)
                self._download.start()
            download = self._download
        download.join(download_wait)
        with forking.delayed(), self._lock:
            if not download.is_alive() and (model := self._load()):
                return model
        raise ModelUnavailable(f"The {self._what} {self.name} is still downloading.")

    def _load(self) -> T | None:
        if self.loaded:
            return self.loaded
        if self._failure and time.monotonic() < self._failure[0]:
            raise ModelUnavailable(self._failure[1].message, self._failure[1].hint)
        try:
            self.loaded = self._open()
        except Exception as error:  # ONNX Runtime and tokenizers raise plain Exception for a bad file
            raise self._fail(
                "load", error, "Check the model's name, or remove its files to fetch them again."
            ) from error
        return self.loaded

    def _fetch(self) -> None:
        log.info("Downloading the %s %s, once.", self._what, self.name)
        try:
            hub.download(self.name)
        except Exception as error:  # noqa: BLE001 - kept for `get`, which raises it in the caller's thread
            self._fail("download", error, "Check the network, or name a model folder.")

    def _fail(self, step: str, error: Exception, hint: str) -> ModelUnavailable:
        if not isinstance(error, ModelUnavailable):
            cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
            error = ModelUnavailable(f"Cannot {step} the {self._what} {self.name}: {cause}.", hint)
        self._failure = time.monotonic() + _RETRY_SECONDS, error
        return error
