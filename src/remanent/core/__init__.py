"""The core, which reads and writes records and links, and imports no capability."""
