"""Syncing spaces between stores.

A *peer* is another store whose key is trusted. A *bundle* is a signed file or message that holds journal events.
"""
