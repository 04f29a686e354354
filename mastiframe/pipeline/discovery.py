"""Finds input files, excluding annotations and visible-light images."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from mastiframe.errors import InputError
from mastiframe.io import paths as path_utils
from mastiframe.io.annotations.picture_sidecars import is_sidecar
from mastiframe.io.paths import PICTURE_SUFFIX, Paths, make_file_key
from mastiframe.pipeline.frame_reader import RecordingReader

_JPEG_SUFFIXES = (".jpg", ".jpeg")
_KINDS = "(?:dc|vis|visible|visual|photo|rgb|ir|thermal)"
_KIND_IN_NAME = re.compile(rf"^{_KINDS}[ ._-]+|[ ._-]+{_KINDS}$")
_JSON_HEAD_BYTES = 2**24
_MODEL_TAG, _EXIF_SECTION, _TIME_TAG = 0x110, 0x8769, 0x9003

log = logging.getLogger("mastiframe")


def _read_capture_key(jpeg: Path) -> tuple[str, str] | None:
    """Return the EXIF camera model and capture time, or None if either is unusable."""
    from PIL.JpegImagePlugin import JpegImageFile

    # A damaged file is reported when it is read. Pillow raises many exception types.
    with suppress(Exception), JpegImageFile(jpeg) as image:
        exif = image.getexif()
        model, time = exif.get(_MODEL_TAG), exif.get_ifd(_EXIF_SECTION).get(_TIME_TAG)
        # A clock that was never set reads all zeros.
        return (str(model), str(time)) if model and re.search("[1-9]", str(time)) else None
    return None


def exclude_visible_light_images(files: Sequence[Path], keep: Collection[Path]) -> list[Path]:
    """Return `files` without the visible-light JPEGs that accompany a thermal file, except `keep`.

    Such a JPEG shares the thermal file's directory, and either its stem or its camera and time.
    """
    jpegs = {path for path in files if path.suffix.lower() in _JPEG_SUFFIXES and path.is_file()}
    groups: dict[tuple[Path, Hashable], list[Path]] = defaultdict(list)
    for path in files:
        groups[path.parent, _KIND_IN_NAME.sub("", path.stem.lower())].append(path)
        if path in jpegs and (capture_key := _read_capture_key(path)):
            groups[path.parent, capture_key].append(path)
    candidates = [
        group for group in groups.values() if len(group) > 1 and jpegs.intersection(group)
    ]
    if not candidates:
        return list(files)
    reader = RecordingReader({"name": "auto"})

    @cache
    def is_thermal(path: Path) -> bool | None:
        with suppress(InputError):
            return reader.open(path).thermal
        return None

    excluded = {
        path
        for group in candidates
        for path in jpegs.intersection(group).difference(keep)
        if is_thermal(path) is False and any(map(is_thermal, group))
    }
    if excluded:
        message = "Passed over the ordinary photographs beside thermal files: %d, such as %s"
        log.warning(message, len(excluded), min(excluded))
    return [path for path in files if path not in excluded]


def _has_shapes_key(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:  # an error is reported when it is an input
        return b'"shapes"' in file.read(_JSON_HEAD_BYTES)
    return False


def list_input_files(paths: Paths, exclude: Iterable[Path] = ()) -> list[Path]:
    """Return each file that is in `paths` or below one, once, except those in `exclude`.

    Annotations are omitted.
    """
    files_by_key = {
        make_file_key(file): file
        for path in path_utils.parse_existing_paths(paths)
        for file in (path_utils.list_files(path) if path.is_dir() else [path])
    }
    for path in exclude:
        files_by_key.pop(make_file_key(path), None)
    present = set(files_by_key.values())
    stems = {file.with_suffix("") for file in present if file.suffix.lower() != ".json"}

    def is_annotation(path: Path) -> bool:
        if path.suffix.lower() == ".json":
            return path.with_suffix("") in stems or (path.is_file() and _has_shapes_key(path))
        is_mask = path.suffix == ".png" and path.with_suffix(PICTURE_SUFFIX) in present
        return is_mask or path.suffix == PICTURE_SUFFIX or is_sidecar(path, stems)

    return [file for file in files_by_key.values() if not is_annotation(file)]


def find_input_files(paths: Paths, exclude: Iterable[Path] = ()) -> list[Path]:
    """Return `list_input_files`, without the visible-light images that `paths` does not name."""
    files = list_input_files(roots := path_utils.parse_existing_paths(paths), exclude)
    has_directory = any(path.is_dir() for path in roots)
    return exclude_visible_light_images(files, set(roots)) if has_directory else files
