"""A herd followed from milking to milking."""
