"""The pictures and splits that the `train`, `val` and `test` keys of a YOLO `data.yaml` state."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mastiframe.domain.annotations import (
    PICTURE_SUFFIXES,
    SPLITS,
    infer_split_from_path,
    parse_split_name,
)
from mastiframe.errors import InputError
from mastiframe.io.annotations.sidecars import parse_stored_path, read_lines
from mastiframe.io.paths import list_files

log = logging.getLogger("mastiframe")


def _resolve_entry(entry: str, bases: list[Path], root: Path) -> Path | None:
    """Return the existing path that `entry` names from one of `bases`, preferably below `root`.

    Exports keep the paths of the machine that wrote them, so a path that does not exist is looked
    for below `root` without its leading directories.
    """
    relative = parse_stored_path(entry)
    candidates = [base / relative for base in bases]
    if relative.parts[:1] == ("..",):  # Roboflow writes `../train/images` for `train/images`
        candidates.insert(0, root.joinpath(*relative.parts[1:]))
    candidates += [root.joinpath(*relative.parts[n:]) for n in range(1, len(relative.parts))]
    if (path := next(filter(os.path.exists, candidates), None)) is None:
        return None
    # One spelling for each file, which is the one that `list_files(root)` gives.
    if path.is_relative_to(root) and ".." not in path.relative_to(root).parts:
        return path
    path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    is_inside = path.is_relative_to(root.resolve())
    return root / path.relative_to(root.resolve()) if is_inside else path


def _list_pictures(description: Path, entry: str, bases: list[Path]) -> list[Path]:
    """Return the pictures of `entry`, which names a directory or a list file."""
    root = description.parent
    source = _resolve_entry(entry, bases, root)
    if source is None and entry.lower().endswith(".txt"):
        raise InputError(description, f"its list file {entry} is missing; add it, or its key")
    if source is None:  # Roboflow names all three splits, even one that it did not export
        log.warning("%s: there is no directory %s", description, entry)
        return []
    if source.is_dir():
        return [path for path in list_files(source) if path.suffix.lower() in PICTURE_SUFFIXES]
    pictures = []
    for line in filter(None, read_lines(source)):
        picture = _resolve_entry(line, [source.parent, *bases], root)
        if picture is None or not picture.is_file():
            raise InputError(source, f"its picture {line} is missing; add it, or remove the line")
        pictures.append(picture)
    return pictures


def _read_stated_splits(description: Path, content: Mapping[Any, Any]) -> dict[str, set[Path]]:
    def get_entries(key: Any) -> list[str]:
        value = content.get(key) or []
        entries = value if isinstance(value, list) else [value]
        if any(isinstance(entry, list | dict) for entry in entries):
            raise InputError(description, f"its {key} must be a path, or a list of paths")
        return [str(entry) for entry in entries]

    root, stated = description.parent, {split: set[Path]() for split in SPLITS}
    bases = [root / parse_stored_path(entry) for entry in get_entries("path")]
    # `path` comes last if it leads elsewhere: a copied data set still names its original.
    is_inside = all(
        os.path.exists(base) and base.resolve().is_relative_to(root.resolve())  # noqa: PTH110
        for base in bases
    )
    bases = [*bases, root] if is_inside else [root, *bases]
    for key in content:
        if split := parse_split_name(str(key)):
            for entry in get_entries(key):
                stated[split].update(_list_pictures(description, entry, bases))
    # Ultralytics requires `val`, so data sets with no held-out pictures repeat another split.
    splits: dict[str, set[Path]] = {}
    for split, pictures in stated.items():
        if pictures and pictures not in splits.values():
            splits[split] = pictures
    return splits


def assign_picture_splits(
    description: Path, content: Mapping[Any, Any], pictures: list[Path]
) -> dict[Path, str | None]:
    """Return each picture of the data set with its split, or None if that is still open.

    `content` is that of `description`, and `pictures` are those below its directory.
    """
    root, stated = description.parent, _read_stated_splits(description, content)
    by_directory = {path: infer_split_from_path(path, root) for path in pictures}
    if not stated:
        return by_directory
    splits: dict[Path, str | None] = {
        path: split for path, split in by_directory.items() if split and split not in stated
    }
    for split, members in stated.items():  # a picture in two splits goes to the held-out one
        if split == "train" and "val" not in stated:
            splits |= {path: by_directory.get(path) for path in members}
        else:
            splits |= dict.fromkeys(members, split)
    return dict(sorted(splits.items()))
