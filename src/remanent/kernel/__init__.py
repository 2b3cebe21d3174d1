"""The one read policy and the one write path."""
