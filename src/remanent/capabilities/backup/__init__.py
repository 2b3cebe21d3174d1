"""Copying a whole store: to a backup, back from one, or to another database."""
