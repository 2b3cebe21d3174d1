"""Who may use a server. A *principal* is a person or an agent, and proves who they are with a *token*."""
