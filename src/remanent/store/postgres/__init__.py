"""The store as a PostgreSQL database, with pgvector."""
