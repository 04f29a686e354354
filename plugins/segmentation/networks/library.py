"""The networks that the paper compares with, from segmentation-models-pytorch."""

from typing import Any

import segmentation_models_pytorch as smp
from torch import nn

from .layers import CLASS_COUNT, configure_timm


def build_smp_network(
    architecture: str, encoder: str, pretrained: bool | str, width: int
) -> nn.Module:
    """`width` scales the decoder; 16 gives the library's defaults."""
    levels = {"decoder_channels": [width * 2**level for level in reversed(range(5))]}
    decoders: dict[str, dict[str, Any]] = {
        "DeepLabV3Plus": {"decoder_channels": 16 * width},
        "PSPNet": {"psp_out_channels": 32 * width},
    }
    with configure_timm(encoder, pretrained) as options:
        return getattr(smp, architecture)(
            encoder_name=f"tu-{encoder}",
            encoder_weights=True if pretrained else None,
            in_channels=1,
            classes=CLASS_COUNT,
            **decoders.get(architecture, levels),
            **options,
        )
