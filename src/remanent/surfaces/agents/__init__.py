"""Memory for coding agents that needs no cooperation from them: set-up, hooks and following their logs."""
