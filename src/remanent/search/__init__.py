"""Terms, embeddings, candidates, features and ranking."""
