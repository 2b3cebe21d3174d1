"""Exporting records, and importing our own exports, chats, transcripts, notes and other systems' memories.

An *importer* turns one outside format into *items*, which `importer.py` stores.
"""
