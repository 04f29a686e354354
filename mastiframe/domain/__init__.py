"""Data types and pure functions. Nothing here accesses a file."""
