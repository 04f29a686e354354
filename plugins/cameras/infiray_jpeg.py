"""The JPEG of InfiRay's P2 Pro phone camera, which has its temperatures in APP3 segments."""

__lazy_modules__ = ["cv2"]

import struct
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from io import BytesIO
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe import Frame, limits
from mastiframe.sdk import DecodeError, images, translate_decoder_errors

from . import jpeg
from .conditions import find_emissivity_problem
from .files import decode_text_field
from .units import Units

KELVIN_PER_COUNT = 1 / 64
_PARTS = struct.Struct("<32x" + "Q2xHHBx" * 3)
"""The byte count, width, height and bit depth of the picture, the counts and the photograph."""
_EMISSIVITY = struct.Struct("<8xf")
_EXPORT_ADVICE = "export its temperatures as CSV from the maker's software"
_MODEL_TAG, _ORIENTATION_TAG, _TIME_TAG = 0x110, 0x112, 0x132
_UPRIGHT, _CLOCKWISE = 1, 6
_MIN_CORRELATION, _MIN_CORRELATION_GAIN = 0.2, 0.12
_EDGE_MAP_SIDE = 64


def has_infiray_header(file: BinaryIO) -> bool:
    """Return whether the JPEG in `file` has InfiRay's APP2 segment."""
    return any(_is_header(marker, body) for marker, body in jpeg.iterate_segments(file))


def _is_header(marker: int, body: bytes) -> bool:
    return marker == jpeg.APP2 and body[4:10] == b"IJPEG\0"


def _read_counts(header: bytes, payload: bytes) -> NDArray[np.uint16]:
    fields = _PARTS.unpack_from(header.ljust(_PARTS.size, b"\0"))
    offset, (byte_count, width, byte_rows, bit_count) = fields[0], fields[4:8]
    # The counts are declared as bytes, in twice as many rows.
    if bit_count != 8 or byte_rows % 2 or not 0 < byte_count == width * byte_rows:
        cause = "this InfiRay JPEG is from a model whose layout is not supported"
        raise DecodeError(cause, _EXPORT_ADVICE)
    limits.check_pixels(width, byte_rows // 2)
    if len(payload) != sum(fields[::4]):
        raise DecodeError("part of the InfiRay JPEG's thermal data is missing")
    return np.frombuffer(payload, "<u2", byte_count // 2, offset).reshape(-1, width)


def _compute_edge_map(image: NDArray[Any]) -> NDArray[Any]:
    size = (_EDGE_MAP_SIDE, _EDGE_MAP_SIDE)
    small = cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    edges = np.sqrt(cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    edges = edges.reshape(*size, -1).sum(axis=2)
    return (edges - edges.mean()) / max(edges.std() * _EDGE_MAP_SIDE, 1e-6)


def _infer_orientation(counts: NDArray[Any], picture: NDArray[Any]) -> int:
    """Return the EXIF orientation that aligns `counts` with the JPEG's `picture`.

    The app can rotate and mirror the picture, and no known field records that. Edges are compared,
    since they do not depend on the palette.
    """
    is_transposed = (picture.shape[0] > picture.shape[1]) != (counts.shape[0] > counts.shape[1])
    default, candidates = (_CLOCKWISE, range(5, 9)) if is_transposed else (_UPRIGHT, range(1, 5))
    actual, expected = _compute_edge_map(counts), _compute_edge_map(picture)
    scores = {n: (images.apply_orientation(actual, n) * expected).sum() for n in candidates}
    best = max(scores, key=scores.__getitem__)
    is_clear = scores[best] >= max(_MIN_CORRELATION, scores[default] + _MIN_CORRELATION_GAIN)
    return best if is_clear else default


def read_frame(data: bytes) -> Frame:
    """Return the upright frame of the InfiRay JPEG `data`. Raises `DecodeError`."""
    from PIL import Image

    segments = list(jpeg.iterate_segments(BytesIO(data)))
    header = next(body for marker, body in segments if _is_header(marker, body))
    counts = _read_counts(header, b"".join(body for m, body in segments if m == jpeg.APP3))
    with translate_decoder_errors("the InfiRay JPEG is cut off or corrupt"):
        image = Image.open(BytesIO(data), formats=("JPEG",))
        limits.check_pixels(*image.size)
        image.draft("RGB", (_EDGE_MAP_SIDE, _EDGE_MAP_SIDE))
        picture, exif = np.asarray(image), dict(image.getexif())
    counts = images.apply_orientation(counts, _infer_orientation(counts, picture))
    counts = images.apply_orientation(counts, exif.get(_ORIENTATION_TAG))
    frame, time = Units(scale=KELVIN_PER_COUNT).scale_counts(counts), None
    with suppress(ValueError):
        time = datetime.strptime(str(exif.get(_TIME_TAG)), "%Y:%m:%d %H:%M:%S")
    model = decode_text_field(str(exif.get(_MODEL_TAG, "")).encode("latin-1", "replace"))
    parameters: dict[str, Any] = {"camera": model}
    conditions, problem = dict(reversed(segments)).get(jpeg.APP5, b""), None
    if len(conditions) >= _EMISSIVITY.size:
        parameters["emissivity"] = round(_EMISSIVITY.unpack_from(conditions)[0], 4)
        problem = find_emissivity_problem(parameters["emissivity"])
    if frame.celsius is None:
        problem = f"the temperatures of this InfiRay JPEG are not plausible; {_EXPORT_ADVICE}"
    return replace(frame, time=time, parameters=parameters, problem=problem)
