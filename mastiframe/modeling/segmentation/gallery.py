"""Small copies of a few frames with their annotated and predicted masks."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe import limits
from mastiframe.domain.annotations import OutlinedFrame
from mastiframe.domain.frames import UDDER
from mastiframe.io.images import compute_display_range, convert_to_gray
from mastiframe.sdk.protocols import Segmenter

GALLERY_FILE = "gallery.npz"
GALLERY_FRAME_COUNT = 5
_TILE_SHAPE = (150, 200)
_SPAN_C = 14


class MaskGallery(NamedTuple):
    names: list[str]
    tiles: NDArray[np.uint8]
    """Shape (frames, 3, height, width): the gray image, the annotation and the prediction."""

    def serialize_npz(self) -> bytes:
        np.savez_compressed(stream := io.BytesIO(), names=self.names, tiles=self.tiles)
        return stream.getvalue()


def _letterbox_image(image: NDArray[Any], interpolation: int) -> NDArray[Any]:
    zoom = min(np.divide(_TILE_SHAPE, image.shape))
    height, width = (max(round(side * zoom), 1) for side in image.shape)
    top, left = (_TILE_SHAPE[0] - height) // 2, (_TILE_SHAPE[1] - width) // 2
    tile = np.zeros(_TILE_SHAPE, np.uint8)
    resized = cv2.resize(image, (width, height), interpolation=interpolation)
    tile[top : top + height, left : left + width] = resized
    return tile


def select_sample_frames(frames: Sequence[OutlinedFrame]) -> list[OutlinedFrame]:
    """Return evenly spaced `frames` in order of name, which are the same for every segmenter."""
    ordered = sorted(frames, key=lambda frame: (frame.dataset, frame.name, frame.path))
    count = min(len(ordered), GALLERY_FRAME_COUNT)
    return [ordered[(2 * index + 1) * len(ordered) // (2 * count)] for index in range(count)]


def build_gallery(frames: Sequence[OutlinedFrame], segmenter: Segmenter) -> MaskGallery:
    """Segment `frames` again, and return their tiles."""
    tiles = []
    for outlined in frames:
        frame, annotation = outlined.load()
        masks = annotation, segmenter.segment([frame])[0]
        gray = convert_to_gray(frame, compute_display_range([frame], _SPAN_C))
        image = _letterbox_image(gray, cv2.INTER_AREA)
        tiles.append([image, *(_letterbox_image(m, cv2.INTER_NEAREST_EXACT) for m in masks)])
    return MaskGallery([frame.name or frame.path.name for frame in frames], np.array(tiles))


def read_gallery(directory: Path) -> MaskGallery | None:
    """Return the gallery of the run in `directory`, or None if it is missing or malformed."""
    try:
        with np.load(directory / GALLERY_FILE, allow_pickle=False) as arrays:
            limits.check_bytes(sum(member.file_size for member in arrays.zip.infolist()))
            names, tiles = list(map(str, arrays["names"])), arrays["tiles"]
    except Exception:  # The zip and array parsers each have their own exceptions.
        return None
    is_valid = tiles.dtype == np.uint8 and tiles.shape == (len(names), 3, *_TILE_SHAPE)
    return MaskGallery(names, tiles) if is_valid and (tiles[:, 1:] <= UDDER).all() else None
