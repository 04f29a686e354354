"""Training and export. Only these modules and the networks import torch."""
