"""The HTTP interface, and the server that `remanent serve` runs."""
