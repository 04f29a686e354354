"""Detection of the color scale that a camera draws into a picture.

A scale bar is a strip near a border that is uniform across, changes gradually along its length,
and has two straight sides. The code handles vertical bars, and rotates the image for the others.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe.io.palettes import resample_palette

_MAX_IMAGE_SIDE = 640
_MARGIN_FRACTION = 0.25
_MIN_LENGTH_FRACTION, _MIN_LENGTH = 0.2, 32
_MAX_WIDTH_FRACTION = 0.12
# Largest differences in any channel, in levels of 255.
_MAX_DIFFERENCE_ACROSS, _MAX_DIFFERENCE_ALONG, _MIN_SIDE_CONTRAST = 24, 56, 36
_MAX_DIFFERENCE_AT_BORDER = 12
_MIN_STRAIGHT_FRACTION = 0.6
_MIN_COLOR_DISTANCE = 200
"""The distance in RGB that a bar spans at least."""
_CANDIDATE_COUNT = 24


class ScaleBar(NamedTuple):
    palette: NDArray[np.float32]
    """RGB rows, from the bottom or left end."""
    is_vertical: bool


def _compute_difference(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> NDArray[Any]:
    red, green, blue = cv2.split(cv2.absdiff(first, second))
    return cv2.max(cv2.max(red, green), blue)


def _find_runs(rgb: NDArray[np.uint8]) -> Iterator[tuple[int, int, int]]:
    """Yield the column, top and bottom of the runs with the most color change, largest first."""
    height, width = rgb.shape[:2]
    along = _compute_difference(rgb[1:, 1:-1], rgb[:-1, 1:-1])
    across = _compute_difference(rgb[1:, 2:], rgb[1:, :-2])
    is_uniform = cv2.blur(across, (1, 5)) <= _MAX_DIFFERENCE_ACROSS
    is_inside = is_uniform & (along <= _MAX_DIFFERENCE_ALONG)
    margin = int(_MARGIN_FRACTION * width)
    is_inside[:, margin : width - margin] = False
    columns, rows = np.nonzero(np.diff(is_inside.T, axis=1, prepend=False, append=False))
    columns, tops, bottoms = columns[::2] + 1, rows[::2], rows[1::2] + 1
    is_long = bottoms - tops >= max(_MIN_LENGTH_FRACTION * height, _MIN_LENGTH)
    columns, tops, bottoms = columns[is_long], tops[is_long], bottoms[is_long]
    rows = np.linspace(tops, bottoms - 1, 17).astype(int)
    steps = np.linalg.norm(np.diff(rgb[rows, columns].astype(np.float32), axis=0), axis=2)
    # The root favors an even change, as in a bar, over a few edges of the scene.
    for index in np.argsort(-np.sqrt(steps).sum(axis=0), kind="stable")[:_CANDIDATE_COUNT]:
        yield int(columns[index]), int(tops[index]), int(bottoms[index])


def _find_side(differences: NDArray[np.uint8], max_width: int) -> int | None:
    """Return the column of a straight, sharp step in `differences`, or of the image's border."""
    is_different, column_count = differences >= _MIN_SIDE_CONTRAST, differences.shape[1]
    widths = np.where(is_different.any(axis=1), is_different.argmax(axis=1), column_count)
    # A side may blur by one pixel.
    counts = np.convolve(np.bincount(widths, minlength=3), [1, 1.01, 1], "same")
    width = int(counts.argmax())
    if width >= max_width or counts[width] < _MIN_STRAIGHT_FRACTION * len(widths):
        return None
    # A gradient in the scene also reaches the contrast at a constant distance, but gradually.
    side = differences[:, max(width - 2, 0) : width + 2]
    is_sharp = np.median(np.ptp(side, axis=1)) >= _MIN_SIDE_CONTRAST
    return width if is_sharp or width >= column_count - 1 else None


def _is_palette(colors: NDArray[np.float32]) -> bool:
    """Return whether `colors` span a wide range without repeating, as a post in a scene would."""
    distances = np.linalg.norm(colors - colors[:, None], axis=2)
    indices = np.arange(len(colors))
    is_far = abs(indices - indices[:, None]) > len(colors) / 4
    nearest = distances.min(axis=1, where=is_far, initial=np.inf)
    return distances.max() >= _MIN_COLOR_DISTANCE and np.median(nearest) >= _MIN_SIDE_CONTRAST


def _read_bar(
    rgb: NDArray[np.uint8], column: int, top: int, bottom: int
) -> tuple[NDArray[Any], range] | None:
    """Return the colors from the top, and the columns, of the bar that contains this run."""
    max_width = max(int(_MAX_WIDTH_FRACTION * rgb.shape[1]), 8)
    start = max(column - max_width, 0)
    strip, column = rgb[top:bottom, start : column + max_width + 1], column - start
    reference = np.repeat(strip[:, column : column + 1], strip.shape[1], axis=1)
    differences = _compute_difference(strip, reference)
    left = _find_side(differences[:, column::-1], max_width)
    if left is None or (right := _find_side(differences[:, column:], max_width)) is None:
        return None
    # The image's border makes any sliver of the scene straight, so it needs stronger evidence.
    is_at_border = left >= column or column + right >= strip.shape[1] - 1
    interior = differences[:, max(column - left + 2, 0) : column + right]
    if left >= column:
        interior = differences[:, : column + max(right - 1, 1)]
    if is_at_border and np.median(interior.max(axis=1, initial=0)) > _MAX_DIFFERENCE_AT_BORDER:
        return None
    center, radius = column + (right - left) // 2, (left + right) // 6
    colors = np.median(strip[:, max(center - radius, 0) : center + radius + 1], axis=1)
    columns = range(start + column - left, start + column + right + 1)
    return (colors, columns) if _is_palette(resample_palette(colors, 32)) else None


def find_scale_bars(rgb: NDArray[np.uint8]) -> Iterator[ScaleBar]:
    """Yield the strips of `rgb` that look like a scale bar. A sliver of the scene can, too."""
    step = -(-max(rgb.shape[:2]) // _MAX_IMAGE_SIDE)
    vertical = np.ascontiguousarray(rgb[::step, ::step])
    if min(vertical.shape[:2]) < _MIN_LENGTH:
        return
    horizontal: NDArray[Any] = cv2.rotate(vertical, cv2.ROTATE_90_COUNTERCLOCKWISE)
    for image in (vertical, horizontal):
        claimed_columns: set[int] = set()
        for column, top, bottom in _find_runs(image):
            if column not in claimed_columns and (bar := _read_bar(image, column, top, bottom)):
                claimed_columns.update(bar[1])
                yield ScaleBar(resample_palette(bar[0][::-1]), is_vertical=image is vertical)
