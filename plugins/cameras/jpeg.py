"""Parse the JPEG segments in which cameras store their thermal data."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO

from mastiframe.sdk import DecodeError

from .files import read_exactly

SIGNATURE = b"\xff\xd8\xff"
APP1, APP2, APP3, APP5, QUANTIZATION = 0xE1, 0xE2, 0xE3, 0xE5, 0xDB
FLIR_PREFIX = b"FLIR\0"

_SCAN, _END = 0xDA, 0xD9
_EXIF_PREFIX, _ORIENTATION_TAG = b"Exif\0\0", 0x112
_MAX_STEPS = 20_000
# In compressed data, FF is followed only by 00, a restart marker or more FF.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")


def iterate_segments(file: BinaryIO, offset: int = 0) -> Iterator[tuple[int, bytes]]:
    """Yield each marker and its body up to the first scan of the JPEG at `offset`."""
    offset += 2
    for _ in range(_MAX_STEPS):
        lead, marker, high, low = read_exactly(file, offset, 4)
        length = high << 8 | low
        if lead != 0xFF or marker in (0x00, 0xFF):  # padding, which some cameras leave
            offset += 1
            continue
        if marker == _SCAN:
            return
        if length < 2:
            break
        yield marker, read_exactly(file, offset + 4, length - 2)
        offset += 2 + length
    raise DecodeError("the JPEG's structure is corrupt")


def find_image_end(data: bytes, offset: int = 0) -> int:
    """Return the end offset of the JPEG at `offset`, where vendor data may follow."""
    offset += 2
    while match := _MARKER.search(data, offset):
        offset = match.end()
        if match[0][1] == _END:
            return offset
        offset += int.from_bytes(data[offset : offset + 2], "big")
    raise DecodeError("the JPEG is cut off")


def read_orientation(file: BinaryIO) -> int:
    """Return the EXIF orientation, which a photo viewer changes on rotating an image."""
    for marker, body in iterate_segments(file):
        if marker == APP1 and body.startswith(_EXIF_PREFIX):
            # Pillow takes longer to find this one tag than we take to convert a small picture.
            exif = body.removeprefix(_EXIF_PREFIX)
            order = "<" if exif.startswith(b"II") else ">"
            with suppress(struct.error):
                (start,) = struct.unpack_from(order + "I", exif, 4)
                for entry in range(*struct.unpack_from(order + "H", exif, start)):
                    tag, value = struct.unpack_from(order + "H6xH", exif, start + 2 + 12 * entry)
                    if tag == _ORIENTATION_TAG:
                        return value
            break
    return 1


def read_flir_block(file: BinaryIO) -> BytesIO | None:
    """Return the FFF block that a FLIR camera splits over numbered segments, if any."""
    chunks, count = {}, 0
    for marker, body in iterate_segments(file):
        if marker == APP1 and body.startswith(FLIR_PREFIX) and len(body) >= 8:
            chunks[body[6]] = body[8:]
            count = max(count, body[7] + 1)
    if not chunks:
        return None
    if missing := set(range(count)) - chunks.keys():
        raise DecodeError(f"{len(missing)} of the {count} parts of its FLIR data are missing")
    return BytesIO(b"".join(chunks[number] for number in range(count)))
