"""What the core's operations return. Each class is the JSON object that every surface gives, and its text."""
