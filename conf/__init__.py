"""Hydra configs: one group per stage, and one `experiment` per recipe."""
