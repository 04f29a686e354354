"""Write temperatures as a FLIR SEQ file that this reader and others can open."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mastiframe.sdk import write_files

from . import fff_layout as layout
from .fff_layout import CAMERA, HEADER, IMAGE, SLOT
from .radiometry import ZERO_C_IN_KELVIN, Calibration, Conditions

CALIBRATION = Calibration(
    r1=17000, r2=0.012, b=1430, f=1, o=-6000,
    alpha1=0.006569, alpha2=0.01262, beta1=-0.002276, beta2=-0.00667, x=1.9,
)  # fmt: skip
"""A simulated long-wave camera, with about 0.005 °C per count at skin temperature."""
LANE = Conditions(
    emissivity=0.98, distance_m=1.8, air_c=20, reflected_c=20, humidity=0.5,
    window_c=20, window_transmission=1,
)  # fmt: skip
RANGE_C = (-20.0, 120.0)
_LITTLE_ENDIAN_COUNTS = 2


def write_seq(
    path: Path,
    frames_in_celsius: Iterable[ArrayLike],
    *,
    start: datetime = datetime(2025, 1, 1, 6, tzinfo=UTC),
    frames_per_second: float = 15,
    camera: str = "Simulated",
    **conditions: float,
) -> Path:
    """Stream matrices to `path`, which is written atomically.

    `conditions` are stored in the file under the names of the `flir` source's settings, and
    reading the file with them gives the temperatures back.
    """
    path, scene = Path(path), LANE._replace(**conditions)
    start = start if start.tzinfo else start.astimezone()
    times = (start + timedelta(seconds=index / frames_per_second) for index in count())
    encode = partial(_encode_frame, scene=scene, model=camera, frame_rate=round(frames_per_second))
    write_files(path.parent, {path.name: map(encode, frames_in_celsius, times)})
    return path


def _encode_frame(
    celsius: ArrayLike, time: datetime, scene: Conditions, model: str, frame_rate: int
) -> bytes:
    counts = CALIBRATION.convert_to_counts(celsius, scene)
    height, width = counts.shape
    fields = {
        **CALIBRATION._asdict(),
        **scene._asdict(),
        "mark": layout.RECORD_MARK,
        "width": width,
        "height": height,
        "lowest_c": RANGE_C[0],
        "highest_c": RANGE_C[1],
        "model": model.encode("latin-1", "replace"),
        "seconds": int(time.timestamp()),
        "milliseconds": time.microsecond // 1000,
        "minutes_west": -(time.utcoffset() or timedelta()) // timedelta(minutes=1),
        "rotation": 0,
        "frame_rate": frame_rate,
    }
    for name in layout.TEMPERATURE_FIELDS:
        fields[name] += ZERO_C_IN_KELVIN
    pixels = np.ascontiguousarray(counts, "<u2").tobytes()
    records = [
        (layout.CAMERA_RECORD, 1, CAMERA.pack(fields)),
        (layout.IMAGE_RECORD, _LITTLE_ENDIAN_COUNTS, IMAGE.pack(fields) + pixels),
    ]
    return pack_block(records)


def pack_block(records: list[tuple[int, int, bytes]], order: str = layout.LITTLE) -> bytes:
    """Return an FFF block that holds `records`, each a kind, a subtype and a payload."""
    header = {
        "signature": layout.SIGNATURE,
        "writer": b"mastiframe",
        "version": layout.VERSIONS.start,
        "directory": HEADER.size,
        "slots": len(records),
    }
    parts, offset = [HEADER.pack(header, order)], HEADER.size + len(records) * SLOT.size
    for kind, subtype, data in records:
        slot = {"kind": kind, "subtype": subtype, "offset": offset, "length": len(data)}
        parts.append(SLOT.pack(slot, order))
        offset += len(data)
    return b"".join(parts + [data for _, _, data in records])
