"""The `testo` source: BMT files, which are a BMP followed by tagged records."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from mastiframe import Frame, Recording, limits
from mastiframe.sdk import DecodeError

from .conditions import find_emissivity_problem
from .decoding import detect_image_format
from .fff_layout import LITTLE, Layout
from .files import open_camera_file, read_all_bytes
from .recordings import LazyRecording

SETTINGS = Layout(
    58,
    humidity_percent=(9, "f"),
    lowest_c=(17, "f"),
    highest_c=(21, "f"),
    emissivity=(34, "f"),
    width=(38, "H"),
    height=(40, "H"),
    max_c=(42, "f"),
    max_x=(46, "H"),
    max_y=(48, "H"),
    min_c=(50, "f"),
    min_x=(54, "H"),
    min_y=(56, "H"),
)
SETTINGS_TAG, MATRIX_TAG, TIME_TAG, CAMERA_TAG = 0, 1, 6, 7
EXPORT_ADVICE = "export its temperatures to xlsx or CSV from testo IRSoft"
TIME_EPOCH = datetime(1601, 1, 1, tzinfo=UTC)
_BMP_HEADER, _RECORD_HEADER = struct.Struct("<10xI4xii2xH"), struct.Struct("<II")
_SETTINGS_LENGTHS = range(16, 256)
_MAX_RECORD_COUNT = 1000
_TOLERANCE_C = 0.01


def find_records_offset(bmp: bytes) -> int | None:
    """Return the end of the pixels of `bmp`, if a Testo settings record starts there."""
    with suppress(struct.error):
        pixels_offset, width, height, bit_count = _BMP_HEADER.unpack_from(bmp)
        offset = pixels_offset + (abs(width) * bit_count + 31) // 32 * 4 * abs(height)
        tag, length = _RECORD_HEADER.unpack(bmp[offset : offset + _RECORD_HEADER.size])
        if tag == SETTINGS_TAG and length in _SETTINGS_LENGTHS:
            return offset
    return None


def _iterate_records(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    record_count = 0
    while data:
        limits.check(record_count := record_count + 1, _MAX_RECORD_COUNT, "records", EXPORT_ADVICE)
        tag, length = _RECORD_HEADER.unpack(bytes(data[:8]).ljust(8, b"\0"))
        if len(data) < (end := _RECORD_HEADER.size + length):
            raise DecodeError("the Testo BMT file is cut off or corrupt")
        yield tag, data[_RECORD_HEADER.size : end]
        data = data[end:]


def _parse_time(record: bytes | memoryview) -> datetime | None:
    with suppress(OverflowError):
        if ticks := int.from_bytes(record[:8], "little"):
            return TIME_EPOCH + timedelta(microseconds=ticks // 10)
    return None


def _read_frame(data: bytes, offset: int) -> Frame:
    records = dict(_iterate_records(memoryview(data)[offset:]))
    if len(records[SETTINGS_TAG]) != SETTINGS.size:
        cause = "this Testo BMT file is from a model whose layout is not supported"
        raise DecodeError(cause, EXPORT_ADVICE)
    settings = SETTINGS.unpack(bytes(records[SETTINGS_TAG]), LITTLE)
    width, height = settings["width"], settings["height"]
    limits.check_pixels(width, height)
    if len(records.get(MATRIX_TAG, b"")) != 4 * width * height:
        raise DecodeError(f"the Testo BMT file has no matrix of its stated size, {width}x{height}")
    celsius = np.frombuffer(records[MATRIX_TAG], "<f4").reshape(height, width).copy()
    for name, extreme in (("max", celsius.max()), ("min", celsius.min())):
        stored_c, x, y = (settings[f"{name}_{field}"] for field in "cxy")
        values = (extreme, celsius[y, x] if x < width and y < height else np.nan)
        if not all(abs(float(value) - stored_c) <= _TOLERANCE_C for value in values):
            cause = f"the Testo matrix does not have its stored {name}imum of {stored_c:.2f} °C"
            raise DecodeError(f"{cause}, so it is corrupt")
    low_c, high_c, emissivity = (
        round(settings[n], 4) for n in ("lowest_c", "highest_c", "emissivity")
    )
    # A serial number precedes the model.
    model = bytes(records.get(CAMERA_TAG, b"")[4:132]).decode("utf-16-le", "ignore").split("\0")[0]
    return Frame(
        celsius=celsius,
        time=_parse_time(records.get(TIME_TAG, b"")),
        parameters={
            "camera": "".join(filter(str.isprintable, model)),
            "emissivity": emissivity,
            "humidity": round(settings["humidity_percent"] / 100, 4),
        },
        valid_range_c=(low_c, high_c) if -np.inf < low_c < high_c < np.inf else None,
        problem=find_emissivity_problem(emissivity),
    )


class TestoSource:
    """Reads BMT files. They hold finished temperatures, so no setting applies."""

    priority = -10

    def accepts(self, head: bytes) -> bool:
        return detect_image_format(head) == "BMP"

    def open(self, path: Path) -> Recording | None:
        """Return the frame of `path`, or None for an ordinary BMP."""
        with open_camera_file(path) as file:
            data = read_all_bytes(file)
        if (offset := find_records_offset(data)) is None:
            return None
        return LazyRecording(path, "Testo BMT", lambda _: _read_frame(data, offset))
