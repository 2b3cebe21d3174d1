"""Skills: procedures in the Agent Skills format, stored in signed versions so that agents can hand them on."""
