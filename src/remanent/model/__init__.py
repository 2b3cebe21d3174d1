"""Records, kinds, relations and errors. Nothing here does I/O."""
