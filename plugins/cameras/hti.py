"""The `hti` source: two JPEGs, a matrix in tenths of a degree, a gray plane and metadata."""

import struct
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from io import BytesIO
from pathlib import Path

import numpy as np

from mastiframe import Frame, Recording
from mastiframe.sdk import DecodeError, images

from . import jpeg
from .conditions import find_emissivity_problem
from .fff_layout import LITTLE, Layout
from .files import decode_text_field, open_camera_file, read_all_bytes
from .recordings import LazyRecording
from .units import Units

METADATA = Layout(112, length=(0, "I"), model=(4, "20s"), time=(44, "19s"), emissivity=(88, "B"))
_SIZE = struct.Struct("<HH")
_MAX_SIDE = 1280
_NOT_CELSIUS = "its temperatures are not plausible in °C; set the camera to °C and retake"


def find_matrix_offset(data: bytes) -> int | None:
    """Return the offset of the matrix's size. Phones append a second JPEG too, but no size."""
    second = jpeg.find_image_end(data)
    if not data.startswith(jpeg.SIGNATURE, second):
        return None
    start = jpeg.find_image_end(data, second)
    sides = _SIZE.unpack(data[start : start + _SIZE.size].ljust(_SIZE.size, b"\0"))
    return start if all(0 < side <= _MAX_SIDE for side in sides) else None


class HtiSource:
    priority = -10

    def accepts(self, head: bytes) -> bool:
        return head.startswith(jpeg.SIGNATURE)

    def open(self, path: Path) -> Recording | None:
        with open_camera_file(path) as file:
            data = read_all_bytes(file)
            if (start := find_matrix_offset(data)) is None:
                return None
        return LazyRecording(path, "HTI JPEG", lambda _: _read_frame(data, start))


def _read_frame(data: bytes, start: int) -> Frame:
    width, height = _SIZE.unpack_from(data, start)
    if len(data) - start < _SIZE.size + 3 * width * height + METADATA.size:
        raise DecodeError("the HTI file is cut off")
    metadata = METADATA.unpack(data[-METADATA.size :], LITTLE)
    if metadata["length"] != METADATA.size:
        cause = "this HTI file is damaged, or from a model whose layout is not known"
        raise DecodeError(cause, "export its temperatures as CSV from the maker's software")
    tenths = np.frombuffer(data, "<i2", width * height, start + _SIZE.size).reshape(height, width)
    tenths = images.apply_orientation(tenths, jpeg.read_orientation(BytesIO(data)))
    frame = Units().make_frame(tenths / 10)
    emissivity, time = metadata["emissivity"] / 100, None
    with suppress(ValueError):
        time = datetime.strptime(decode_text_field(metadata["time"]), "%Y/%m/%d-%H:%M:%S")
    parameters = {"camera": decode_text_field(metadata["model"]), "emissivity": emissivity}
    problem = _NOT_CELSIUS if frame.celsius is None else find_emissivity_problem(emissivity)
    return replace(frame, time=time, parameters=parameters, problem=problem)
