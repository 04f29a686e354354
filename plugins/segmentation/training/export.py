"""From a trained torch network to the ONNX graph that screening runs."""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from mastiframe.sdk import export_onnx

from ..segmenter import Predictor


def export_network(network: nn.Module, size: tuple[int, int], is_dynamic: bool) -> bytes:
    dynamic_axes = {
        2: 32 * torch.export.Dim("rows", max=512),
        3: 32 * torch.export.Dim("columns", max=512),
    }
    return export_onnx(network, torch.zeros(1, 1, *size), dynamic_axes if is_dynamic else None)


def measure_agreement(
    predict_first: Predictor, predict_second: Predictor, inputs: Iterable[NDArray[np.float32]]
) -> float:
    """Return the fraction of equal labels among the pixels that either predicts as foreground."""
    equal_count = foreground_count = 0
    for pixels in inputs:
        first, second = predict_first(pixels).argmax(axis=1), predict_second(pixels).argmax(axis=1)
        foreground = (first > 0) | (second > 0)
        foreground_count += int(foreground.sum())
        equal_count += int((first == second)[foreground].sum())
    return equal_count / foreground_count if foreground_count else 1.0
