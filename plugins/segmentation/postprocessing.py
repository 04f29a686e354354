"""From a network's logits to a mask at the frame's size."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe import BACKGROUND, EYE, UDDER, Mask

# Fractions of the frame area. A smaller component has too few pixels for a temperature.
_MIN_AREA = {EYE: 0.00012, UDDER: 0.002}


def _remove_uncertain_components(
    margin: NDArray[np.float32], min_area: float, min_confidence: float
) -> bool:
    """Erase components below `min_area` or `min_confidence`; return whether any remains."""
    contours, _ = cv2.findContours(
        (margin > 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    has_component = False
    for contour in contours:
        left, top, width, height = cv2.boundingRect(contour)
        window = margin[top : top + height, left : left + width]
        component = np.zeros(window.shape, np.uint8)
        cv2.drawContours(component, [contour], 0, 1, cv2.FILLED, offset=(-left, -top))
        is_member = component.view(bool) & (window > 0)
        confidence = np.mean(1 / (1 + np.exp(-window[is_member])))
        if np.count_nonzero(is_member) >= min_area * margin.size and confidence >= min_confidence:
            has_component = True
        else:
            window[is_member] = -1
    return has_component


def fit_ellipses(region: NDArray[Any]) -> NDArray[Any]:
    """Replace each component by its least-squares ellipse, unless the fit is degenerate."""
    fitted = np.zeros_like(region)
    for contour in cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        if len(contour) >= 5:
            ellipse = cv2.fitEllipse(contour)
            max_axis = 1.5 * max(cv2.boundingRect(contour)[2:])
            if all(1 <= axis <= max_axis for axis in ellipse[1]):
                cv2.ellipse(fitted, ellipse, 1, cv2.FILLED)
                continue
        cv2.drawContours(fitted, [contour], 0, 1, cv2.FILLED)
    return fitted


def convert_logits_to_mask(
    logits: NDArray[np.float32],
    shape: tuple[int, int],
    min_confidence: float,
    ellipse: bool,
    regions: Sequence[int],
) -> Mask:
    """Return a mask of `shape`. Logits of classes outside `regions` are untrained and ignored."""
    mask = np.zeros(shape, np.uint8)
    for label in regions:
        other_logits = (logits[other] for other in (BACKGROUND, *regions) if other != label)
        margin = logits[label] - reduce(np.maximum, other_logits)
        if margin.max() > 0 and _remove_uncertain_components(
            margin, _MIN_AREA[label], min_confidence
        ):
            region = (cv2.resize(margin, shape[::-1]) > 0).view(np.uint8)
            if label == EYE and ellipse:
                region = fit_ellipses(region)
            # The udder has the higher label, so an ellipse never overwrites its pixels.
            np.maximum(mask, region * label, out=mask)
    return mask
