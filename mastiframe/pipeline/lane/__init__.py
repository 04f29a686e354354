"""Splitting a continuous lane recording into one passage per cow."""
