"""Reduces each eye and udder of one frame to a `Detection`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe import EYE, UDDER, Frame, Mask, ops
from mastiframe.sdk import View

from .quality import Celsius, is_blurred, is_coat, is_dead_pixel

Box = tuple[int, int, int, int]
"""Left, top, width and height."""
Window = tuple[slice, slice]
Contours = list[NDArray[Any]]

_MAX_DEAD_PIXEL_COUNT = 100
_LARGE_QUARTER_RATIO = 0.15
_MIN_CONTOUR_AREA_RATIO = 0.3
"""A contour smaller than this fraction of its udder's largest may be part of a thigh."""


class Detection(NamedTuple):
    """One eye or udder in one frame. All fields are floats, so that a clip packs into an array."""

    max_c: float
    row: float
    column: float
    mean_c: float
    area: float
    dead_pixel_count: float
    frame_index: float = 0
    label: float = 0
    upper_c: float = 0
    """The maximum including the minor contours."""
    x: float = 0
    y: float = 0
    is_blurred: float = 0
    background_c: float = 0


def _measure_region(celsius: Celsius, window: Window, region: Mask) -> Detection | None:
    """Measure the 1s of `region`, which covers `window`. Dead pixels are cleared in place."""
    initial_area = np.count_nonzero(region)
    for dead_count in range(_MAX_DEAD_PIXEL_COUNT):
        stats = ops.region_stats(celsius[window], region, 2)
        if stats.area[1] <= initial_area / 2:
            break
        row, column = stats.row[1] + window[0].start, stats.col[1] + window[1].start
        if not is_dead_pixel(celsius, row, column):
            return Detection(
                stats.max_c[1], row, column, stats.mean_c[1], stats.area[1], dead_count
            )
        region[stats.row[1], stats.col[1]] = 0
    return None


def _make_window(box: Box, margin: int) -> Window:
    left, top, width, height = box
    rows = slice(max(top - margin, 0), top + height + margin)
    return rows, slice(max(left - margin, 0), left + width + margin)


def _compute_box(contours: Contours) -> Box:
    left, top, width, height = cv2.boundingRect(np.concatenate(contours))
    return left, top, width, height


def _is_adjacent(a: Box, b: Box) -> bool:
    """Whether two boxes are close enough to be one udder that a rail or a leg splits."""
    gap = max(max(a[i] - b[i] - b[i + 2], b[i] - a[i] - a[i + 2]) for i in (0, 1))
    return gap < 0.5 * max(*a[2:], *b[2:])


def _group_contours(region: Mask, label: int, trusted: bool) -> list[Contours]:
    """Return the contours of each eye or udder, largest first. A trusted region is one object."""
    contours = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    groups: list[Contours] = []
    for contour in sorted(contours, key=cv2.contourArea, reverse=True):
        for group in groups if label == UDDER or trusted else []:
            if trusted or _is_adjacent(_compute_box(group), _compute_box([contour])):
                group.append(contour)
                break
        else:
            groups.append([contour])
    return groups


def _measure_contours(
    celsius: Celsius, region: Mask, label: int, contours: Contours
) -> Detection | None:
    """Measure a predicted region, whose boundary is uncertain.

    An udder is eroded, to exclude the warm crease of the thigh. An eye is dilated, to include its
    inner corner, which is the local maximum.
    """
    box = _compute_box(contours)
    radius = max(round(0.05 * min(box[2:]) if label == UDDER else 0.15 * max(box[2:])), 1)
    rows, columns = window = _make_window(box, radius)
    filled = np.zeros_like(region[window])
    cv2.drawContours(filled, contours, -1, 1, cv2.FILLED, offset=(-columns.start, -rows.start))
    morph = cv2.erode if label == UDDER else cv2.dilate
    kernel = np.ones((2 * radius + 1,) * 2, np.uint8)
    return _measure_region(celsius, window, morph(filled & region[window], kernel).view(np.uint8))


def _estimate_background(celsius: Celsius) -> float:
    step = max(len(celsius) // 24, 1)
    sample = np.sort(celsius[::step, ::step], axis=None)
    return float(sample[len(sample) // 10])


def detect_regions(frame: Frame, mask: Mask, index: int, trusted: bool) -> Iterator[Detection]:
    """Yield the detections of frame `index`. A `trusted` mask is measured exactly as drawn."""
    celsius = frame.image
    for label in (EYE, UDDER):
        region = (mask == label).view(np.uint8)
        for contours in _group_contours(region, label, trusted):
            left, top, width, height = box = _compute_box(contours)
            if trusted:
                window = _make_window(box, 0)
                detection = complete = _measure_region(celsius, window, region[window])
            else:
                min_area = _MIN_CONTOUR_AREA_RATIO * cv2.contourArea(contours[0])
                major = [contour for contour in contours if cv2.contourArea(contour) >= min_area]
                detection = complete = _measure_contours(celsius, region, label, major)
                if len(major) < len(contours):
                    complete = _measure_contours(celsius, region, label, contours)
            if detection is None:
                continue
            face = celsius[_make_window(box, max(width, height))]
            if label == EYE and not trusted and is_coat(detection.max_c, face):
                continue
            context = _make_window(box, 3 * max(width, height) if label == EYE else width // 4)
            # From behind only quarters are compared, and blur hardly changes a large one.
            is_large_quarter = (
                frame.layout.view == View.REAR and height > _LARGE_QUARTER_RATIO * len(celsius)
            )
            is_exempt = trusted or is_large_quarter
            yield detection._replace(
                frame_index=index,
                label=label,
                upper_c=max(detection.max_c, (complete or detection).max_c),
                x=left + width / 2,
                y=top + height / 2,
                is_blurred=not is_exempt and is_blurred(celsius[context], max(frame.shape)),
                background_c=_estimate_background(celsius),
            )


def detect_raw_maxima(frame: Frame, mask: Mask, index: int) -> Iterator[Detection]:
    """Yield the maximum of each region of `mask`, as in the paper: no pixel is excluded."""
    stats = ops.region_stats(frame.image, mask, UDDER + 1)
    for label in (EYE, UDDER):
        if area := stats.area[label]:
            max_c, position = stats.max_c[label], (stats.row[label], stats.col[label])
            yield Detection(max_c, *position, stats.mean_c[label], area, 0, index, label, max_c)
