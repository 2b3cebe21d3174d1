"""The home folder. This imports next to nothing, because the command line asks before it knows what else it needs."""

import os


def find_home(named: str | None) -> str:
    """`named` is the value of REMANENT_HOME."""
    if named:
        return os.path.abspath(os.path.expanduser(named))
    import platformdirs

    return platformdirs.user_data_dir("remanent", appauthor=False)
