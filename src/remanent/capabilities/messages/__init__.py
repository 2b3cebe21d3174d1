"""Sending messages between principals, and copying a record into another space."""
