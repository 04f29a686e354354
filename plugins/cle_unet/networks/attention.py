"""Efficient channel attention."""

import torch
from torch import Tensor, nn

from mastiframe import ops


class ECA(nn.Module):
    """Efficient channel attention: weighs channels by their own and their neighbours' means."""

    def __init__(self, kernel_size: int = 5) -> None:
        super().__init__()
        bound = kernel_size**-0.5
        self.weight = nn.Parameter(torch.empty(kernel_size).uniform_(-bound, bound))

    def forward(self, features: Tensor) -> Tensor:
        return ops.eca(features, self.weight)
