"""Finding the home folder, with minimal imports: the command line needs it before it knows what else to load."""

import os


def find_home(named: str | None) -> str:
    """Return the home folder. `named` is the value of REMANENT_HOME, which overrides the platform's default."""
    if named:
        return os.path.abspath(os.path.expanduser(named))
    import platformdirs

    return platformdirs.user_data_dir("remanent", appauthor=False)
