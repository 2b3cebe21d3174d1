"""The indexes of keywords, vectors and entity names: writing them and reading them."""
