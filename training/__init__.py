"""The data on which consolidation's classifiers are fitted, and the program that fits them."""
