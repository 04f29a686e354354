"""Preprocessing of an udder crop: CLAHE, augmentation and occlusion."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

SIZE = 224
GRID_SIZE = 5


def apply_clahe(rgb: NDArray[Any], clip_limit: float) -> NDArray[Any]:
    """CLAHE on lightness, in 8x8 tiles. A limit of 0 returns `rgb` unchanged."""
    if not clip_limit:
        return rgb
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB)
    lab[..., 0] = cv2.createCLAHE(clip_limit, (8, 8)).apply(lab[..., 0])
    return cv2.cvtColor(lab, cv2.COLOR_LAB2RGB)


def augment_image(rgb: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
    """Rotate by up to 30 degrees, shift by 10 %, zoom by 20 %, and flip with probability 0.5."""
    center = ((SIZE - 1) / 2,) * 2
    matrix: Any = cv2.getRotationMatrix2D(center, rng.uniform(-30, 30), rng.uniform(0.8, 1.2))
    matrix[:, 2] += rng.uniform(-0.1, 0.1, 2) * SIZE
    source = cv2.flip(rgb, 1) if rng.random() < 0.5 else rgb
    return cv2.warpAffine(source, matrix, (SIZE, SIZE), borderMode=cv2.BORDER_REPLICATE)


def occlude_cells(rgb: NDArray[Any], udder: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yield `rgb` with each grid cell, in row-major order, faded to the udder's mean color.

    The fade is smooth, because the network would respond to an edge.
    """
    positions = (np.arange(SIZE) + 0.5) * GRID_SIZE / SIZE - 0.5
    windows = np.exp(-((positions - np.arange(GRID_SIZE)[:, None]) ** 4))
    mean = np.array(cv2.mean(rgb, udder)[:3])
    for row_window, column_window in product(windows, repeat=2):
        yield rgb + (np.outer(row_window, column_window) * udder)[..., None] * (mean - rgb)
