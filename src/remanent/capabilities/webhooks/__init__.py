"""Posting the journal's events to other systems."""
