"""The outlines of a frame under review, and the merging of concurrent changes to them."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct, structs
from numpy.typing import NDArray

from mastiframe import limits
from mastiframe.domain.frames import REGIONS, Mask
from mastiframe.domain.observations import Thumbnail
from mastiframe.errors import ConflictError, UsageError
from mastiframe.io.annotations.rasterization import compose_mask, fill_shape
from mastiframe.io.images import find_contours

Point = tuple[float, float]
Polygon = Annotated[list[Point], Meta(min_length=3, max_length=limits.MAX_POINTS)]
Polygons = Annotated[list[Polygon], Meta(max_length=limits.MAX_SHAPES)]
ReviewDecision = Literal["accepted", "rejected"]

_PART_NAMES = {"udder": "udder's outline", "eye": "eye's outline", "divider": "quarter line"}
_MIN_DIVIDER_LENGTH_PX = 2


class Shapes(Struct, frozen=True, forbid_unknown_fields=True):
    """Points are (x, y) in the frame's pixels."""

    udder: Polygons = []
    eye: Polygons = []
    divider: tuple[Point, Point] | None = None
    """The line between the two quarters in view."""

    @classmethod
    def parse_thumbnail(cls, thumbnail: Thumbnail) -> Shapes:
        def parse_path(path: str) -> list[Polygon]:
            parts = (np.array(text.split(), float) for text in re.findall("M(.*?)z", path))
            # A region of a few pixels has been simplified to one or two vertices.
            vertices = ([(x, y) for x, y in part.reshape(-1, 2).tolist()] for part in parts)
            return [(points * 3)[: max(3, len(points))] for points in vertices]

        udder, eye = (parse_path(thumbnail.outlines.get(name, "")) for name in ("udder", "eye"))
        return cls(udder, eye, thumbnail.divider)

    def rasterize_mask(self, shape: tuple[int, int]) -> Mask:
        regions = (
            (label, fill_shape("polygon", points, shape))
            for name, label in REGIONS.items()
            for points in getattr(self, name)
        )
        return compose_mask(regions, shape)

    def check_bounds(self, shape: tuple[int, int]) -> None:
        """Raise `UsageError` if a point is far outside `shape`, or the divider has no length."""
        for points in filter(None, (*self.udder, *self.eye, self.divider)):
            if not (np.abs(points) <= 2 * max(shape)).all():
                raise UsageError("A point lies outside the picture. Draw it again.")
        if self.divider and np.linalg.norm(np.subtract(*self.divider)) < _MIN_DIVIDER_LENGTH_PX:
            raise UsageError("The two ends of the quarter line touch. Drag them apart.")


class Review(Struct, frozen=True):
    """A frame's state. With `id` 0 and no `decision`, it holds the model's outlines."""

    id: int
    decision: ReviewDecision | None
    shapes: Shapes


def extract_polygons(region: NDArray[np.bool_]) -> list[Polygon]:
    """Return the outlines of `region`, with few enough vertices to drag."""
    contours = find_contours(region, tolerance=max(region.shape) / 400)
    return [[(x, y) for x, y in points.tolist()] for points in contours if len(points) >= 3]


def merge_changes(
    base: Review, current: Review, decision: ReviewDecision, changes: Mapping[str, Any]
) -> Shapes:
    """Apply `changes`, which were made to `base`, to `current`.

    Raises:
        ConflictError: if that would discard what `current` has changed since `base`.
    """
    parts = _PART_NAMES if decision == "rejected" else changes
    for part in parts:
        if getattr(current.shapes, part) not in (getattr(base.shapes, part), changes.get(part)):
            raise ConflictError(
                f"Someone else has just changed the {_PART_NAMES[part]}. Do it again to replace "
                "theirs; Undo brings theirs back."
            )
    if current.decision not in (None, base.decision, decision):
        raise ConflictError(
            f"Someone else has just {current.decision} this picture. Do it again to overrule that."
        )
    return structs.replace(current.shapes, **changes)
