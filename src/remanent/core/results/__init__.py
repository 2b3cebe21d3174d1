"""The results of the core's operations: each class defines the JSON object for every surface, and its text form."""
