"""A model directory may come from anyone, so nothing in it may refer to a file outside it."""

import logging
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from mastiframe.errors import InputError, UsageError
from mastiframe.io.onnx_scan import find_external_locations

DAMAGED_GRAPH = "is missing or damaged; copy its directory again"
# Where training found its initial weights. A model has its own, so these are never opened again.
_PROVENANCE_SETTINGS = ("segmenter.pretrained", "extractor.weights")
# Where training found its outlines, which belong to the training pictures alone.
_OUTLINE_DIRECTORY_SETTING = "segmenter.folder"

log = logging.getLogger("mastiframe")


def _is_escaping_path(text: str) -> bool:
    """Return whether `text`, read as a path on any platform, leaves the directory it is in."""
    path = PureWindowsPath(text)
    return bool(path.anchor) or ".." in path.parts or path.parts[:1] == ("~",)


def _check_graph(path: Path) -> None:
    try:
        locations = find_external_locations(path.read_bytes())
    except ValueError as error:
        raise InputError(path, DAMAGED_GRAPH) from error
    for location in locations:
        if _is_escaping_path(location):
            raise InputError(
                path,
                f"its external data {location!r} is outside the model directory; ask for a model "
                "that holds its own weights",
            )


def check_model_directory(directory: Path) -> None:
    """Raise `InputError` if a link, special file or ONNX graph leads out of `directory`."""
    if not os.path.lexists(directory / "model.json"):
        return  # not a model, which the caller reports
    root, pending, graphs = directory.resolve(), [directory], []
    while pending:
        for path in pending.pop().iterdir():
            if path.is_symlink() and not (path.is_file() and path.resolve().is_relative_to(root)):
                raise InputError(
                    path,
                    "is a symbolic link to something other than a file in the model directory; "
                    "remove it, or replace it with a copy of its target",
                )
            if path.is_dir():
                pending.append(path)
            elif not path.is_file():
                raise InputError(path, "is not a regular file; remove it from the model directory")
            elif path.suffix.lower() == ".onnx" and not path.name.startswith("._"):
                graphs.append(path)  # `._NAME` is the metadata that macOS copies beside `NAME`
    for path in graphs:
        _check_graph(path)


def _iterate_strings(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict | list):
            pending.extend(item.values() if isinstance(item, dict) else item)


def confine_settings(
    directory: Path, stage: str, section: Mapping[str, Any] | None, user_keys: Collection[str]
) -> dict[str, Any]:
    """Return the settings of `section`, stored in the model `directory`, that may be applied.

    Only the user can name a path outside the model. Raises `UsageError` for a stored one, unless
    `user_keys` overrides it.
    """
    confined = {}
    for key, value in (section or {}).items():
        setting = f"{stage}.{key}"
        if setting not in user_keys and setting not in _PROVENANCE_SETTINGS:
            if setting == _OUTLINE_DIRECTORY_SETTING and value is not None:
                log.warning("Not reading the outlines that %s names; set %s", directory, setting)
                continue
            if outside := next(filter(_is_escaping_path, _iterate_strings(value)), None):
                raise UsageError(
                    f"{directory} names {outside!r}, which is outside it; to allow that, set "
                    f"{setting} yourself"
                )
        confined[key] = value
    return confined
