"""COCO: JSON files of polygons, run lengths or boxes for many pictures."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mastiframe import limits
from mastiframe.domain.annotations import (
    FrameReader,
    OutlinedFrame,
    infer_split_from_path,
    parse_region_label,
    parse_split_name,
)
from mastiframe.domain.frames import Frame, Mask
from mastiframe.errors import InputError
from mastiframe.io.annotations import rasterization
from mastiframe.io.annotations.rasterization import Region, compose_mask, compute_scale
from mastiframe.io.annotations.sidecars import parse_stored_path, translate_parse_errors

_MAX_RUN_BITS = 35


@dataclass(frozen=True)
class CocoFrame(OutlinedFrame):
    """A picture as one COCO file describes it."""

    description: Path = field(kw_only=True)
    declared: frozenset[int] = field(kw_only=True)
    """The regions among the file's categories, whether or not it uses them."""


_translate_errors = partial(
    translate_parse_errors, format_name="COCO file", advice="export it again"
)


def _decode_run_lengths(text: str) -> list[int]:
    """Decode COCO's text form: signed numbers in 5-bit groups, relative to the run two before."""
    runs: list[int] = []
    value = shift = 0
    for group in (ord(character) - 48 for character in text):
        value |= (group & 0x1F) << shift
        shift += 5
        if shift > _MAX_RUN_BITS:
            raise ValueError("a run length is corrupt")
        if not group & 0x20:
            value -= (1 << shift) if group & 0x10 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def _rasterize_runs(
    encoding: dict[str, Any], source_shape: tuple[int, int], shape: tuple[int, int]
) -> Region:
    height, width = encoding.get("size") or source_shape
    scale, counts = compute_scale((height, width), shape), encoding["counts"]
    runs = _decode_run_lengths(counts) if isinstance(counts, str) else counts
    if sum(runs) != height * width or min(runs) < 0:
        raise ValueError("its run lengths do not fill the picture")
    bitmap = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width, order="F")
    return rasterization.resample_bitmap(bitmap, (0, 0), scale, shape) > 0


def _rasterize_annotation(
    annotation: dict[str, Any], source_shape: tuple[int, int], shape: tuple[int, int]
) -> Region:
    scale, segmentation = compute_scale(source_shape, shape), annotation.get("segmentation") or []
    if isinstance(segmentation, dict):
        return _rasterize_runs(segmentation, source_shape, shape)
    if segmentation and np.isscalar(segmentation[0]):  # one polygon without the outer list
        segmentation = [segmentation]
    # Exporters write a box's missing polygon as [[]], or as its two corners.
    if polygons := [
        np.reshape(part, (-1, 2)) * scale for part in segmentation if np.size(part) > 4
    ]:
        parts = ((1, rasterization.fill_coco_polygon(points, shape)) for points in polygons)
        return compose_mask(parts, shape) > 0
    x, y, width, height = np.array(annotation["bbox"], float) * (scale * 2)
    if min(width, height) < 0:
        raise ValueError("a box has a negative size")
    # CVAT stores the unrotated box, and the angle beside it.
    attributes = annotation.get("attributes")
    degrees = float(attributes.get("rotation") or 0) if isinstance(attributes, dict) else 0
    return rasterization.fill_box(x, y, max(width, 1), max(height, 1), shape, degrees)


def _create_locator(root: Path, description: Path, files: list[Path]) -> Callable[[str], Path]:
    """Return a function from a `file_name` in `description` to the picture that it means."""
    files_by_name = defaultdict(list)
    for path in files:
        files_by_name[path.name].append(path)

    def locate_picture(file_name: str) -> Path:
        relative = parse_stored_path(file_name)
        for path in (description.parent / relative, root / relative):
            if path.is_file():
                return path
        matches = files_by_name[relative.name]
        for depth in range(2, len(relative.parts) + 1):
            suffix = relative.parts[-depth:]
            matches = [path for path in matches if path.parts[-depth:] == suffix] or matches
        # COCO and CVAT keep the pictures of `annotations/instances_SUBSET.json` in `SUBSET/`.
        export = description.parent.parent
        matches = [path for path in matches if path.is_relative_to(export)] or matches
        matches = [
            path
            for path in matches
            if any(description.stem.endswith(f"_{part}") for part in path.relative_to(root).parts)
        ] or matches
        if not matches:
            raise InputError(description, f"its picture {file_name} is missing; add it")
        if len(matches) > 1:
            raise InputError(description, f"{len(matches)} pictures match {file_name}; keep one")
        return matches[0]

    return locate_picture


def _index_by_id(items: list[dict[str, Any]], kind: str) -> dict[str, dict[str, Any]]:
    indexed = {str(item["id"]): item for item in items}
    if len(indexed) < len(items):
        raise ValueError(f"two {kind} have the same id")
    return indexed


def read_dataset(
    root: Path, description: Path, files: list[Path], read_frame: FrameReader
) -> list[CocoFrame]:
    """Return the frames of the COCO file `description`. `merge_frames` joins several files'."""

    def load_frame(picture: Path, image_id: str) -> tuple[Frame, Mask]:
        frame, image = read_frame(picture), images[image_id]
        height, width = image.get("height"), image.get("width")
        source_shape = (height, width) if height and width else frame.shape
        with _translate_errors(description):
            try:
                regions = (
                    (label, _rasterize_annotation(annotation, source_shape, frame.shape))
                    for label, annotation in annotations[image_id]
                )
                return frame, compose_mask(regions, frame.shape)
            except rasterization.AspectRatioError as error:
                raise InputError(picture, f"its outlines were {error}; export them again") from None

    with _translate_errors(description):
        content = limits.read_json(description)
        images = _index_by_id(content["images"], "images")
        categories = _index_by_id(content["categories"], "categories")
        labels = {key: parse_region_label(category["name"]) for key, category in categories.items()}
        annotations = defaultdict(list)
        for annotation in content["annotations"]:
            if (category_id := str(annotation["category_id"])) not in labels:
                raise ValueError(f"the category_id {category_id} is not among its categories")
            if label := labels[category_id]:
                annotations[str(annotation["image_id"])].append((label, annotation))
        locate_picture = _create_locator(root, description, files)
        pictures = {key: locate_picture(image["file_name"]) for key, image in images.items()}
        if len(set(pictures.values())) < len(pictures):
            raise ValueError("two images have the same picture file")
    labelled = frozenset(label for key in images for label, _ in annotations[key])
    words = re.findall("[a-zA-Z]+", description.stem)
    name_split = next(filter(None, map(parse_split_name, words)), None)
    split = infer_split_from_path(description, root) or name_split
    return [
        CocoFrame(
            path,
            partial(load_frame, path, key),
            labelled,
            split=split
            or (infer_split_from_path(path, root) if path.is_relative_to(root) else None),
            has_annotation_file=bool(content["annotations"]),
            description=description,
            declared=frozenset(filter(None, labels.values())),
        )
        for key, path in pictures.items()
    ]


def _load_merged_frame(versions: Sequence[CocoFrame]) -> tuple[Frame, Mask]:
    regions: dict[int, Region] = {}
    for version in versions:
        frame, mask = version.load()
        for label in version.labelled:
            if not np.array_equal(regions.setdefault(label, mask == label), mask == label):
                names = " and ".join(item.description.name for item in versions)
                raise InputError(version.path, f"has different outlines in {names}; keep one")
    return frame, compose_mask(regions.items(), frame.shape)


def _merge_versions(versions: Sequence[CocoFrame], used_labels: set[int]) -> OutlinedFrame:
    first = versions[0]
    split, *others = sorted({item.split for item in versions if item.split}) or (None,)
    if others:
        cause = f"is in both the {split} and {others[0]} splits; remove it from one"
        raise InputError(first.path, cause)
    load = first.load if len(versions) == 1 else partial(_load_merged_frame, versions)
    labels = frozenset().union(*(item.declared & used_labels for item in versions))
    has_file = any(item.has_annotation_file for item in versions)
    return OutlinedFrame(first.path, load, labels, split=split, has_annotation_file=has_file)


def merge_frames(frames: Iterable[CocoFrame]) -> list[OutlinedFrame]:
    """Return one frame for each picture, however many of a data set's COCO files describe it.

    A category counts as labelled only if some file uses it. Roboflow, for one, adds an unused
    parent category that is named after the project.
    """
    used_labels: set[int] = set()
    versions_by_picture = defaultdict(list)
    for frame in frames:
        used_labels |= frame.labelled
        versions_by_picture[frame.path.resolve()].append(frame)
    return [_merge_versions(versions, used_labels) for versions in versions_by_picture.values()]
