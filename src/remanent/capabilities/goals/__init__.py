"""Goals as a tree, in which a parent is complete when all of its children are."""
