"""A trained classifier stage, and its stored form."""
