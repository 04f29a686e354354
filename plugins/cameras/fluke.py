"""The `fluke` source: IS2 files, which are ZIP archives of counts and protobuf messages."""

import struct
import zipfile
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mastiframe import Frame, Recording, limits
from mastiframe.sdk import DecodeError, protobuf, translate_decoder_errors

from .conditions import find_conditions_problem, validate_overrides
from .decoding import detect_image_format, stretch_contrast
from .files import ZIP_SIGNATURE, decode_text_field, open_camera_file
from .recordings import LazyRecording

_CAMERA, _CALIBRATION = "CameraInfo.gpbenc", "CalibrationData.gpbenc"
_IMAGE_INFO, _COUNTS = "Images/Main/IRImageInfo.gpbenc", "Images/Main/IR.data"
_MAX_MESSAGE_BYTES = 2**18
_CORRUPT = "the Fluke IS2 file is cut off or corrupt"
_EXPORT_ADVICE = "export its temperatures as text from Fluke Connect or SmartView"
_UNVERIFIED_WINDOW = (
    "a window transmission other than 1 is not verified for Fluke files; if there was no window, "
    f"set source.window_transmission=1, and otherwise {_EXPORT_ADVICE}"
)


class _Message:
    """A protobuf message's fields by number. An absent number is 0, as in proto3."""

    def __init__(self, data: bytes | memoryview) -> None:
        self.payloads: dict[int, list[memoryview]] = defaultdict(list)
        for number, _, payload in protobuf.iterate_fields(memoryview(data)):
            self.payloads[number].append(payload)

    def get_bytes(self, number: int) -> memoryview:
        return (self.payloads[number] or [memoryview(bytes(4))])[-1]

    def get_integer(self, number: int) -> int:
        return protobuf.read_varint(self.get_bytes(number))[0]

    def get_float(self, number: int) -> float:
        return struct.unpack("<f", self.get_bytes(number))[0]

    def list_messages(self, number: int) -> list["_Message"]:
        return [_Message(payload) for payload in self.payloads[number]]


class _Curve(NamedTuple):
    """Counts as `a * T**2 + b * T + c`, in pieces that each start at a temperature `start_c`."""

    start_c: NDArray[np.float64]
    c: NDArray[np.float64]
    b: NDArray[np.float64]
    a: NDArray[np.float64]

    def compute_signal(self, celsius: Any) -> Any:
        index = np.maximum(self.start_c.searchsorted(celsius, "right") - 1, 0)
        return (self.a[index] * celsius + self.b[index]) * celsius + self.c[index]

    def compute_celsius(self, signal: NDArray[np.float64]) -> NDArray[np.float32]:
        """Return NaN for a `signal` below the curve."""
        index = self.compute_signal(self.start_c).searchsorted(signal, "right") - 1
        a, b, offset = self.a[index], self.b[index], signal - self.c[index]
        with np.errstate(all="ignore"):
            # The larger root, in the form that also holds for a linear piece.
            celsius = (2 * offset / (b + np.sqrt(b * b + 4 * a * offset))).astype(np.float32)
        return np.where((index >= 0) & np.isfinite(celsius), celsius, np.float32("nan"))


def _parse_curve(table: _Message) -> _Curve:
    pieces = [[piece.get_float(n) for n in (1, 3, 4, 5)] for piece in table.list_messages(9)]
    values = np.array([piece for piece in pieces if any(piece[1:])]).reshape(-1, 4)
    curve = _Curve(*values.T)
    if len(values) and np.isfinite(values).all() and (np.diff(curve.start_c) > 0).all():
        # Adjacent pieces meet to within a degree, unless a constant is corrupt.
        joints_c = curve.start_c[1:][abs(curve.start_c[1:]) < 100]
        jumps = curve.compute_signal(joints_c) - curve.compute_signal(joints_c - 1e-6)
        cool, warm = curve.compute_signal(np.array([30, 31]))
        if abs(jumps).max(initial=0) < warm - cool:
            return curve
    raise DecodeError("the camera's calibration constants are corrupt")


def _read_message(archive: zipfile.ZipFile, name: str) -> _Message:
    size = archive.getinfo(name).file_size
    limits.check(size, _MAX_MESSAGE_BYTES, f"bytes in {name}", "use the camera's original file")
    return _Message(archive.read(name))


def _read_counts(archive: zipfile.ZipFile, camera: _Message) -> NDArray[np.uint16]:
    width, height = camera.get_integer(7), camera.get_integer(8)
    limits.check_pixels(width, height)
    # One row of other data precedes the image.
    if archive.getinfo(_COUNTS).file_size != 2 * width * (height + 1):
        cause = f"the Fluke thermal image does not match its stated size of {width}x{height}"
        raise DecodeError(cause, _EXPORT_ADVICE)
    return np.frombuffer(archive.read(_COUNTS), "<u2").reshape(-1, width)[1:]


def _parse_time(member: zipfile.ZipInfo) -> datetime | None:
    with suppress(ValueError):
        if member.date_time[0] > 1980:  # the ZIP epoch stands for no time
            return datetime(*member.date_time)
    return None


def _read_frame(archive: zipfile.ZipFile, overrides: dict[str, float]) -> Frame:
    camera, info = _read_message(archive, _CAMERA), _read_message(archive, _IMAGE_INFO)
    tables = _read_message(archive, _CALIBRATION).list_messages(3)
    if len(tables) > 1:
        cause = "this Fluke IS2 file has several calibration ranges, which are not supported"
        raise DecodeError(cause, _EXPORT_ADVICE)
    curve, counts = _parse_curve(tables[0]), _read_counts(archive, camera)
    fields = {"emissivity": 10, "reflected_c": 11, "window_transmission": 12}
    conditions = {name: round(info.get_float(n), 4) + 0.0 for name, n in fields.items()} | overrides
    emissivity, reflected_c, transmission = conditions.values()
    problem = find_conditions_problem(conditions, overrides)
    celsius, low = None, int(counts.min())
    if 0 < emissivity <= 1 and 0 < transmission <= 1 and np.isfinite(reflected_c):
        reflected = (1 - emissivity) * curve.compute_signal(reflected_c)
        signal = (np.arange(low, int(counts.max()) + 1) - reflected) / (emissivity * transmission)
        celsius = curve.compute_celsius(signal).take(counts - np.uint16(low))
    low_c, high_c = tables[0].get_float(3), tables[0].get_float(4)
    # The field holds the model and the serial number.
    model = decode_text_field(bytes(camera.get_bytes(23))).rsplit("-", 1)[0]
    return Frame(
        celsius=celsius,
        picture=stretch_contrast(counts) if celsius is None else None,
        time=_parse_time(archive.getinfo(_COUNTS)),
        parameters={"camera": model, **conditions},
        valid_range_c=(low_c, high_c) if -np.inf < low_c < high_c < np.inf else None,
        problem=problem or (None if transmission == 1 else _UNVERIFIED_WINDOW),
    )


class FlukeSource:
    """Reads IS2 files. A setting that is not None replaces the value stored in every file."""

    priority = -40

    def __init__(
        self,
        *,
        emissivity: float | None = None,
        reflected_c: float | None = None,
        window_transmission: float | None = None,
    ) -> None:
        settings = {"emissivity": emissivity, "reflected_c": reflected_c}
        self._overrides = validate_overrides(
            settings | {"window_transmission": window_transmission}
        )

    def accepts(self, head: bytes) -> bool:
        # The oldest IS2 files are binary with no known signature, so only their suffix names them.
        return b"\0" in head and detect_image_format(head) is None

    def open(self, path: Path) -> Recording | None:
        """Return the frame of `path`, or None for a file of another vendor."""
        with open_camera_file(path) as file:
            head = file.read(2**16)
            is_zip = head.startswith(ZIP_SIGNATURE)
            has_fluke_member = is_zip and (b".gpbenc" in head or b"Images/Main/" in head)
            if not has_fluke_member and path.suffix.lower() != ".is2":
                return None
            if not is_zip:
                cause = "this Fluke IS2 file is of the older kind, which is not supported"
                raise DecodeError(cause, _EXPORT_ADVICE)
            with translate_decoder_errors(_CORRUPT), zipfile.ZipFile(file) as archive:
                limits.check_archive(archive)
                if not {_CAMERA, _CALIBRATION, _IMAGE_INFO, _COUNTS} <= set(archive.namelist()):
                    cause = "this Fluke IS2 file is from a model whose layout is not supported"
                    raise DecodeError(cause, _EXPORT_ADVICE)
                frame = _read_frame(archive, self._overrides)
        return LazyRecording(path, "Fluke IS2", lambda _: frame)
