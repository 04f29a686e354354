"""Training and evaluation of segmenters."""
