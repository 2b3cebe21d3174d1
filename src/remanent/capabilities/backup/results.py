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
    erased_again: int = 0
    """How many of the backup's records had been erased since, and so did not come back."""
    revoked_again: int = 0
    suspended: int = 0
    """How many tokens are off until `token_renew`, because nothing says whether they had been revoked."""


class RewindResult(Result):
    chains: int


class MigrateResult(Result):
    database: str
    records: int
    events: int

    def render(self, paint: Paint) -> str:
        copied = f"Copied {counted(self.records, 'record')} and {counted(self.events, 'event')} to {self.database}."
        return f"{copied}\nTo use the copy, set REMANENT_DB to its address, or `db` in config.toml."
