"""One module for each group of outside formats. `sources.py` lists the formats."""
