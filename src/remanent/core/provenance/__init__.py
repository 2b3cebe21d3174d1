"""Links between records, and what follows from them: standing, staleness and changes of state."""
