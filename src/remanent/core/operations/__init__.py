"""The operations that every `Memory` has."""
