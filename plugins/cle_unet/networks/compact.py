"""CLE-UNet's shape on a small pretrained encoder, for screening video on a CPU."""

from typing import Any

import timm
from torch import Tensor, nn

from mastiframe.plugins.segmentation.networks.layers import (
    CLASS_COUNT,
    build_conv_block,
    configure_timm,
    upsample_bilinear,
)

from .attention import ECA

# At strides 32, 16, 8 and 4, and then into the head.
_WIDTHS = (64, 64, 48, 24, 16)


class CompactUNet(nn.Module):
    """Its logits have half the input's height and width."""

    def __init__(self, encoder: str, pretrained: bool | str, eca: bool) -> None:
        super().__init__()
        with configure_timm(encoder, pretrained) as options:
            features: Any = timm.create_model(
                encoder,
                pretrained=bool(pretrained),
                in_chans=1,
                features_only=True,
                out_indices=(-4, -3, -2, -1),
                **options,
            )
        self.encoder = features
        channels = features.feature_info.channels()[::-1]
        self.skips = nn.ModuleList(
            nn.Sequential(ECA() if eca else nn.Identity(), build_conv_block(inputs, width, 1))
            for inputs, width in zip(channels, _WIDTHS, strict=False)
        )
        self.decoder = nn.ModuleList(map(build_conv_block, _WIDTHS, _WIDTHS[1:]))
        self.head = nn.Conv2d(_WIDTHS[-1], CLASS_COUNT, 1)
        # Nearly every pixel is background; starting there spares the first steps.
        nn.init.constant_(self.head.get_parameter("bias")[1:], -3.0)

    def forward(self, pixels: Tensor) -> Tensor:
        decoded = None
        for features, skip, decode in zip(
            self.encoder(pixels)[::-1], self.skips, self.decoder, strict=True
        ):
            merged = skip(features)
            if decoded is not None:
                merged = merged + nn.functional.interpolate(decoded, scale_factor=2)
            decoded = decode(merged)
        return upsample_bilinear(self.head(decoded))
