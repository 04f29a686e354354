"""Index the FFF blocks of a file, and read a block's counts and camera record."""

import os
import re
from array import array
from collections.abc import Sequence
from io import BytesIO
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mastiframe import limits
from mastiframe.sdk import DecodeError

from . import fff_layout as layout
from . import jpeg, jpeg_ls
from .decoding import decode_image, detect_image_format
from .fff_layout import BIG, CAMERA, HEADER, IMAGE, LITTLE, SLOT
from .files import describe_partial_read, read_exactly

_MAX_SLOTS = 1024
_PADDING_BYTES = 512
"""Some cameras leave a few bytes between frames. A longer gap is lost data."""
_SEARCH_CHUNK_BYTES = 2**18
_SEARCH_LIMIT_BYTES = 2**26
# Pixel data can contain the signature, so a search also requires a version, in either byte order.
_HEADER_PATTERN = re.compile(rb"FFF\0.{16}(?:[\x64-\xc7]\0\0\0|\0\0\0[\x64-\xc7])", re.DOTALL)
_BIG_ENDIAN_COUNTS, _PLAIN_COUNTS = 1, (1, 2)


class _NoThermalImageError(DecodeError):
    pass


class Record(NamedTuple):
    offset: int
    """From the start of the file."""
    length: int
    subtype: int


class Block(NamedTuple):
    """The offsets of one frame in a file."""

    start: int
    end: int
    image: Record
    camera: Record

    @property
    def required_end(self) -> int:
        return max(record.offset + record.length for record in (self.image, self.camera))


def read_block(file: BinaryIO, start: int) -> Block:
    data = read_exactly(file, start, HEADER.size)
    order = LITTLE
    if (header := HEADER.unpack(data, order))["version"] not in layout.VERSIONS:
        header = HEADER.unpack(data, order := BIG)
    is_valid = header["signature"] == layout.SIGNATURE and header["version"] in layout.VERSIONS
    if not is_valid or header["slots"] > _MAX_SLOTS:
        raise DecodeError("the FLIR header is corrupt")
    directory = read_exactly(file, start + header["directory"], header["slots"] * SLOT.size)
    end = start + header["directory"] + len(directory)
    records: dict[int, Record] = {}
    for position in range(0, len(directory), SLOT.size):
        slot = SLOT.unpack(directory, order, position)
        if slot["kind"] and slot["length"]:
            record = Record(start + slot["offset"], slot["length"], slot["subtype"])
            records.setdefault(slot["kind"], record)
            end = max(end, record.offset + record.length)
    image, camera = records.get(layout.IMAGE_RECORD), records.get(layout.CAMERA_RECORD)
    if image is None:
        raise _NoThermalImageError("the FLIR data has no thermal image")
    if camera is None:
        raise DecodeError("the FLIR data has no calibration")
    is_image_valid = IMAGE.size < image.length <= limits.MAX_FILE_BYTES
    if not is_image_valid or camera.length < layout.CALIBRATION_END:
        raise DecodeError("the FLIR directory is corrupt")
    return Block(start, end, image, camera)


def find_radiometric_block(jpeg_file: BinaryIO) -> BytesIO | None:
    """Return the FFF block of `jpeg_file`, or None if it has no thermal image."""
    if (block := jpeg.read_flir_block(jpeg_file)) is not None:
        try:
            read_block(block, 0)
        except _NoThermalImageError:
            return None
    return block


def index_frames(file: BinaryIO) -> tuple[Sequence[int], str | None]:
    """Return the offset of each complete frame, and a description of any data loss."""
    size = file.seek(0, os.SEEK_END)
    if size == 0:
        raise DecodeError("the file is empty")
    starts, gap_count, expected = array("Q"), 0, 0
    last: Block | None = None
    while expected != size:
        block = _try_read_block(file, expected) if expected < size else None
        # Look from inside the last frame: if it lost bytes, the next one starts early.
        block = block or _search_block(file, last.start + HEADER.size if last else 0)
        if block is None:
            break
        if last and block.start < last.required_end:
            starts.pop()
            gap_count += 1
        elif block.start - expected > _PADDING_BYTES:
            gap_count += 1
        starts.append(block.start)
        # The first frame's length shows at once whether there are far too many.
        estimated_count = len(starts) if last else size // (block.end - block.start) // 2
        limits.check(estimated_count, limits.MAX_FRAMES, "frames")
        last, expected = block, block.end
    if last and _is_only_padding_missing(file, last, size):
        expected = size
    elif last and last.required_end > size:
        starts.pop()
    if not starts:
        read_block(file, 0)  # raises the specific error, if the first header is invalid
        raise DecodeError("the file is cut off before its first frame ends")
    file.seek(min(expected, size))
    is_truncated = expected > size or size - expected > _PADDING_BYTES or file.read(1) == b"F"
    if not (is_truncated or gap_count):
        return starts, None
    return starts, describe_partial_read(
        "cut off" if is_truncated else "corrupt in places", len(starts)
    )


def is_compressed(file: BinaryIO, block: Block) -> bool:
    file.seek(block.image.offset + IMAGE.size)
    start = file.read(len(jpeg_ls.SIGNATURE))
    return block.image.subtype not in _PLAIN_COUNTS and start == jpeg_ls.SIGNATURE


def _is_only_padding_missing(file: BinaryIO, block: Block, size: int) -> bool:
    """Cameras omit the zero padding that the directory declares after a CSQ's last image."""
    is_image_last = block.image.offset + block.image.length == block.end
    if not (is_image_last and 0 < block.end - size < _PADDING_BYTES and is_compressed(file, block)):
        return False
    return file.read().rstrip(b"\0").endswith(jpeg_ls.END)


def read_counts(file: BinaryIO, block: Block) -> tuple[NDArray[np.uint16], int]:
    """Return the counts, and the maximum compression error in counts."""
    header_data = read_exactly(file, block.image.offset, IMAGE.size)
    order = _detect_byte_order(header_data)
    header = IMAGE.unpack(header_data, order)
    height, width = shape = header["height"], header["width"]
    limits.check_pixels(width, height)
    data = file.read(block.image.length - IMAGE.size)
    if is_compressed(file, block):
        return jpeg_ls.decode_counts(data, shape)
    if detect_image_format(data[:8]) == "PNG":
        counts, _ = decode_image(data, "PNG")
        if counts.dtype == np.uint16 and counts.shape == shape:
            # Little-endian cameras put their own byte order into a format that is big-endian.
            return counts.byteswap() if order == LITTLE else counts, 0
    # A wrong width would shear the picture, so allow less padding than one more row.
    elif 0 <= len(data) - 2 * width * height < 2 * min(shape):
        order = BIG if block.image.subtype == _BIG_ENDIAN_COUNTS else LITTLE
        return np.frombuffer(data, order + "u2", width * height).reshape(shape), 0
    raise DecodeError(f"the thermal image does not match its stated size of {width}x{height}")


def read_camera(file: BinaryIO, block: Block) -> dict[str, Any]:
    """Return the camera record's fields as stored. Those that a short record lacks are 0."""
    data = read_exactly(file, block.camera.offset, min(block.camera.length, CAMERA.size))
    return CAMERA.unpack(data.ljust(CAMERA.size, b"\0"), _detect_byte_order(data))


def _detect_byte_order(record: bytes) -> str:
    if sorted(record[:2]) != [0, layout.RECORD_MARK]:
        raise DecodeError("a FLIR record is corrupt")
    return LITTLE if record[0] else BIG


def _try_read_block(file: BinaryIO, start: int) -> Block | None:
    try:
        return read_block(file, start)
    except DecodeError:
        return None


def _search_block(file: BinaryIO, start: int) -> Block | None:
    for offset in range(start, start + _SEARCH_LIMIT_BYTES, _SEARCH_CHUNK_BYTES):
        file.seek(offset)
        if not (chunk := file.read(_SEARCH_CHUNK_BYTES + HEADER.size)):
            break
        for match in _HEADER_PATTERN.finditer(chunk):
            if block := _try_read_block(file, offset + match.start()):
                return block
    return None
