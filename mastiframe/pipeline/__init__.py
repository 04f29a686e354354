"""File discovery, grouping, the five stages and model directories."""
