"""What the wording of a text shows: its terms, passages, dates and other cues."""
