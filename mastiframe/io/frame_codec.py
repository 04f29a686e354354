"""Frames and masks as compact bytes, for storage in a herd file."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe.domain.frames import Frame
from mastiframe.io.images import encode_image

# Level 0 of the 16 bits is a pixel with no temperature.
_MIN_C, _LEVELS_PER_C, _MAX_LEVEL = -100, 200, 2**16 - 1
_METADATA_FIELDS = ("index", "valid_range_c", "error_c", "problem", "approximate")


def encode_png(pixels: NDArray[Any]) -> bytes:
    """Encode 8-bit or 16-bit `pixels`, such as a mask, without loss."""
    return encode_image(".png", pixels, cv2.IMWRITE_PNG_COMPRESSION, 3)


def decode_png(data: bytes) -> NDArray[Any]:
    """Invert `encode_png`."""
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED))


def encode_frame(frame: Frame) -> tuple[bytes, dict[str, Any]]:
    """Return `frame.image` as a PNG, with temperatures in steps of 0.005 °C, and its metadata."""
    pixels = frame.image
    if frame.celsius is not None:
        levels = np.rint((frame.celsius - _MIN_C) * _LEVELS_PER_C).clip(1, _MAX_LEVEL)
        pixels = np.nan_to_num(levels).astype(np.uint16)
    metadata = {name: getattr(frame, name) for name in _METADATA_FIELDS}
    return encode_png(pixels), metadata | {"parameters": dict(frame.parameters)}


def decode_frame(data: bytes, metadata: dict[str, Any]) -> Frame:
    """Invert `encode_frame`. The result has no `path` or `time`."""
    pixels = decode_png(data)
    if pixels.dtype == np.uint8:
        return Frame(picture=pixels, **metadata)
    celsius = np.where(pixels, pixels / _LEVELS_PER_C + _MIN_C, np.nan)
    return Frame(celsius=celsius.astype(np.float32), **metadata)
