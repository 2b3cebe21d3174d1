"""Skills: procedures in the Agent Skills format, stored as signed versions so that agents can share them."""
