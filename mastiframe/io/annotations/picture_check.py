"""Whether a Labelme file was drawn on a given frame. Cameras reuse their file names."""

import filecmp
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe import limits
from mastiframe.domain.file_names import parse_frame_index
from mastiframe.domain.frames import Frame
from mastiframe.io.annotations.labelme import Labelme
from mastiframe.io.images import compute_display_range, convert_to_gray, decode_gray_image
from mastiframe.io.paths import PICTURE_SUFFIX

_MAX_CHANGED_PIXEL_FRACTION = 0.002
_RENDERING_TOLERANCE_LEVELS = 2
_JPEG_TOLERANCE_LEVELS = 12
_THUMBNAIL_SIZE = (40, 30)


def _has_changed_pixels(first: NDArray[Any], second: NDArray[Any], tolerance: int) -> bool:
    is_changed = np.abs(first.astype(float) - second) > tolerance
    return bool(is_changed.mean() > _MAX_CHANGED_PIXEL_FRACTION)


def _has_rendering_mismatch(stored: NDArray[Any], frame: Frame) -> bool:
    """Compare a picture that `segment` rendered. Other `source` settings rescale its levels."""
    rendered = convert_to_gray(frame, compute_display_range([frame]))
    if stored.shape != rendered.shape:
        return True
    if np.array_equal(stored, rendered):
        return False
    # Earlier releases rendered a false-color picture by its brightness.
    if frame.image.ndim == 3 and np.array_equal(
        stored, cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY)
    ):
        return False
    # Rescaling and clipping keep the order of the pixels, so one order then sorts both pictures.
    order = np.argsort(stored.astype(np.uint16) + rendered, axis=None, kind="stable")
    return any(
        _has_changed_pixels(
            picture.ravel()[order], np.sort(picture, axis=None), _RENDERING_TOLERANCE_LEVELS
        )
        for picture in (stored, rendered)
    )


def _has_file_mismatch(stored: NDArray[Any], path: Path) -> bool:
    """Compare the copy that Labelme embedded, which it encodes again, with the picture file."""
    with path.open("rb") as file:
        if not file.read(4).startswith((b"\xff\xd8", b"\x89PNG", b"BM")):
            return False
    stored, actual = (
        cv2.resize(picture, _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
        for picture in (stored, decode_gray_image(limits.read_file(path)))
    )
    return _has_changed_pixels(stored, actual, _JPEG_TOLERANCE_LEVELS)


def has_image_mismatch(document: Labelme, frame: Frame) -> bool:
    """Return whether `document` embeds or points to a picture that is demonstrably not `frame`.

    Outlines that apply to a whole video are checked at the one frame that they were drawn on.
    """
    image_path = document.image_path
    if frame.path is None or frame.index != parse_frame_index(image_path.stem):
        return False
    # An image that cannot be decoded is no evidence either way.
    with suppress(ValueError, TypeError, OSError):
        if image_path.suffix == PICTURE_SUFFIX:
            return _has_rendering_mismatch(decode_gray_image(document.read_image_bytes()), frame)
        if image_path.name.casefold() != frame.path.name.casefold():
            return False
        if document.content.get("imageData"):
            return _has_file_mismatch(decode_gray_image(document.read_image_bytes()), frame.path)
        return image_path.is_file() and not (
            image_path.samefile(frame.path) or filecmp.cmp(image_path, frame.path, False)
        )
    return False
