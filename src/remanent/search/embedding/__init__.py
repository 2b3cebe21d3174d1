"""Finding, loading and running the models that embed and rerank text."""
