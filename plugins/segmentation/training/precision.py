"""Mixed precision, where the hardware makes it faster."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn


def get_half_dtype(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that this hardware computes natively. Emulated, it is slower than float32."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if is_native else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def _run_in_float32(layer: nn.Conv2d, features: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        return type(layer).forward(layer, features.float()).to(features.dtype)


@contextmanager
def use_mixed_precision(
    network: nn.Module, device: torch.device, half_dtype: torch.dtype | None
) -> Iterator[None]:
    """On a CPU, depthwise layers stay in float32: their bf16 gradient takes up to 20x as long."""
    depthwise_layers = [
        layer
        for layer in (network.modules() if half_dtype and device.type == "cpu" else ())
        if isinstance(layer, nn.Conv2d) and layer.groups > 1
    ]
    for layer in depthwise_layers:
        vars(layer)["forward"] = partial(_run_in_float32, layer)
    try:
        with torch.autocast(
            device.type, half_dtype, enabled=half_dtype is not None, cache_enabled=False
        ):
            yield
    finally:
        for layer in depthwise_layers:
            del vars(layer)["forward"]
