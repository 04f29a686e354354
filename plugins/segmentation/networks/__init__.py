"""Torch networks, and the layers that they share."""
