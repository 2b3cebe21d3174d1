"""Text analysis: terms, passages, dates, duplicates and cues."""
