"""Records, kinds, relations, callers and argument types. Nothing here does I/O."""
