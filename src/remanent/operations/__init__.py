"""The operations, one module for each family, and `Memory`, which offers them all."""
