"""Video that stores black to white as luma 0 to 255 (full range) or 16 to 235 (limited range).

A decoder takes untagged video for limited range and expands it, which moves a full-range
recording by up to 20 of its 255 levels.
"""

__lazy_modules__ = ["cv2"]

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_BLACK, _WHITE = 16, 235
_OVERSHOOT = 6
"""Levels by which compression can push an area of limited-range luma beyond its ends."""
_AREA = np.ones((5, 5), np.uint8)
_GAIN = 255 / (_WHITE - _BLACK)


def is_full_range(luma: NDArray[Any]) -> bool:
    """Return whether an area of `luma` lies outside the limited range. Edges ring beyond it."""
    is_bright = cv2.erode(luma, _AREA).max() > _WHITE + _OVERSHOOT
    return bool(is_bright or cv2.dilate(luma, _AREA).min() < _BLACK - _OVERSHOOT)


def is_expanded(luma: NDArray[Any], bgr: NDArray[Any]) -> bool:
    """Return whether the decoder made `bgr` from `luma` as limited range."""
    gray = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY).astype(np.float32)
    expanded = np.clip((luma.astype(np.float32) - _BLACK) * _GAIN, 0, 255)
    return bool(np.abs(gray - expanded).mean() <= np.abs(gray - luma).mean())


def compute_range_error_steps(pixels: NDArray[Any]) -> float:
    """Return the largest error in `pixels`, in levels, had they been expanded by mistake."""
    return max(abs(end / _GAIN + _BLACK - end) for end in (int(pixels.min()), int(pixels.max())))
