"""Choosing and ordering the records that answer a query."""
