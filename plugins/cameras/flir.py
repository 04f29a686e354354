"""The `flir` source: radiometric JPEG, FFF, SEQ and CSQ, read one frame at a time."""

from dataclasses import replace
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from io import BytesIO
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from mastiframe import Frame, Recording
from mastiframe.sdk import DecodeError, images

from . import fff, jpeg
from .conditions import find_conditions_problem, normalize_humidity, validate_overrides
from .decoding import stretch_contrast
from .fff_layout import SIGNATURE, TEMPERATURE_FIELDS
from .files import decode_text_field, open_camera_file
from .radiometry import ZERO_C_IN_KELVIN, Calibration, Conditions
from .recordings import LazyRecording

_AGEMA_SIGNATURE = b"AFF\0"
_QUARTER_TURNS = {90: 1, 180: 2, 270: 3}
_TABLE_BLOCK = 2048
"""The lookup table is computed only for the blocks of counts that a frame uses."""
_CONVERSION_FIELDS = (*Calibration._fields, *Conditions._fields, "lowest_c", "highest_c", "model")
_get_conversion_values = itemgetter(*_CONVERSION_FIELDS)

Overrides = tuple[tuple[str, float], ...]


class FlirSource:
    """Reads FLIR files. A setting that is not None replaces the value stored in every file."""

    priority = 0

    def __init__(
        self,
        *,
        emissivity: float | None = None,
        distance_m: float | None = None,
        air_c: float | None = None,
        reflected_c: float | None = None,
        humidity: float | None = None,
        window_c: float | None = None,
        window_transmission: float | None = None,
    ) -> None:
        values = emissivity, distance_m, air_c, reflected_c, humidity, window_c, window_transmission
        settings = dict(zip(Conditions._fields, values, strict=True))
        self._overrides = tuple(validate_overrides(settings).items())

    def accepts(self, head: bytes) -> bool:
        # FLIR's segments can lie beyond the head, so every JPEG is a candidate.
        return head.startswith((SIGNATURE, _AGEMA_SIGNATURE, jpeg.SIGNATURE))

    def open(self, path: Path) -> Recording | None:
        """Return the frames of `path`, or None for a JPEG without a FLIR thermal image."""
        with open_camera_file(path) as file:
            head = file.read(len(SIGNATURE))
            if head == _AGEMA_SIGNATURE:
                raise DecodeError(
                    "this is an old Agema AFF sequence, which cannot be read",
                    "export it from FLIR's software as an FFF-based SEQ or as radiometric JPEGs",
                )
            if head.startswith(jpeg.SIGNATURE):
                return self._open_jpeg(path, file)
            starts, damage = fff.index_frames(file)
            format = "FLIR SEQ" if len(starts) > 1 or damage else "FLIR FFF"
            if fff.is_compressed(file, fff.read_block(file, starts[0])):
                format = "FLIR CSQ"

        def read_frame(index: int) -> Frame:
            with open_camera_file(path) as file:
                return _read_frame(file, starts[index], self._overrides)

        return LazyRecording(path, format, read_frame, len(starts), damage)

    def _open_jpeg(self, path: Path, file: BinaryIO) -> Recording | None:
        if (block := fff.find_radiometric_block(file)) is None:
            return None
        # Its segments were all there, so whatever follows the thermal records is not a loss.
        data, orientation = block.getvalue(), jpeg.read_orientation(file)
        return LazyRecording(
            path, "FLIR JPEG", lambda _: _read_frame(BytesIO(data), 0, self._overrides, orientation)
        )


def _read_frame(file: BinaryIO, start: int, overrides: Overrides, orientation: int = 1) -> Frame:
    block = fff.read_block(file, start)
    camera, (counts, error_counts) = fff.read_camera(file, block), fff.read_counts(file, block)
    span = int(counts.min()) // _TABLE_BLOCK, int(counts.max()) // _TABLE_BLOCK + 1
    table, template = _build_conversion(_get_conversion_values(camera), overrides, span)
    counts = np.rot90(counts, _QUARTER_TURNS.get(camera["rotation"], 0))
    counts = images.apply_orientation(counts, orientation)
    time, error_c = _parse_time(camera), error_counts * template.error_c
    if table is None:
        return replace(template, picture=stretch_contrast(counts), time=time, error_c=0.0)
    return replace(template, celsius=table.take(counts), time=time, error_c=error_c)


@lru_cache(maxsize=16)
def _build_conversion(
    stored: tuple[Any, ...], overrides: Overrides, span: tuple[int, int]
) -> tuple[NDArray[np.float32] | None, Frame]:
    """Return the lookup table of a camera record, which seldom changes within a video.

    The table is None if the conditions allow no temperatures. The frame that comes with it has
    no pixels: it holds the metadata, with the error of one count as `error_c`.
    """
    values = dict(zip(_CONVERSION_FIELDS, stored, strict=True))
    for name in TEMPERATURE_FIELDS:
        values[name] -= ZERO_C_IN_KELVIN
    values["humidity"] = normalize_humidity(values["humidity"])
    camera = Calibration(*(values[name] for name in Calibration._fields))
    _check_calibration(camera)
    # Rounding removes only float32's noise: 0.95 is stored as 0.949999988.
    conditions = Conditions(*(round(values[name], 4) + 0.0 for name in Conditions._fields))
    conditions = conditions._replace(**dict(overrides))
    table, counts = np.empty(2**16, np.float32), np.arange(*np.multiply(span, _TABLE_BLOCK))
    table[counts[0] : counts[-1] + 1] = camera.convert_to_celsius(counts, conditions)
    problem = find_conditions_problem(conditions._asdict(), dict(overrides))
    c_per_count = camera.compute_skin_c_per_count(conditions)
    sample_c = camera.convert_to_celsius(np.arange(255, 2**16, 256), conditions)
    is_computable = 0 < c_per_count < np.inf and not np.isnan(sample_c).all()
    if not (is_computable or problem):
        problem = "its measuring conditions allow no temperatures; check the source. settings"
    low, high = (round(values[name], 2) + 0.0 for name in ("lowest_c", "highest_c"))
    return table if is_computable else None, Frame(
        parameters={"camera": decode_text_field(values["model"]), **conditions._asdict()},
        valid_range_c=(low, high) if -ZERO_C_IN_KELVIN <= low < high < np.inf else None,
        error_c=c_per_count,
        problem=problem,
    )


def _check_calibration(camera: Calibration) -> None:
    """Raise `DecodeError` for impossible constants, which no setting can replace."""
    indoors = Conditions(1, 2, 20, 20, 0.5, 20, 1)
    with np.errstate(all="ignore"):
        is_air_valid = 0.5 < camera.compute_air_transmission(indoors) < 1.1
    is_planck_valid = 0 < camera.r1 < np.inf and 0 < camera.r2 < np.inf and 0 <= camera.f < 100
    is_resolved = 0 < camera.compute_skin_c_per_count(indoors) < 10
    if not (is_air_valid and is_planck_valid and 500 < camera.b < 20_000 and is_resolved):
        raise DecodeError("the camera's calibration constants are corrupt")


def _parse_time(camera: dict[str, Any]) -> datetime | None:
    if not camera["seconds"]:
        return None
    minutes_west = camera["minutes_west"] if abs(camera["minutes_west"]) <= 14 * 60 else 0
    time = datetime.fromtimestamp(camera["seconds"], timezone(timedelta(minutes=-minutes_west)))
    return time + timedelta(milliseconds=camera["milliseconds"] & 0xFFFF)
