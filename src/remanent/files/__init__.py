"""Reading and writing files: text, atomic replacement, front matter, and finding a folder's Git project."""
