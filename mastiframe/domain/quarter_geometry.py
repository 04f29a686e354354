"""Divides an udder's mask into quarters: at the cleft from behind, in half from the side."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe.domain.anatomy import Line
from mastiframe.domain.frames import BoolMask

Window = tuple[slice, slice]

_TEAT_RADIUS_RATIO = 0.4
"""Parts narrower than this fraction of the udder's inradius are teats."""
_MAX_GAP_RATIO = 0.3
"""The widest gap within one udder, such as a tail's, as a fraction of its largest part's size."""
_GRID_SIZE = 64
_RIDGE_WEIGHT, _SLOPE_PENALTY = 1.5, 0.3
_CLEFT_SLOPES = np.linspace(-0.24, 0.24, 7)


def find_window(region: BoolMask) -> Window:
    """Return the rows and columns of the bounding box of `region`."""
    left, top, width, height = cv2.boundingRect(region.view(np.uint8))
    return slice(top, top + height), slice(left, left + width)


def compute_depth(region: BoolMask) -> NDArray[Any]:
    """Return each pixel's distance to the outside of `region`, or to the edge of the array."""
    padded = np.pad(region, 1).view(np.uint8)
    return cv2.distanceTransform(padded, cv2.DIST_L2, 3)[1:-1, 1:-1]


def select_main_udder(udder: BoolMask) -> BoolMask:
    """Return the largest part of `udder`, with the parts that a tail or a rail separates."""
    if (
        len(cv2.findContours(udder.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
        < 2
    ):
        return udder
    _, labels, stats, _ = cv2.connectedComponentsWithStats(udder.view(np.uint8))
    main = stats[1 + stats[1:, cv2.CC_STAT_AREA].argmax()]
    gaps = np.maximum(stats[:, :2] - main[:2] - main[2:4], main[:2] - stats[:, :2] - stats[:, 2:4])
    return udder & (gaps.max(axis=1) <= _MAX_GAP_RATIO * main[2:4].max())[labels]


def _remove_teats(udder: BoolMask) -> BoolMask:
    depth = compute_depth(udder)
    radius = _TEAT_RADIUS_RATIO * depth.max()
    distance = cv2.distanceTransform((depth <= radius).view(np.uint8), cv2.DIST_L2, 3)
    return udder & (distance <= radius + 1)


def find_side_divider(udder: BoolMask) -> Line:
    """Return the vertical line that halves the width of the non-empty `udder`, teats aside."""
    rows, columns = window = find_window(udder)
    body_columns = find_window(_remove_teats(udder[window]))[1]
    x = columns.start + (body_columns.start + body_columns.stop - 1) / 2
    return (x, rows.start), (x, rows.stop - 1)


def find_cleft(image: NDArray[Any], udder: BoolMask) -> Line:
    """Return the line between the rear quarters of the non-empty `udder`, seen from behind.

    Each candidate line is scored by the mirror symmetry of the outline, by a warm or cold ridge in
    `image`, and by a notch in the outline's lower half. Off-center and slanted lines are penalized.
    """
    rows, columns = window = find_window(udder)
    height, width = udder[window].shape
    size = _GRID_SIZE
    weight = cv2.resize(
        udder[window].astype(np.float32), (size, size), interpolation=cv2.INTER_AREA
    )
    values: NDArray[Any] = image[window].astype(np.float32)
    values = values.mean(axis=2) if values.ndim == 3 else values
    inside = values[udder[window] & np.isfinite(values)]
    low, center, high = np.percentile(inside, (10, 50, 90)) if inside.size else (0, 0, 0)
    values = np.clip(np.nan_to_num(values - center) / max(high - low, 1e-6), -1.5, 1.5)
    values = cv2.resize(values, (size, size), interpolation=cv2.INTER_AREA)
    ridge = cv2.blur(values, (3, 1)) - cv2.blur(values, (11, 1))
    ridge *= cv2.erode(weight, np.ones((1, 11), np.uint8))
    offsets = (np.arange(size) + 0.5) / size - 0.5
    scores = []
    for slope in _CLEFT_SLOPES:
        shear = slope * height / width
        matrix = np.array([[1, shear, -shear * (size - 1) / 2], [0, 1, 0]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        mask, line = (cv2.warpAffine(a, matrix, (size, size), flags=flags) for a in (weight, ridge))
        # The self-convolution of each row at 2x is its overlap with its reflection about x.
        spectrum = np.fft.rfft(mask, 2 * size)
        symmetry = np.fft.irfft((spectrum**2).sum(axis=0))[::2] / (mask**2).sum()
        heights = mask[size // 2 :].mean(axis=0, keepdims=True)
        notch = (cv2.blur(heights, (15, 1)) - cv2.blur(heights, (3, 1)))[0]
        penalty = offsets**2 + _SLOPE_PENALTY * slope**2
        scores.append(symmetry + _RIDGE_WEIGHT * np.abs(line.mean(axis=0)) + notch - penalty)
    index, column = np.unravel_index(np.argmax(scores), (len(scores), size))
    x, run = columns.start + (column + 0.5) * width / size - 0.5, _CLEFT_SLOPES[index] * height / 2
    return (float(x - run), rows.start), (float(x + run), rows.stop - 1)


def compute_line_offsets(line: Line, shape: tuple[int, ...]) -> NDArray[Any]:
    """Return each pixel's signed distance from `line`, positive on its right in the image."""
    (x0, y0), (x1, y1) = sorted(line, key=lambda point: point[1])
    length = max(float(np.hypot(x1 - x0, y1 - y0)), 1e-6)
    rows, columns = (np.arange(size, dtype=np.float32) for size in shape[:2])
    return (columns - x0) * ((y1 - y0) / length) - (rows[:, None] - y0) * ((x1 - x0) / length)
