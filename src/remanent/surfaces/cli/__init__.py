"""The `remanent` command."""
