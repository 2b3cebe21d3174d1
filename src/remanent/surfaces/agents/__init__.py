"""Automatic memory for coding agents: client set-up, hooks, and capture from their logs."""
