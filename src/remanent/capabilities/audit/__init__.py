"""Reading the journal, and replacing the keys that sign it."""
