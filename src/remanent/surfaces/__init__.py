"""The interfaces for callers outside Python: the command line, MCP, HTTP, the web page and coding agents' hooks."""
