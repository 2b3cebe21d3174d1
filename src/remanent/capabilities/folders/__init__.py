"""Keeping a space's efforts as Markdown files in a Git project, in the format of Proof.

A folder that holds them is *bound* to the space. Each copy of it, in a clone or a worktree, is a *checkout*.
"""
