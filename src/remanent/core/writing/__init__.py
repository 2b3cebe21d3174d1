"""Storing new records."""
