"""Other words in which people ask for the operations that they use most. `discover` matches these too."""

PHRASINGS = {
    "remember": ("make a note that something is so", "write this down", "keep this in mind for later"),
    "recall": ("what do we have on this subject?", "find my notes about a topic", "did we ever talk about this?"),
    "get": ("show me this record", "read the full text of a memory"),
    "records": ("list everything of one kind", "which records are stale?"),
    "revise": ("edit a memory", "this has changed, update it"),
    "transition": ("set the status of a goal, issue or decision", "mark it as done, accepted or rejected"),
    "forget": ("remove a memory that is wrong", "never mind that one"),
    "restore": ("undo a removal", "undelete a record"),
    "why": ("what is the source of this?", "how do we know that?"),
    "graph": ("what is connected to this?", "find the connection between two things", "what led to this?"),
    "brief": ("catch me up on the project", "get the context at the start of a session"),
    "blockers": ("what are we waiting on?", "why can the work not go on?"),
    "stats": ("how many memories are there?", "how much space does the store take?"),
    "calibrate": ("how reliable is each agent?", "are the confidence scores accurate?"),
}
