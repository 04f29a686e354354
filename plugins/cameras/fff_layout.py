"""Field offsets in FLIR's FFF blocks, shared by the reader and the writer."""

import struct
from collections.abc import Mapping
from typing import Any

SIGNATURE = b"FFF\0"
VERSIONS = range(100, 200)
IMAGE_RECORD, CAMERA_RECORD = 0x01, 0x20
RECORD_MARK = 2
"""The first field of a record, which shows that record's byte order."""
LITTLE, BIG = "<", ">"

TEMPERATURE_FIELDS = ("air_c", "reflected_c", "window_c", "lowest_c", "highest_c")
"""Fields of the camera record that are stored in kelvin."""


class Layout:
    """A record of `size` bytes whose fields are given in order as (offset, `struct` code)."""

    def __init__(self, size: int, **fields: tuple[int, str]) -> None:
        self.size = size
        self._names = tuple(fields)
        codes, position = "", 0
        for offset, code in fields.values():
            codes += f"{offset - position}x{code}"
            position = offset + struct.calcsize(LITTLE + code)
        codes += f"{size - position}x"
        self._structs = {order: struct.Struct(order + codes) for order in (LITTLE, BIG)}

    def unpack(self, data: bytes, order: str, offset: int = 0) -> dict[str, Any]:
        return dict(zip(self._names, self._structs[order].unpack_from(data, offset), strict=True))

    def pack(self, values: Mapping[str, Any], order: str = LITTLE) -> bytes:
        return self._structs[order].pack(*(values[name] for name in self._names))


HEADER = Layout(
    64,
    signature=(0x00, "4s"),
    writer=(0x04, "16s"),
    version=(0x14, "I"),
    directory=(0x18, "I"),
    slots=(0x1C, "I"),
)
SLOT = Layout(32, kind=(0x00, "H"), subtype=(0x02, "H"), offset=(0x0C, "I"), length=(0x10, "I"))
IMAGE = Layout(32, mark=(0x00, "H"), width=(0x02, "H"), height=(0x04, "H"))
CAMERA = Layout(
    1148,
    mark=(0x00, "H"),
    width=(0x02, "H"),
    height=(0x04, "H"),
    emissivity=(0x20, "f"),
    distance_m=(0x24, "f"),
    reflected_c=(0x28, "f"),
    air_c=(0x2C, "f"),
    window_c=(0x30, "f"),
    window_transmission=(0x34, "f"),
    humidity=(0x3C, "f"),
    r1=(0x58, "f"),
    b=(0x5C, "f"),
    f=(0x60, "f"),
    alpha1=(0x70, "f"),
    alpha2=(0x74, "f"),
    beta1=(0x78, "f"),
    beta2=(0x7C, "f"),
    x=(0x80, "f"),
    highest_c=(0x90, "f"),
    lowest_c=(0x94, "f"),
    model=(0xD4, "32s"),
    o=(0x308, "i"),
    r2=(0x30C, "f"),
    seconds=(0x384, "I"),
    milliseconds=(0x388, "I"),
    minutes_west=(0x38C, "h"),
    rotation=(0x42E, "H"),
    frame_rate=(0x464, "H"),
)
CALIBRATION_END = 0x310
"""A camera record that stops before this cannot give temperatures. Later fields are optional."""
