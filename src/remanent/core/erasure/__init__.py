"""Permanently deleting records, and every copy of their text."""
