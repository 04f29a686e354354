"""Shapes to pixels. Tools disagree about edge pixels, so each format has its own convention."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from mastiframe import limits
from mastiframe.domain.frames import EYE, Mask

Point = tuple[float, float]
Region = NDArray[np.bool_]

_ASPECT_TOLERANCE = 0.02
_COCO_SUBPIXELS = 5


class AspectRatioError(ValueError):
    """The annotated image and the frame have different aspect ratios."""


def compute_scale(source_shape: tuple[int, int], shape: tuple[int, int]) -> Point:
    """Return the x and y factors from `source_shape` to `shape`. Both are (height, width)."""
    limits.check_pixels(*source_shape[::-1])
    scale = shape[1] / source_shape[1], shape[0] / source_shape[0]
    if not math.isclose(*scale, rel_tol=_ASPECT_TOLERANCE):
        raise AspectRatioError(
            f"drawn on a {source_shape[1]}x{source_shape[0]} picture, which is not the shape of "
            f"the {shape[1]}x{shape[0]} thermal image"
        )
    return scale


def resample_bitmap(
    bitmap: NDArray[Any], corner: Point, scale: Point, shape: tuple[int, int]
) -> Mask:
    """Sample `bitmap`, whose top left is at `corner`, at each pixel center of `shape`."""
    columns, rows = (
        np.floor((np.arange(side) + 0.5) / factor - start).clip(-1, length).astype(int) + 1
        for side, factor, start, length in zip(
            shape[::-1], scale, corner, bitmap.shape[::-1], strict=True
        )
    )
    return np.pad(bitmap, 1)[np.ix_(rows, columns)].astype(np.uint8)


def resize_bitmap(bitmap: NDArray[Any], shape: tuple[int, int]) -> Mask:
    """Resample the whole of `bitmap` to `shape`. Raises `AspectRatioError`."""
    return resample_bitmap(bitmap, (0, 0), compute_scale(bitmap.shape, shape), shape)


def _validate_points(points: ArrayLike, shape: tuple[int, int]) -> NDArray[np.float64]:
    corners = np.asarray(points, dtype=float).reshape(-1, 2)
    limits.check(len(corners), limits.MAX_POINTS, "points in one outline", "simplify it")
    if not (np.abs(corners) < 100 * max(shape)).all():
        raise ValueError("a point lies far outside the picture")
    return corners


def fill_shape(kind: str, points: Sequence[Point], shape: tuple[int, int]) -> Region:
    """Fill a `polygon`, or the `rectangle` or `ellipse` between two opposite corners.

    Pillow draws it, edges included, as in Labelme.
    """
    corners = _validate_points(points, shape)
    if kind != "polygon":
        corners = np.array([corners.min(axis=0), corners.max(axis=0)])
    canvas = Image.new("1", shape[::-1])
    getattr(ImageDraw.Draw(canvas), kind)(corners.ravel().tolist(), fill=1, outline=1)
    return np.array(canvas, dtype=bool)


def fill_yolo_polygon(points: ArrayLike, shape: tuple[int, int]) -> Region:
    """Fill a polygon as Ultralytics does: truncated vertices, with the edges included."""
    canvas = np.zeros(shape, np.uint8)
    cv2.fillPoly(canvas, [_validate_points(points, shape).astype(np.int32)], 1)
    return canvas > 0


def _find_crossings(start: NDArray[Any], end: NDArray[Any], x: NDArray[Any]) -> NDArray[Any]:
    """Return the smaller y at which a digital line steps from each `x` to `x + 1`."""
    is_steep = abs(end[1] - start[1]) > abs(end[0] - start[0])
    (x0, y0), (x1, y1) = sorted((start, end), key=lambda point: point[int(is_steep)])
    if not is_steep:
        slope = (y1 - y0) / (x1 - x0)
        return np.trunc(y0 + slope * (x - x0 + (slope < 0)) + 0.5)
    slope = (x1 - x0) / (y1 - y0)
    step = np.rint((x + 0.5 - x0) / slope)
    has_crossed = (np.trunc(x0 + slope * step + 0.5) > x) == (slope > 0)
    return y0 + step - has_crossed


def fill_coco_polygon(points: ArrayLike, shape: tuple[int, int]) -> Region:
    """Fill a polygon as pycocotools does: the pixels whose centers it encloses.

    Like pycocotools, this rounds the edges to a fifth of a pixel and uses the even-odd rule.
    """
    vertices = np.trunc(_validate_points(points, shape) * _COCO_SUBPIXELS + 0.5)
    centers = np.arange(shape[1]) * _COCO_SUBPIXELS + _COCO_SUBPIXELS // 2
    toggles = np.zeros((shape[0] + 1, shape[1]), bool)
    for start, end in zip(vertices, np.roll(vertices, -1, axis=0), strict=True):
        columns = np.flatnonzero((start[0] <= centers) != (end[0] <= centers))
        if len(columns):
            y = _find_crossings(start, end, centers[columns])
            rows = np.ceil((y + 0.5) / _COCO_SUBPIXELS - 0.5).clip(0, shape[0])
            toggles[rows.astype(int), columns] ^= True
    return np.logical_xor.accumulate(toggles[:-1])


def fill_box(
    x: float, y: float, width: float, height: float, shape: tuple[int, int], degrees: float = 0
) -> Region:
    """Fill the ellipse inside a box, which approximates an eye or an udder better than the box.

    `degrees` rotates the box clockwise about its center.
    """
    if not degrees % 180:
        return fill_shape("ellipse", [(x, y), (x + width - 1, y + height - 1)], shape)
    _validate_points([(x, y), (x + width, y + height)], shape)
    if not math.isfinite(degrees):
        raise ValueError("a rotation is not a number")
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    dx = np.arange(shape[1]) + 0.5 - (x + width / 2)
    dy = np.arange(shape[0])[:, None] + 0.5 - (y + height / 2)
    return np.hypot((dx * cosine + dy * sine) / width, (dy * cosine - dx * sine) / height) <= 0.5


def compose_mask(regions: Iterable[tuple[int, Region]], shape: tuple[int, int]) -> Mask:
    """Combine (label, region) pairs. `EYE` has priority, since it is the smaller region.

    A region with the label 0 erases the regions before it.
    """
    mask = np.zeros(shape, np.uint8)
    for count, (label, region) in enumerate(regions, 1):
        limits.check(count, limits.MAX_SHAPES, "outlines on one picture", "remove the stray ones")
        mask[region & (mask != EYE) if label else region] = label
    return mask
