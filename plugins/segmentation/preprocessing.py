"""From a frame to a network's input. Training and screening share every step."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, int]
Image = NDArray[np.float32]

_MULTIPLE = 32
# In °C or grey levels. Limits the amplification of noise in a uniform frame.
MIN_STD = 0.5


def compute_input_shape(shape: tuple[int, ...], size: Shape, scale: float = 1) -> Shape:
    """Return a shape with the aspect ratio of `shape` and about the area of `scale * size`."""
    scale *= math.sqrt(size[0] * size[1] / (shape[0] * shape[1]))
    height, width = (
        min(max(round(side * scale / _MULTIPLE), 1) * _MULTIPLE, 4 * max(size)) for side in shape
    )
    return height, width


def _choose_interpolation(source: tuple[int, ...], target: Shape) -> int:
    is_downscale = target[0] < source[0] and target[1] < source[1]
    return cv2.INTER_AREA if is_downscale else cv2.INTER_LINEAR


def resize_image(image: NDArray[Any], shape: Shape) -> NDArray[Any]:
    return cv2.resize(image, shape[::-1], interpolation=_choose_interpolation(image.shape, shape))


def build_resize_matrices(source: Shape, target: Shape) -> tuple[NDArray[Any], NDArray[Any]]:
    """Matrices `rows` and `columns` such that `rows @ image @ columns` is `resize(image)`."""
    method = _choose_interpolation(source, target)
    rows, columns = (
        cv2.resize(np.eye(old, dtype=np.float32), (old, new), interpolation=method)
        for old, new in zip(source, target, strict=True)
    )
    return rows, columns.T.copy()


def standardize_image(image: Image) -> Image:
    """Scale to zero mean and unit variance, so that degrees and gray levels are comparable."""
    mean, std = (value.item() for value in cv2.meanStdDev(image))
    return (image - mean) * (1 / max(std, MIN_STD))
