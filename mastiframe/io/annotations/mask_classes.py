"""From the pixel values of a PNG mask to regions, with or without its tool's class table."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from mastiframe import limits
from mastiframe.domain.annotations import parse_region_label
from mastiframe.domain.frames import REGIONS, Mask
from mastiframe.errors import InputError
from mastiframe.io.annotations.sidecars import read_lines, translate_parse_errors
from mastiframe.io.images import open_image

CVAT_TABLE, ROBOFLOW_TABLE = "labelmap.txt", "_classes.csv"
CLASS_TABLES = (CVAT_TABLE, ROBOFLOW_TABLE, "class_names.txt", "label_names.txt", "classes.txt")
_WHITE = 255
_GRAY_STEP = 0x010101
# Pascal VOC and Labelme mark pixels of no class with this palette index, or its color.
_VOID_INDEX, _VOID_COLOR = 255, 0xE0E0C0
_PLAIN_VALUES = (0, *REGIONS.values())


@dataclass(frozen=True)
class ClassTable:
    """The region of each class index and of each 0xRRGGBB color. 0 stands for any other class."""

    path: Path
    by_index: dict[int, int]
    by_color: dict[int, int] = field(default_factory=dict)


def _read_class_table(path: Path) -> ClassTable:
    """Read one of `CLASS_TABLES`."""
    lines = [line for line in read_lines(path) if line and not line.startswith("#")]
    with translate_parse_errors(path, "class table", "export it again"):
        if path.name == ROBOFLOW_TABLE:  # `Pixel Value, Class`
            rows = (line.split(",", 1) for line in lines[1:])
            labels = {int(index): parse_region_label(name) or 0 for index, name in rows}
            return ClassTable(path, labels)
        by_color = {}
        if path.name == CVAT_TABLE:  # `name:red,green,blue:parts:actions`
            entries = [line.rsplit(":", 3)[:2] for line in lines]
            lines = [name for name, _ in entries]
            by_color = {
                int.from_bytes(bytes(map(int, color.split(",")))): parse_region_label(name) or 0
                for name, color in entries
                if color
            }
    names = [name for name in lines if name != "__ignore__"]
    # Index 0 is the background, whether or not the list names it.
    is_first = any("background" in name.lower() for name in names[:1])
    first_index = 0 if is_first or (path.name == CVAT_TABLE and "background" in names) else 1
    labels = {index: parse_region_label(name) or 0 for index, name in enumerate(names, first_index)}
    return ClassTable(path, {0: 0} | labels, by_color)


def find_class_table(directory: Path, root: Path) -> ClassTable | None:
    """Read the nearest of `CLASS_TABLES` from `directory` up to `root`, if there is one."""
    if path := next(filter(Path.is_file, map(directory.joinpath, CLASS_TABLES)), None):
        return _read_class_table(path)
    return None if directory == root else find_class_table(directory.parent, root)


def _read_pixels(image: Image) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Return each pixel's 0xRRGGBB color, and its class index if the picture can hold one."""
    if image.mode == "L":
        levels = np.array(image)
        return levels * np.uint32(_GRAY_STEP), levels
    rgba = np.array(image.convert("RGBA"), np.uint32)
    colors = np.where(rgba[..., 3], rgba[..., 0] << 16 | rgba[..., 1] << 8 | rgba[..., 2], 0)
    palette = set(image.getpalette() or ())
    # An optimizer stores gray levels as a palette, whose indices then mean nothing.
    if image.mode == "P" and not palette <= {*_PLAIN_VALUES, _WHITE}:
        return colors, np.array(image)
    if not (colors % _GRAY_STEP).any():
        return colors, colors // _GRAY_STEP
    return colors, np.array(image) if image.mode == "P" else None


def _map_values(values: NDArray[Any] | None, labels: dict[int, int]) -> Mask | None:
    """Return the label of each of `values`, or None if one of them has no entry."""
    if values is None:
        return None
    mask, unmapped_count = np.zeros(values.shape, np.uint8), values.size
    for value, label in labels.items():
        mask[matches := values == value] = label
        unmapped_count -= int(np.count_nonzero(matches))
    return None if unmapped_count else mask


def read_mask(path: Path, binary_region: int, table: ClassTable | None = None) -> Mask:
    """Return the regions in the mask file `path`.

    Without a `table`, values are region numbers, or 0 and 255 with white for `binary_region`.
    """
    with (
        translate_parse_errors(path, "mask", "save it again as PNG"),
        open_image(limits.read_file(path)) as image,
    ):
        (colors, indices), has_palette = _read_pixels(image), image.mode == "P"
    if table is None:
        mappings = [(indices, {value: value for value in _PLAIN_VALUES})]
        cause = "a mask must hold 0, 1 (eye) and 2 (udder), or only 0 and 255; save it again, or "
        cause += f"name its colors in {CVAT_TABLE}"
    else:
        void = {_VOID_INDEX: 0} if has_palette and (colors == _VOID_COLOR).any() else {}
        mappings = [(indices, void | table.by_index)]
        if table.by_color:
            mappings.insert(0, (colors, {_VOID_COLOR: 0} | table.by_color))
        if len(regions := set(table.by_index.values()) - {0}) == 1:
            [binary_region] = regions
        cause = f"holds a value that {table.path.name} does not list; export both again"
    for values, labels in [*mappings, (indices, {0: 0, _WHITE: binary_region})]:
        if (mask := _map_values(values, labels)) is not None:
            return mask
    raise InputError(path, cause)
