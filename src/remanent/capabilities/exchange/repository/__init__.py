"""Following a Git repository's documents and commits.

`listing` finds the files, and `reading`, `decisions` and `commits` turn them into notes. `scan` compares a worktree
with its manifest, and `intake` stores the difference. `capability` decides when. See also `store.checkouts`.
"""
