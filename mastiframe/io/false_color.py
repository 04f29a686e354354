"""Recovery of ordered gray levels from a false-color picture.

The colors of such a picture lie on one curve. The picture's scale bar or the nearest known palette
gives the curve's shape and direction. The curve is then fitted to the picture's own colors, since
vendors' versions of a palette differ. Distances are in YCrCb, in levels of 255.
"""

from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe.io import palettes
from mastiframe.io.scale_bar import find_scale_bars

SCALE_BAR = "scale bar"

_YCRCB = [[0.299, 0.587, 0.114], [0.5, -0.419, -0.081], [-0.169, -0.331, 0.5]]
# JPEG and video keep luma at full resolution and blur chroma, so chroma has less weight.
_RGB_TO_WEIGHTED = (np.array(_YCRCB).T * [1, 0.7, 0.7]).astype(np.float32)
_COLOR_BIT_COUNT = 6
_RANKING_PIXEL_COUNT, _FITTING_PIXEL_COUNT = 500, 3000
_NODE_COUNT = 64
_NODES = np.arange(_NODE_COUNT)
_SMOOTHING = np.exp(-0.5 * ((_NODES - _NODES[:, None]) / 1.5) ** 2)
_FINALIST_COUNT, _ITERATION_COUNT = 4, 3
_MIN_NODE_WEIGHT = 0.002
_OUTLIER_DISTANCE = 30
"""Text and markers lie this far from the curve or farther, and do not move it."""
_ARTIFACT_DISTANCE = 12
_JUMP_FRACTION, _JUMP_COST = 0.4, 50
_BAR_COST_FACTOR = 0.8
"""A scale bar is preferred to a known palette that fits as well, since its spacing is exact."""
_MAX_OUTLIER_FRACTION, _MAX_COST = 0.12, 19
_GRAY_PALETTES = ("gray", "red_hot")
# Photographs are often nearly gray, and OpenCV's rainbow is the only one whose cold end is red.
_MAX_DISTANCES = {"gray": 3.5, "red_hot": 3.5, "opencv_rainbow": 6.5}
_LIMITED_RANGE_PALETTES = ("iron", "rainbow", "rainbow_high_contrast")
"""FLIR cameras write these into a full-range JPEG with luma from 16 to 235."""


class _Sample(NamedTuple):
    colors: NDArray[np.float32]
    weights: NDArray[np.float64]
    """The fraction of the pixels that has each color."""
    indices: NDArray[np.int32]
    """A subsampled image of indices into `colors`."""


class PaletteFit(NamedTuple):
    name: str
    """One of `palettes.PALETTE_NAMES`, or `SCALE_BAR`."""
    curve: NDArray[np.float32]
    cost: float


def _make_curve(palette: NDArray[np.float32]) -> NDArray[np.float32]:
    return palettes.resample_palette(palette, _NODE_COUNT) @ _RGB_TO_WEIGHTED


@cache
def _list_known_curves() -> list[tuple[str, NDArray[np.float32]]]:
    tables = [(name, palettes.get_palette(name)) for name in palettes.PALETTE_NAMES]
    tables += [(n, 16 + palettes.get_palette(n) * (219 / 255)) for n in _LIMITED_RANGE_PALETTES]
    return [(name, _make_curve(palette)) for name, palette in tables]


def _sample_colors(rgb: NDArray[np.uint8], pixel_count: int) -> _Sample:
    step = max(round((rgb.shape[0] * rgb.shape[1] / pixel_count) ** 0.5), 1)
    colors, indices = palettes.index_colors(rgb[::step, ::step], _COLOR_BIT_COUNT)
    weights = np.bincount(indices.ravel()) / indices.size
    return _Sample(colors @ _RGB_TO_WEIGHTED, weights, indices)


def _compute_mean_distance(sample: _Sample, curve: NDArray[np.float32]) -> float:
    _, distances = palettes.match_colors(sample.colors, curve)
    return float(sample.weights @ np.minimum(distances, _OUTLIER_DISTANCE))


def _refine_curve(sample: _Sample, curve: NDArray[np.float32]) -> NDArray[np.float32]:
    """Move each node of `curve` toward the colors that are nearest to it and to its neighbors."""
    for _ in range(_ITERATION_COUNT):
        nodes, distances = palettes.match_colors(sample.colors, curve)
        weights = sample.weights * (distances < _OUTLIER_DISTANCE)
        offsets = (sample.colors - curve[nodes]).T * weights
        sums = np.stack([np.bincount(nodes, channel, _NODE_COUNT) for channel in offsets], axis=1)
        totals = _SMOOTHING @ np.bincount(nodes, weights, _NODE_COUNT) + _MIN_NODE_WEIGHT
        curve = curve + (_SMOOTHING @ sums / totals[:, None]).astype(np.float32)
    return curve


def _fit_curve(sample: _Sample, name: str, initial: NDArray[np.float32]) -> PaletteFit | None:
    """Return `initial` fitted to `sample`, or None if it does not explain the picture."""
    distance = _compute_mean_distance(sample, initial)
    if distance > _MAX_DISTANCES.get(name, np.inf):
        return None
    if name in _GRAY_PALETTES:
        return PaletteFit(name, initial, distance + 0.25 * (name != "gray"))
    curve = _refine_curve(sample, initial)
    nodes, distances = palettes.match_colors(sample.colors, curve)
    coverage = (np.bincount(nodes, sample.weights, _NODE_COUNT) > _MIN_NODE_WEIGHT).mean()
    residual = sample.weights @ np.minimum(distances, _OUTLIER_DISTANCE)
    # A scene is mostly continuous. A palette with its colors in the wrong order makes it jump.
    image = nodes.take(sample.indices)
    max_step = max(_JUMP_FRACTION * np.ptp(np.percentile(image, (2, 98))), _NODE_COUNT / 8)
    jump_rate = sum((abs(np.diff(image, axis=a)) > max_step).sum() for a in (0, 1)) / image.size
    cost = float((distance + residual) / 2 + _JUMP_COST * jump_rate)
    # A few colors fit some palette by chance, so the tolerance grows with the part that is used.
    is_close = distance <= 4 + 18 * coverage and jump_rate <= 0.05 + 0.4 * coverage
    outlier_fraction = sample.weights @ (distances > _OUTLIER_DISTANCE * 2 / 3)
    is_valid = is_close and outlier_fraction <= _MAX_OUTLIER_FRACTION and cost <= _MAX_COST
    return PaletteFit(name, curve, cost) if is_valid else None


def _is_reversed(first: PaletteFit, second: PaletteFit) -> bool:
    nodes, _ = palettes.match_colors(first.curve, second.curve)
    return bool((_NODES - _NODES.mean()) @ nodes < 0)


def fit_palette(rgb: NDArray[np.uint8]) -> PaletteFit | None:
    """Return the palette of the picture `rgb`, or None if no scale bar or known one explains it."""
    coarse, sample = (_sample_colors(rgb, n) for n in (_RANKING_PIXEL_COUNT, _FITTING_PIXEL_COUNT))
    ranked = sorted(_list_known_curves(), key=lambda item: _compute_mean_distance(coarse, item[1]))
    fits = [fit for item in ranked[:_FINALIST_COUNT] if (fit := _fit_curve(sample, *item))]
    if fits and fits[0].name in _GRAY_PALETTES:
        return min((fit for fit in fits if fit.name in _GRAY_PALETTES), key=lambda fit: fit.cost)
    fits = sorted((fit for fit in fits if fit.name not in _GRAY_PALETTES), key=lambda f: f.cost)
    known = fits[0] if fits else None
    for bar in find_scale_bars(rgb):
        fit = _fit_curve(sample, SCALE_BAR, _make_curve(bar.palette))
        # The top of a bar is hot. A horizontal one may result from a rotation, either way.
        if fit and (bar.is_vertical or not (known and _is_reversed(fit, known))):
            fits.append(fit._replace(cost=fit.cost * _BAR_COST_FACTOR))
    return min(fits, key=lambda fit: fit.cost, default=None)


def recover_levels(rgb: NDArray[np.uint8]) -> NDArray[np.uint8] | None:
    """Return gray levels that increase with temperature, or None if `fit_palette` finds none."""
    if (fit := fit_palette(rgb)) is None:
        return None
    if fit.name == "gray":
        return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.uint8)
    colors, indices = palettes.index_colors(rgb, _COLOR_BIT_COUNT)
    palette = palettes.resample_palette(fit.curve)
    levels, distances = palettes.match_colors(colors @ _RGB_TO_WEIGHTED, palette)
    gray: NDArray[Any] = levels.astype(np.uint8).take(indices)
    # Compression mixes distant colors at an edge, into one that may belong to any level.
    return np.where((distances > _ARTIFACT_DISTANCE).take(indices), cv2.medianBlur(gray, 5), gray)
