"""Labelme JSON: reading annotations, and encoding proposals."""

import base64
import hashlib
import json
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mastiframe import limits
from mastiframe.domain.anatomy import Quarter, parse_quarter
from mastiframe.domain.annotations import FrameReader, OutlinedFrame, parse_region_label
from mastiframe.domain.frames import REGIONS, Frame, Mask, QuarterLayout
from mastiframe.errors import InputError
from mastiframe.io import images
from mastiframe.io.annotations import rasterization
from mastiframe.io.annotations.rasterization import Region, compose_mask, compute_scale
from mastiframe.io.annotations.sidecars import parse_stored_path, translate_parse_errors
from mastiframe.io.paths import PICTURE_SUFFIX

# Labelme's and X-AnyLabeling's names for shapes that are stored as their corners.
_POLYGON_TYPES = ("polygon", "oriented_rectangle", "rotation", "quadrilateral")
# Labelme has no holes. Its users draw one as a later shape with one of its reserved labels.
_ERASING_LABELS = ("_background_", "__ignore__")
_DIVIDER_LABELS = ("divider", "cleft")


_translate_errors = partial(
    translate_parse_errors, format_name="Labelme file", advice="save it again from Labelme"
)


@dataclass(frozen=True)
class Labelme:
    """A parsed Labelme file. Its members raise `InputError` if `content` is malformed."""

    path: Path
    content: dict[str, Any]

    @classmethod
    def read_file(cls, path: Path) -> "Labelme":
        """Parse the JSON file `path`. Raises `InputError` if it is unreadable or too large."""
        with _translate_errors(path):
            return cls(path, limits.read_json(path))

    @property
    def regions(self) -> frozenset[int]:
        """The regions that have at least one shape."""
        with _translate_errors(self.path):
            labels = (parse_region_label(shape["label"]) for shape in self.content["shapes"])
            return frozenset(filter(None, labels))

    @property
    def is_unchecked(self) -> bool:
        """Whether this is an unmodified proposal whose `checked` flag is not set."""
        with _translate_errors(self.path):
            is_checked = (self.content.get("flags") or {}).get("checked")
            proposal_hash = self.content.get("proposal")
            return not is_checked and proposal_hash == _hash_shapes(self.content["shapes"])

    @property
    def image_path(self) -> Path:
        """The annotated file, which need not exist."""
        return self.path.parent / parse_stored_path(str(self.content.get("imagePath") or ""))

    def read_image_bytes(self) -> bytes:
        """Return the embedded image, or else the content of `image_path`."""
        embedded = self.content.get("imageData")
        return base64.b64decode(embedded) if embedded else limits.read_file(self.image_path)

    def rasterize(self, shape: tuple[int, int]) -> Mask:
        """Return the mask of the shapes, scaled from the annotated image to `shape`."""
        with _translate_errors(self.path):
            try:
                scale = compute_scale(self._read_image_shape() or shape, shape)
            except rasterization.AspectRatioError as error:
                advice = "correct the file that `mastiframe segment` writes instead"
                raise InputError(self.path, f"{error}; {advice}") from None
            regions = (
                (label or 0, _rasterize_shape(item, scale, shape))
                for item in self.content["shapes"]
                if (label := parse_region_label(item["label"])) or item["label"] in _ERASING_LABELS
            )
            return compose_mask(regions, shape)

    @property
    def quarters(self) -> frozenset[Quarter]:
        """The quarters that have at least one shape."""
        with _translate_errors(self.path):
            labels = (parse_quarter(shape["label"]) for shape in self.content["shapes"])
            return frozenset(filter(None, labels))

    def read_layout(self, shape: tuple[int, int]) -> QuarterLayout:
        """Return the quarters' shapes and the `divider` or `cleft` line, scaled to `shape`."""
        outlines, divider = {}, None
        for quarter in self.quarters:
            shapes = [s for s in self.content["shapes"] if parse_quarter(s["label"]) == quarter]
            outlines[quarter] = (
                Labelme(self.path, self.content | {"shapes": shapes}).rasterize(shape) > 0
            )
        with _translate_errors(self.path):
            for item in self.content["shapes"]:
                if item["label"].strip().lower() in _DIVIDER_LABELS:
                    x_scale, y_scale = compute_scale(self._read_image_shape() or shape, shape)
                    start, *_, end = ((x * x_scale, y * y_scale) for x, y in item["points"])
                    divider = start, end
        return QuarterLayout(None, divider, outlines)

    def _read_image_shape(self) -> tuple[int, int] | None:
        """Return the upright image's height and width, which old files and scripts omit."""
        height, width = self.content.get("imageHeight"), self.content.get("imageWidth")
        if height and width:
            return height, width
        # A SEQ or a matrix has only the frame's size.
        with suppress(ValueError, OSError), images.open_image(self.read_image_bytes()) as image:
            return image.height, image.width
        return None

    def load_frame(self, read_frame: FrameReader) -> Frame:
        """Read `image_path`, which may hold temperatures, or else the embedded image."""
        with _translate_errors(self.path):
            if self.content.get("imageData") and not self.image_path.is_file():
                picture = images.decode_gray_image(self.read_image_bytes())
                return Frame(picture=picture, path=self.path)
        return read_frame(self.image_path)


def _rasterize_shape(
    item: dict[str, Any], scale: tuple[float, float], shape: tuple[int, int]
) -> Region:
    kind = item.get("shape_type") or "polygon"
    points = [(x * scale[0], y * scale[1]) for x, y in item["points"]]
    if kind in _POLYGON_TYPES:
        if len(points) < 3:
            raise ValueError(f"{item['label']} is a polygon of {len(points)} points, with no area")
        return rasterization.fill_shape("polygon", points, shape)
    if kind == "rectangle":
        return rasterization.fill_shape(kind, points, shape)
    if kind == "circle":
        (x, y), radius = points[0], math.dist(*points)
        corners = [(x - radius, y - radius), (x + radius, y + radius)]
        return rasterization.fill_shape("ellipse", corners, shape)
    if kind == "mask":
        left, top = (int(min(coordinates)) for coordinates in zip(*item["points"], strict=True))
        bitmap = images.decode_gray_image(base64.b64decode(item["mask"])) > 0
        return rasterization.resample_bitmap(bitmap, (left, top), scale, shape) > 0
    raise ValueError(f"{item['label']} is drawn as a {kind}, which has no area")


def _hash_shapes(shapes: list[dict[str, Any]]) -> str:
    geometry = [(item["label"], np.asarray(item["points"], float).tolist()) for item in shapes]
    return hashlib.sha256(json.dumps(geometry).encode()).hexdigest()[:16]


def encode_proposal(
    frame: Frame, mask: Mask, stem: str, is_prediction: bool = False
) -> dict[str, bytes]:
    """Return, by file name, a Labelme file of `mask` as simplified polygons, and its image.

    Labelme drops the embedded image on saving, so it is also a file. That file needs the same
    stem and directory, because Labelme autosaves beside it. `is_prediction` records that a model
    drew `mask`, so that it is no reference for a score until someone checks it.
    """
    gray = images.convert_to_gray(frame, images.compute_display_range([frame]))
    picture = images.encode_image(".png", gray)
    image_name = stem + PICTURE_SUFFIX
    shapes = [
        {"label": name, "points": points, "group_id": None, "shape_type": "polygon", "flags": {}}
        for name, label in REGIONS.items()
        for contour in images.find_contours(mask == label, tolerance=max(frame.shape) / 400)
        if len(points := contour.astype(float).tolist()) >= 3
    ]
    content = {
        "version": "5.5.0",
        "flags": {"checked": False},
        "shapes": shapes,
        "imagePath": image_name,
        "imageData": base64.b64encode(picture).decode(),
        "imageHeight": frame.shape[0],
        "imageWidth": frame.shape[1],
        "proposal": _hash_shapes(shapes),
        "predicted": is_prediction,
    }
    return {image_name: picture, f"{stem}.json": json.dumps(content).encode()}


def read_dataset(files: list[Path], read_frame: FrameReader) -> list[OutlinedFrame]:
    """Return a frame for each of `files`. Unchecked proposals count only if all are unchecked."""

    def load_frame(path: Path) -> tuple[Frame, Mask]:
        document = Labelme.read_file(path)
        frame = document.load_frame(read_frame)
        return frame, document.rasterize(frame.shape)

    checked: list[OutlinedFrame] = []
    unchecked: list[OutlinedFrame] = []
    for path in files:
        document = Labelme.read_file(path)
        is_prediction = document.is_unchecked and bool(document.content.get("predicted"))
        load = partial(load_frame, path)
        frame = OutlinedFrame(path, load, document.regions, is_prediction=is_prediction)
        (unchecked if document.is_unchecked else checked).append(frame)
    labels = frozenset().union(*(frame.labelled for frame in checked or unchecked))
    return [replace(frame, labelled=labels) for frame in checked or unchecked]
