"""YOLO: a class table, and a text file of boxes, poses or polygons for each picture."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from mastiframe import limits
from mastiframe.domain.annotations import (
    PICTURE_SUFFIXES,
    FrameReader,
    OutlinedFrame,
    infer_split_from_path,
    parse_region_label,
)
from mastiframe.domain.frames import Frame, Mask
from mastiframe.errors import InputError
from mastiframe.io.annotations import rasterization
from mastiframe.io.annotations.sidecars import PARSE_ERRORS, list_mirrored_paths, read_lines
from mastiframe.io.annotations.yolo_splits import assign_picture_splits
from mastiframe.io.read_errors import translate_read_errors

DEFAULT_DESCRIPTION = "data.yaml"
# One name a line, from Label Studio and LabelImg, and from Darknet and CVAT.
_CLASS_LISTS = ("classes.txt", "obj.names")
_YAML_SUFFIXES = (".yaml", ".yml")
_BOX_VALUE_COUNT = 4
_MAX_COORDINATE = 1.5

_Shape = tuple[int, NDArray[np.float64]]
"""A region, and as fractions of the picture either a box's center and size, or the vertices."""


@dataclass(frozen=True)
class _Description:
    labels: dict[int, int | None]
    """The region of each class index, or None for a class that is neither eye nor udder."""
    keypoint_value_count: int
    content: dict[Any, Any]


def _is_description(path: Path) -> bool:
    if path.name in (DEFAULT_DESCRIPTION, *_CLASS_LISTS):
        return True
    return path.suffix in _YAML_SUFFIXES and any(
        line.startswith("names:") for line in read_lines(path)
    )


def find_descriptions(root: Path, files: list[Path]) -> list[Path]:
    """Return the class table of each YOLO data set among `files`, which are those below `root`."""
    if (root / DEFAULT_DESCRIPTION).is_file():
        return [root / DEFAULT_DESCRIPTION]

    def get_priority(path: Path) -> tuple[int, bool, bool]:
        return len(path.parts), path.name != DEFAULT_DESCRIPTION, path.name in _CLASS_LISTS

    descriptions: list[Path] = []
    for path in sorted(filter(_is_description, files), key=get_priority):
        outer = next((other for other in descriptions if path.is_relative_to(other.parent)), None)
        if outer is None:
            descriptions.append(path)
        elif path.suffix in _YAML_SUFFIXES and get_priority(outer) == get_priority(path):
            cause = f"also describes the pictures of {outer.name}; rename one to data.yaml"
            raise InputError(path, cause)
    return descriptions


def _read_description(path: Path) -> _Description:
    if path.name in _CLASS_LISTS:
        return _Description(dict(enumerate(map(parse_region_label, read_lines(path)))), 0, {})
    try:
        with translate_read_errors(path):
            content = yaml.safe_load(limits.read_file(path))
        names = content["names"]
        indexed = enumerate(names) if isinstance(names, list) else names.items()
        labels = {
            int(index): parse_region_label(name) if isinstance(name, str) else None
            for index, name in indexed
        }
        keypoint_count, dimension_count = map(int, content.get("kpt_shape") or (0, 0))
    except (yaml.YAMLError, *PARSE_ERRORS) as error:
        raise InputError(path, "needs a list such as `names: [eye, udder]`") from error
    return _Description(labels, keypoint_count * dimension_count, content)


def _parse_line(line: str, description: _Description) -> _Shape | None:
    """Return None for a class that is neither eye nor udder. Raises `ValueError`."""
    class_index, *values = map(float, line.split())
    if class_index not in description.labels:
        raise ValueError(f"the class {class_index:g} has no name (classes count from 0)")
    if (label := description.labels[int(class_index)]) is None:
        return None
    if description.keypoint_value_count:
        if len(values) - _BOX_VALUE_COUNT not in (0, description.keypoint_value_count):
            raise ValueError("its length does not fit kpt_shape")
        values = values[:_BOX_VALUE_COUNT]
    if len(values) % 2 or len(values) < _BOX_VALUE_COUNT:
        raise ValueError(f"{len(values)} values are neither a box nor a polygon")
    fractions = np.reshape(values, (-1, 2))
    if not (np.abs(fractions) <= _MAX_COORDINATE).all():
        raise ValueError("a coordinate is far outside the picture")
    if len(values) == _BOX_VALUE_COUNT and fractions[1].min() < 0:
        raise ValueError("a box has a negative size")
    return label, fractions


def _read_shapes(path: Path, description: _Description) -> list[_Shape]:
    shapes = []
    # In YOLO, a picture with no label file shows nothing.
    for line_number, line in enumerate(read_lines(path) if path.exists() else [], 1):
        try:
            if line and (shape := _parse_line(line, description)):
                shapes.append(shape)
        except ValueError as error:
            advice = "each line needs a class number, then a box or polygon from 0 to 1"
            raise InputError(path, f"line {line_number}: {error}; {advice}") from error
        with translate_read_errors(path):
            limits.check(len(shapes), limits.MAX_SHAPES, "outlines", "remove the stray ones")
    return shapes


def _find_label_file(picture: Path, root: Path) -> Path:
    """Return the file in `labels/` for the innermost `images/`, or else the one sibling_path it."""
    sibling_path = picture.with_suffix(".txt")
    mirrored = list_mirrored_paths(sibling_path, root, "images", "labels")
    return next((path for path in mirrored if path.parent.is_dir()), sibling_path)


def _rasterize_shape(
    fractions: NDArray[np.float64], shape: tuple[int, int]
) -> rasterization.Region:
    if len(fractions) > 2:
        # In single precision, as in Ultralytics: 0.29 of 100 pixels is 29, and not 28.999.
        return rasterization.fill_yolo_polygon(
            fractions.astype("f") * np.array(shape[::-1], "f"), shape
        )
    (x, y), (width, height) = fractions * shape[::-1]
    return rasterization.fill_box(x - width / 2, y - height / 2, width, height, shape)


def _read_frames(path: Path, files: list[Path], read_frame: FrameReader) -> list[OutlinedFrame]:
    def load_frame(picture: Path) -> tuple[Frame, Mask]:
        frame = read_frame(picture)
        regions = (
            (label, _rasterize_shape(points, frame.shape)) for label, points in shapes[picture]
        )
        with translate_read_errors(label_files[picture]):
            return frame, rasterization.compose_mask(regions, frame.shape)

    description, root = _read_description(path), path.parent
    if path.name in _CLASS_LISTS and root.name == "labels" and (root.parent / "images").is_dir():
        root = root.parent  # LabelImg saves its class list among the label files
    pictures = [
        file
        for file in files
        if file.suffix.lower() in PICTURE_SUFFIXES and file.is_relative_to(root)
    ]
    pictures = [file for file in pictures if "images" in file.relative_to(root).parts] or pictures
    splits = assign_picture_splits(root / path.name, description.content, pictures)
    label_files = {picture: _find_label_file(picture, root) for picture in splits}
    shapes = {picture: _read_shapes(file, description) for picture, file in label_files.items()}
    labelled = frozenset(label for items in shapes.values() for label, _ in items)
    return [
        OutlinedFrame(
            picture,
            partial(load_frame, picture),
            labelled,
            split=split,
            has_annotation_file=label_files[picture].exists(),
        )
        for picture, split in splits.items()
    ]


def read_dataset(root: Path, files: list[Path], read_frame: FrameReader) -> list[OutlinedFrame]:
    """Return the frames of every YOLO data set below `root`. Unused classes are not labelled."""
    return [
        replace(frame, split=frame.split or infer_split_from_path(description, root))
        for description in find_descriptions(root, files)
        for frame in _read_frames(description, files, read_frame)
    ]
