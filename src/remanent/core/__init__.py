"""Records, links and the paths by which they are read and written. It imports no capability."""
