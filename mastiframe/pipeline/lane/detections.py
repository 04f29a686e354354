"""The eyes and udders in one mask. Positions and sizes are fractions of the frame's width."""

from datetime import datetime
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe.domain.frames import REGIONS, UDDER, Frame, Mask

Box = tuple[int, int, int, int]
"""Left, top, width and height in pixels."""

GRAY_LEVELS_PER_C = 10.0
"""Assumed for a picture without temperatures."""

# Two pieces are one udder, split by a rail or a leg, if their gap is below this many sizes.
_MAX_PIECE_GAP = 0.5
# The flank is sampled this many udder sizes above the udder's center, and to either side.
_FLANK_RISE, _FLANK_OFFSETS = 0.7, (-1.6, 0.0, 1.6)


class Detection(NamedTuple):
    scan_index: int
    """The frame's index, which continues across files."""
    time_s: float
    motion_s: float
    """Like `time_s`, but it does not advance while an empty view is unchanged."""
    label: int
    x: float
    y: float
    size: float
    """The longer side of the bounding box."""
    area: float
    flank_mismatch: tuple[float, float]
    """The °C between the flank above an udder and the scene to its left and right, or NaN."""
    box: Box
    bits: bytes
    """The mask within `box`, packed."""
    time: datetime | None


def _is_adjacent(first: Box, second: Box) -> bool:
    gap = max(
        max(first[i] - second[i] - second[i + 2], second[i] - first[i] - first[i + 2])
        for i in (0, 1)
    )
    return gap < _MAX_PIECE_GAP * max(*first[2:], *second[2:])


def _find_boxes(region: NDArray[np.uint8], label: int) -> list[Box]:
    contours = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    objects: list[Any] = []
    for contour in sorted(contours, key=cv2.contourArea, reverse=True):
        for index, points in enumerate(objects if label == UDDER else ()):
            if _is_adjacent(cv2.boundingRect(points), cv2.boundingRect(contour)):  # type: ignore[arg-type]
                objects[index] = np.concatenate([points, contour])
                break
        else:
            objects.append(contour)
    return list(map(cv2.boundingRect, objects))  # type: ignore[arg-type]


def _compare_flank(frame: Frame, box: Box) -> tuple[float, float]:
    image, unit = frame.image, GRAY_LEVELS_PER_C if frame.celsius is None else 1
    left, top, width, height = box
    size, levels = max(width, height), []
    row, radius = int(top + height / 2 - _FLANK_RISE * size), max(size // 4, 1)
    for offset in _FLANK_OFFSETS:
        column = int(left + width / 2 + offset * size)
        is_inside = row >= radius and radius <= column < image.shape[1] - radius
        patch = image[row - radius : row + radius, column - radius : column + radius]
        levels.append(cv2.mean(patch)[0] / unit if is_inside else np.nan)
    return abs(levels[0] - levels[1]), abs(levels[2] - levels[1])


def detect_regions(
    frame: Frame, mask: Mask, index: int, time_s: float, motion_s: float
) -> list[Detection]:
    """Return one detection per eye and udder in `mask`, the largest of each label first."""
    detections, scale = [], 1 / mask.shape[1]
    for label in REGIONS.values():
        region = (mask == label).view(np.uint8)
        for box in _find_boxes(region, label) if cv2.hasNonZero(region) else ():
            left, top, width, height = box
            crop = region[top : top + height, left : left + width]
            detection = Detection(
                index,
                time_s,
                motion_s,
                label,
                x=(left + width / 2) * scale,
                y=(top + height / 2) * scale,
                size=max(width, height) * scale,
                area=cv2.countNonZero(crop) * scale**2,
                flank_mismatch=_compare_flank(frame, box) if label == UDDER else (0, 0),
                box=box,
                bits=np.packbits(crop).tobytes(),
                time=frame.time,
            )
            detections.append(detection)
    return detections


def paint_detection(mask: Mask, detection: Detection) -> None:
    """Write the pixels of `detection` into `mask`."""
    left, top, width, height = detection.box
    bits = np.unpackbits(np.frombuffer(detection.bits, np.uint8), count=width * height)
    mask[top : top + height, left : left + width][bits.reshape(height, width) > 0] = detection.label
