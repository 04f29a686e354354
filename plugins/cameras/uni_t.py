"""The trailer of a UNI-T BMP: a gray plane, a palette and three readings."""

import struct

import numpy as np

from mastiframe import Frame

from .fff_layout import LITTLE, Layout

READINGS = Layout(
    26, fahrenheit=(0, "B"), max=(1, "h"), min=(3, "h"), centre=(7, "h"), emissivity=(9, "B")
)
_PALETTE_BYTES = 512
_LENGTH_AND_SIZE = struct.Struct("<2xI12xii")


def _read_bmp_header(bmp: bytes) -> tuple[int, int, int]:
    length, width, height = _LENGTH_AND_SIZE.unpack_from(bmp.ljust(_LENGTH_AND_SIZE.size))
    return length, abs(width), abs(height)


def has_trailer(bmp: bytes) -> bool:
    """Return whether `bmp` has a trailer, even a truncated one or one of another layout."""
    length, width, height = _read_bmp_header(bmp)
    return width * height <= length < len(bmp) - _PALETTE_BYTES


def read_trailer_frame(bmp: bytes) -> Frame | None:
    """Return the gray plane, which has no overlays, or None for an unknown layout."""
    length, width, height = _read_bmp_header(bmp)
    end = length + width * height + _PALETTE_BYTES
    if len(bmp) < end + READINGS.size or min(width, height) < 2:
        return None
    readings = READINGS.unpack(bmp, LITTLE, end)
    if readings["fahrenheit"] > 1 or not 0 < readings["emissivity"] <= 100:
        return None
    parameters = {"emissivity": readings["emissivity"] / 100}
    for name in ("min", "max", "centre"):
        degrees = readings[name] / 10
        celsius = (degrees - 32) / 1.8 if readings["fahrenheit"] else degrees
        parameters[f"camera_{name}_c"] = round(celsius, 3)
    gray = np.frombuffer(bmp, np.uint8, width * height, length).reshape(height, width)
    # The camera stores invalid data in the last row and column.
    return Frame(picture=np.pad(gray[:-1, :-1], (0, 1), "edge"), parameters=parameters)
