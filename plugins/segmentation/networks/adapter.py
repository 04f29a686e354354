"""Adapts a registered torch module to the input and output that training expects."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from mastiframe import UsageError

from .layers import CLASS_COUNT


class ModuleAdapter(nn.Module):
    def __init__(self, module: nn.Module, channels: int, size: tuple[int, int]) -> None:
        super().__init__()
        self.module, self.channels = module, channels
        try:
            with torch.no_grad():
                shape = self.eval()(torch.zeros(1, 1, *size)).shape
        except RuntimeError as error:
            raise UsageError(
                f"the network fails on {channels} x {size[0]} x {size[1]} pixels "
                f"({str(error).splitlines()[0]}); see segmenter.channels and segmenter.size"
            ) from error
        if len(shape) != 4 or shape[1] != CLASS_COUNT:
            raise UsageError(
                f"the network gives {tuple(shape)}, and must give N x 3 x height x width logits: "
                "background, eye and udder"
            )

    def forward(self, pixels: Tensor) -> Tensor:
        logits = self.module(pixels.expand(-1, self.channels, -1, -1))
        return logits["out"] if isinstance(logits, Mapping) else logits  # as torchvision does
