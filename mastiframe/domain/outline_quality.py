"""Outline quality: the agreement of an outline with a second prediction from a perturbed frame."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe.domain.frames import REGIONS, Mask
from mastiframe.domain.observations import Observation

MIN_QUALITY = {"udder": 0.7, "eye": 0.05}
"""By region, the lowest score that supports a verdict.

The udder's was chosen on validation frames. The eye's only requires that it is found again.
"""

_TOLERANCE = 0.01
"""The fraction of the frame size by which an eye is dilated, since it is only a few pixels wide."""


def describe_unsure_outline(region: str) -> str:
    """Return the sentence, for farm staff, that marks an observation for review."""
    return f"The model is unsure where the {region} is. Check the outline, or retake the picture."


def has_unsure_outline(observation: Observation) -> bool:
    """Whether a predicted outline of `observation` scored below `MIN_QUALITY`."""
    messages = (*observation.problems, *observation.missing)
    return any(describe_unsure_outline(region) in messages for region in REGIONS)


def _select_window(region: NDArray[Any], point: tuple[int, int]) -> tuple[slice, slice]:
    """Return the box of the component nearest to `point`, enlarged by half on each side."""
    contours = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    x_y = float(point[1]), float(point[0])
    nearest = max(contours, key=lambda contour: cv2.pointPolygonTest(contour, x_y, True))
    left, top, width, height = cv2.boundingRect(nearest)
    rows = slice(max(top - height // 2, 0), top + height + height // 2)
    return rows, slice(max(left - width // 2, 0), left + width + width // 2)


def score_outline(
    mask: Mask, second_mask: Mask, region: str, point: tuple[int, int] | None = None
) -> float:
    """Return the IoU of `region` in the two masks, from 0 to 1.

    With a `point` (row, column), only the surroundings of the component there count, so that
    another cow at the edge of the frame does not lower the score.
    """
    first, second = ((labels == REGIONS[region]).view(np.uint8) for labels in (mask, second_mask))
    if region == "eye":
        kernel = np.ones((2 * round(_TOLERANCE * max(mask.shape)) + 1,) * 2, np.uint8)
        first, second = cv2.dilate(first, kernel), cv2.dilate(second, kernel)
    if point is not None and first.any():
        window = _select_window(first, point)
        first, second = first[window], second[window]
    return cv2.countNonZero(first & second) / max(cv2.countNonZero(first | second), 1)
