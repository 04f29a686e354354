"""Layers that several networks share."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from mastiframe import CLASS_NAMES, UsageError

CLASS_COUNT = len(CLASS_NAMES)


def build_conv_block(inputs: int, outputs: int, kernel_size: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel_size, padding=kernel_size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def upsample_bilinear(features: Tensor) -> Tensor:
    return nn.functional.interpolate(features, scale_factor=2, mode="bilinear")


@contextmanager
def configure_timm(encoder: str, pretrained: bool | str) -> Iterator[dict[str, Any]]:
    """Yields timm's arguments for a local weights file, and explains a failure to build."""
    # A name with a scheme would make timm fetch whatever an untrusted model directory names.
    if not isinstance(encoder, str) or ":" in encoder:
        raise UsageError(f"segmenter.encoder must be a timm model's name, not {encoder!r}")
    if isinstance(pretrained, str) and Path(pretrained).suffix != ".safetensors":
        raise UsageError("segmenter.pretrained must be true, false or a .safetensors file")
    # timm warns that the classifier's weights go unused, which is the intention.
    logging.getLogger("timm").setLevel(logging.ERROR)
    try:
        yield (
            {"pretrained_cfg_overlay": {"file": pretrained}} if isinstance(pretrained, str) else {}
        )
    except Exception as error:  # the hub's clients raise many kinds
        raise UsageError(
            f"cannot set up the encoder {encoder} ({error}); with no network, give its weights "
            "as segmenter.pretrained=FILE.safetensors, or start from --model shipped"
        ) from error
