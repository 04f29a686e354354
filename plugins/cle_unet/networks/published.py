"""CLE-UNet as published: a five-level U-Net with ECA before each pooling."""

import torch
from torch import Tensor, nn

from mastiframe.plugins.segmentation.networks.layers import (
    CLASS_COUNT,
    build_conv_block,
    upsample_bilinear,
)

from .attention import ECA


def _build_level(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(build_conv_block(inputs, outputs), build_conv_block(outputs, outputs))


class CLEUNet(nn.Module):
    def __init__(self, width: int = 64, eca: bool = True) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(5)]
        self.encoder = nn.ModuleList(
            nn.Sequential(_build_level(inputs, outputs), ECA() if eca else nn.Identity())
            for inputs, outputs in zip([1, *widths], widths[:-1], strict=False)
        )
        self.bottom = _build_level(widths[-2], widths[-1])
        self.decoder = nn.ModuleList(_build_level(3 * skip, skip) for skip in widths[-2::-1])
        self.head = nn.Conv2d(width, CLASS_COUNT, 1)

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for encode in self.encoder:
            skips.append(encode(features))
            features = nn.functional.max_pool2d(skips[-1], 2)
        features = self.bottom(features)
        for decode in self.decoder:
            features = decode(torch.cat([skips.pop(), upsample_bilinear(features)], dim=1))
        return self.head(features)
