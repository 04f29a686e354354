"""SegNet: a VGG-16 encoder, mirrored by a decoder that unpools to where each maximum was."""

from itertools import pairwise

from torch import Tensor, nn

from .layers import CLASS_COUNT, build_conv_block

_DEPTHS = (2, 2, 3, 3, 3)


def _build_conv_stack(channels: list[int]) -> nn.Sequential:
    return nn.Sequential(
        *(build_conv_block(inputs, outputs) for inputs, outputs in pairwise(channels))
    )


def _upsample_nearest(features: Tensor) -> Tensor:
    return nn.functional.interpolate(features, scale_factor=2)


class SegNet(nn.Module):
    def __init__(self, width: int = 64) -> None:
        super().__init__()
        widths = [width * factor for factor in (1, 2, 4, 8, 8)]
        self.encoder = nn.ModuleList(
            _build_conv_stack([inputs] + [outputs] * depth)
            for inputs, outputs, depth in zip([1, *widths], widths, _DEPTHS, strict=False)
        )
        self.decoder = nn.ModuleList(
            _build_conv_stack([inputs] * depth + [outputs])
            for inputs, outputs, depth in zip(widths, [width, *widths], _DEPTHS, strict=False)
        )[::-1]
        self.head = nn.Conv2d(width, CLASS_COUNT, 1)

    def forward(self, features: Tensor) -> Tensor:
        # Masks of the maxima stand in for pooling indices, which ONNX cannot export.
        maxima = []
        for encode in self.encoder:
            encoded = encode(features)
            features = nn.functional.max_pool2d(encoded, 2)
            maxima.append(encoded == _upsample_nearest(features))
        for decode in self.decoder:
            features = decode(_upsample_nearest(features) * maxima.pop())
        return self.head(features)
