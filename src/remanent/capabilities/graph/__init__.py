"""Walking the links between records: neighbours, timelines and shortest paths."""
