"""Segmentation data sets: directories of annotated frames, in any supported layout."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mastiframe.config.schema import Config, DataConfig
from mastiframe.domain.annotations import (
    PICTURE_SUFFIXES,
    FrameReader,
    OutlinedFrame,
    infer_split_from_path,
    parse_split_name,
)
from mastiframe.domain.file_names import get_recording_stem, guess_cow_and_side, guess_cow_id
from mastiframe.domain.frames import REGIONS, Frame, Mask
from mastiframe.domain.identity import CowKey, make_cow_key
from mastiframe.domain.validation import validate_choice
from mastiframe.errors import InputError, UsageError
from mastiframe.io.annotations.layouts import read_layout
from mastiframe.io.paths import list_files, make_file_key
from mastiframe.io.tables import read_table
from mastiframe.pipeline.frame_reader import RecordingReader

_COW_DIRECTORY = re.compile(r"(cow|animal)[ _-]?\d+", re.IGNORECASE)


def _apply_index(
    frames: list[OutlinedFrame], index: Path, group_column: str | None
) -> list[OutlinedFrame]:
    """Keep the frames that `index.csv` lists, with the groups and splits that it states."""
    sheet = read_table(index, ["file", *([group_column] if group_column else [])])
    files, roles = sheet.parse_paths(sheet.find_column("file")), ("split", "farm", "group")
    splits, farms, stated_groups = (sheet.get_cells(sheet.find_column(role)) for role in roles)
    cows = sheet.parse_cow_ids(sheet.find_column("cow"))
    groups = sheet.parse_cow_ids(sheet.find_column(group_column)) if group_column else cows
    by_path = {make_file_key(frame.path): frame for frame in frames}
    # Without the suffix, a row can name either a picture or its Labelme file.
    by_stem = {make_file_key(frame.path.with_suffix("")): frame for frame in frames}
    listed = []
    for row, file in enumerate(files):
        frame = by_path.get(make_file_key(file)) if file else None
        frame = frame or (by_stem.get(make_file_key(file.with_suffix(""))) if file else None)
        if frame is None:
            cause = f"{file or 'it'} has no outlines; correct or remove the row"
            raise sheet.make_row_error(row, cause)
        split = parse_split_name(splits[row])
        if splits[row] and split is None:
            raise sheet.make_row_error(row, f"the split {splits[row]!r} is not train, val or test")
        group = groups[row] or stated_groups[row] or frame.group
        frame = replace(frame, group=group, split=split or frame.split)
        listed.append(replace(frame, cow=cows[row] or frame.cow, farm=farms[row]))
    return listed


def _get_named_cow(path: Path, root: Path) -> str:
    if named := guess_cow_and_side(get_recording_stem(path)):
        return named[0]
    is_cow_directory = path.parent != root and _COW_DIRECTORY.fullmatch(path.parent.name)
    return path.parent.name if is_cow_directory else ""


def _infer_group(frame: OutlinedFrame) -> str | None:
    """Return the group of a frame whose name and directory state no cow."""
    stem = get_recording_stem(frame.path)
    if stem != frame.path.stem:
        return stem
    # A stated split overrules a prefix such as `A310`, which may be a camera, but not `cow14`.
    prefix = guess_cow_id(stem)
    has_counter = stem[len(prefix) :].startswith(("_", "-", " "))
    is_cow_prefix = frame.split is None or prefix.lower().startswith(("cow", "animal"))
    return prefix if has_counter and is_cow_prefix else None


def _read_negatives(root: Path, read_frame: FrameReader) -> list[OutlinedFrame]:
    """Return every image below `root`, with an empty mask."""

    def load_frame(path: Path) -> tuple[Frame, Mask]:
        frame = read_frame(path)
        return frame, np.zeros(frame.shape, np.uint8)

    return [
        OutlinedFrame(p, partial(load_frame, p), frozenset(), split=infer_split_from_path(p, root))
        for p in list_files(root)
        if p.suffix.lower() in PICTURE_SUFFIXES
    ]


def _read_dataset(root: Path, read_frame: FrameReader, data: DataConfig) -> list[OutlinedFrame]:
    if not root.is_dir():
        raise UsageError(f"{root} is not a directory; give the directory that holds the outlines")
    name = root.resolve().name
    regions = (region for region, names in data.absent.items() if name in names)
    absent = {REGIONS[validate_choice("data.absent", region, REGIONS)] for region in regions}
    frames = read_layout(root, read_frame, REGIONS[data.white])
    if absent and not frames:
        frames = _read_negatives(root, read_frame)
    if not any(frame.labelled | absent for frame in frames):
        raise InputError(
            root,
            "holds no eye or udder outlines; give Labelme files, images/ with masks/, YOLO with "
            f"data.yaml, or COCO. If its pictures show no udder, add data.absent.udder=[{name}]",
        )
    frames = [
        replace(
            frame,
            dataset=name,
            name=Path(os.path.relpath(frame.path, root)).as_posix(),
            labelled=frame.labelled | absent,
            cow=(cow := _get_named_cow(frame.path, root)),
            group=cow or _infer_group(frame),
        )
        for frame in frames
    ]
    index = root / "index.csv"
    if index.is_file():
        return _apply_index(frames, index, data.group)
    if data.group:
        raise UsageError(f"data.group names a column of {index}, which does not exist")
    return frames


def _unify_groups(frames: list[OutlinedFrame]) -> list[OutlinedFrame]:
    """Give all frames of one cow the first spelling of her id, and no other cow that spelling.

    A cow with no farm may be any farm's, so she is kept with the first that has her id.
    """
    keys = [make_cow_key(f.group or "", f.farm if f.group == f.cow else "") for f in frames]
    first_farms = {key.cow: key.farm for key in reversed(keys) if key.farm}
    groups: dict[CowKey, str] = {}
    used_names: set[str] = set()
    unified = []
    for frame, key in zip(frames, keys, strict=True):
        key = key._replace(farm=key.farm or first_farms.get(key.cow, ""))
        if frame.group and key not in groups:
            is_used = frame.group in used_names
            groups[key] = f"{frame.group} ({frame.farm or key.farm})" if is_used else frame.group
            used_names.add(groups[key])
        unified.append(replace(frame, group=groups[key]) if frame.group else frame)
    return unified


def read_datasets(roots: Sequence[Path], config: Config) -> list[OutlinedFrame]:
    """Return the frames of all `roots`. Each is one data set, named after its directory."""
    read_frame = RecordingReader(config.source).read_first_frame
    frames = [frame for root in roots for frame in _read_dataset(root, read_frame, config.data)]
    return _unify_groups(frames)
