"""The results of copying a store."""

from remanent.model.cards import Paint
from remanent.model.results import Result
from remanent.model.text import counted


class BackupResult(Result):
    path: str
    records: int
    events: int


class RecoverResult(BackupResult):
    previous: str | None
    """The path of a file that holds the store as it was before the recovery."""


class RewindResult(Result):
    chains: int


class MigrateResult(Result):
    database: str
    records: int
    events: int

    def render(self, paint: Paint) -> str:
        copied = f"Copied {counted(self.records, 'record')} and {counted(self.events, 'event')} to {self.database}."
        return f"{copied}\nTo use the copy, set REMANENT_DB to its address, or `db` in config.toml."
