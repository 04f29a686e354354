"""Detect which tool's layout a directory of outlines has, and read it."""

import logging
from dataclasses import replace
from itertools import chain
from pathlib import Path

from mastiframe import limits
from mastiframe.domain.annotations import FrameReader, OutlinedFrame, infer_split_from_path
from mastiframe.io.annotations import coco, labelme, png_masks, yolo
from mastiframe.io.paths import list_files
from mastiframe.io.read_errors import translate_read_errors

log = logging.getLogger("mastiframe")


def _identify_json(path: Path) -> str | None:
    """Return `labelme`, `coco`, or None for another document, such as Label Studio's notes."""
    with translate_read_errors(path):
        content = limits.read_file(path)
    if b'"categories"' in content and (b'"images"' in content or b'"annotations"' in content):
        return "coco"
    return "labelme" if b'"shapes"' in content else None


def _discard_false_negatives(root: Path, frames: list[OutlinedFrame]) -> list[OutlinedFrame]:
    """Keep `frames` from counting as pictures of nothing when their outlines are merely missing.

    Outlines that cover no pixel, as when their unit is wrong, label nothing. A split with no
    annotation at all, as test splits often are, is left out.
    """
    if not any(frame.labelled and frame.load()[1].any() for frame in frames):
        return [replace(frame, labelled=frozenset()) for frame in frames]
    kept_splits = {None, *(frame.split for frame in frames if frame.has_annotation_file)}
    for split in sorted({str(frame.split) for frame in frames if frame.split not in kept_splits}):
        log.warning("%s: the %s split has no annotations, and is left out", root, split)
    return [frame for frame in frames if frame.split in kept_splits]


def _infer_splits(root: Path, frames: list[OutlinedFrame]) -> list[OutlinedFrame]:
    return [
        replace(item, split=item.split or infer_split_from_path(item.path, root)) for item in frames
    ]


def read_layout(root: Path, read_frame: FrameReader, binary_region: int) -> list[OutlinedFrame]:
    """Return the outlined frames below `root`. White in a binary mask is `binary_region`."""
    files = list_files(root)
    if (root / yolo.DEFAULT_DESCRIPTION).is_file():
        return _discard_false_negatives(root, yolo.read_dataset(root, files, read_frame))
    if png_masks.has_masks(root, files):
        return _infer_splits(root, png_masks.read_dataset(root, files, read_frame, binary_region))
    formats = {path: _identify_json(path) for path in files if path.suffix.lower() == ".json"}
    if descriptions := [path for path in formats if formats[path] == "coco"]:
        parts = (coco.read_dataset(root, path, files, read_frame) for path in descriptions)
        return _discard_false_negatives(root, coco.merge_frames(chain.from_iterable(parts)))
    # Labelme's converters leave their class lists beside the Labelme files, which come first.
    if "labelme" not in formats.values() and yolo.find_descriptions(root, files):
        return _discard_false_negatives(root, yolo.read_dataset(root, files, read_frame))
    return _infer_splits(root, labelme.read_dataset(list(formats), read_frame))
