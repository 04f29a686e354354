"""The component registry, and composition of settings through Hydra."""
