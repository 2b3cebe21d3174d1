"""Passing things on: messages between principals, and copies of a record in another space."""
