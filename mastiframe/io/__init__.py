"""Paths, atomic writes, the cache, images, tables and annotation formats."""
