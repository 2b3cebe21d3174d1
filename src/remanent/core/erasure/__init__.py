"""Deleting records for good, with every copy of their words."""
