"""Whether a video has lost data, by the structure of its container.

The frame count in a header does not show it: an MP4 edit list hides frames, an AVI counts dropped
frames, and Matroska and WMV only estimate the count from a duration.
"""

import os
import struct
from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO

from mastiframe.sdk import DecodeError

from .files import read_exactly

_FRAME_TOLERANCE = 1.5
"""Frames by which an edit list's duration, which is rounded, may exceed what it shows."""
_MATROSKA_PARENT_IDS = (0x18538067, 0x1F43B675)  # Segment, Cluster
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_ASF_HEADER_BYTES, _MIN_ZERO_TAIL_BYTES = 1 << 16, 1 << 10


def _require_valid(condition: object) -> None:
    if not condition:
        raise DecodeError("a container element is invalid, or ends after its parent")


def _read_fields(file: BinaryIO, offset: int, layout: str) -> tuple:
    return struct.unpack(layout, read_exactly(file, offset, struct.calcsize(layout)))


def _iterate_boxes(file: BinaryIO, start: int, stop: int) -> Iterator[tuple[bytes, int, int]]:
    """Yield the type, payload start and end of each MP4 box. Cameras append other data."""
    is_fragmented = False
    while start + 8 <= stop:
        (size, name), header_size = _read_fields(file, start, ">I4s"), 8
        _require_valid(any(name) or not is_fragmented)  # zeros remain after an interrupted copy
        is_fragmented |= name == b"moof"
        if size == 1:
            (size,), header_size = _read_fields(file, start + 8, ">Q"), 16
        end = start + size if size else stop
        if not start + header_size <= end <= stop:
            _require_valid(name not in (b"mdat", b"moov", b"moof"))
            return
        yield name, start + header_size, end
        start = end


def _index_boxes(file: BinaryIO, span: tuple[int, int]) -> dict[bytes, tuple[int, int]]:
    return {name: (start, end) for name, start, end in _iterate_boxes(file, *span)}


def _read_timing(file: BinaryIO, offset: int, skipped_bytes: int = 0) -> tuple[int, int]:
    """Return the timescale and duration of `mvhd` or `mdhd`, or the id and duration of `tkhd`."""
    (version,) = _read_fields(file, offset, "B")
    layout = f">20xI{skipped_bytes}xQ" if version else f">12xI{skipped_bytes}xI"
    return _read_fields(file, offset, layout)


def _compute_shown_fraction(file: BinaryIO, file_size: int) -> float:
    """Return the fraction of an MP4's video samples that its edit list shows."""
    try:
        movie_span = _index_boxes(file, (0, file_size))[b"moov"]
        movie_scale, _ = _read_timing(file, _index_boxes(file, movie_span)[b"mvhd"][0])
        for name, start, end in _iterate_boxes(file, *movie_span):
            if name == b"trak":
                track = _index_boxes(file, (start, end))
                media = _index_boxes(file, track[b"mdia"])
                if _read_fields(file, media[b"hdlr"][0], "8x4s") == (b"vide",):
                    _, shown = _read_timing(file, track[b"tkhd"][0], skipped_bytes=4)
                    media_scale, stored = _read_timing(file, media[b"mdhd"][0])
                    return (shown / movie_scale) / (stored / media_scale) or 1
    except (KeyError, ZeroDivisionError):
        pass  # no edit list is known, so every sample is expected
    return 1


def _count_avi_frames(file: BinaryIO, file_size: int) -> int:
    """Return the non-empty chunks of the first video stream. An empty one is a dropped frame."""
    counts: Counter[bytes] = Counter()
    offset = riff_end = 0
    while offset + 8 <= file_size:
        name, size = _read_fields(file, offset, "<4sI")
        if offset >= riff_end and name != b"RIFF":
            break
        _require_valid(offset + 8 + size <= file_size and all(32 <= byte < 127 for byte in name))
        if name == b"RIFF":  # a size of 0 was never filled in, as after a power cut
            riff_end = offset + 8 + size if size else file_size
        if name[2:] in (b"dc", b"db") and size:
            counts[name[:2]] += 1
        offset += 12 if name in (b"RIFF", b"LIST") else 8 + size + size % 2
    return counts[min(counts)] if counts else 0


def _read_variable_integer(file: BinaryIO) -> tuple[int, int]:
    """Return an EBML integer with its length marker, and the value of that marker."""
    first = file.read(1)
    length = 9 - first[0].bit_length() if first else 9
    _require_valid(len(data := first + file.read(length - 1)) == length <= 8)
    return int.from_bytes(data), 1 << 7 * length


def _check_matroska(file: BinaryIO, file_size: int) -> None:
    offset, stop = 0, file_size
    while offset < stop:
        file.seek(offset)
        element_id, _ = _read_variable_integer(file)
        marked_size, marker = _read_variable_integer(file)
        is_size_known = marked_size != 2 * marker - 1  # a live recording states none
        end = file.tell() + (marked_size - marker if is_size_known else 0)
        _require_valid(end <= stop)
        if element_id == _MATROSKA_PARENT_IDS[0] and is_size_known:
            stop = end
        offset = file.tell() if element_id in _MATROSKA_PARENT_IDS else end


def _check_asf(file: BinaryIO, file_size: int) -> None:
    file.seek(0)
    if (offset := file.read(_ASF_HEADER_BYTES).find(_ASF_FILE_PROPERTIES)) >= 0:
        stated_size, flags, packet_size = _read_fields(file, offset, "<40xQ40xI4xI")
        is_broadcast = flags & 1
        file.seek(max(file_size - max(packet_size, _MIN_ZERO_TAIL_BYTES), 0))
        is_zero_filled = not any(file.read())  # an interrupted copy into a preallocated file
        _require_valid(not is_zero_filled and (stated_size <= file_size or is_broadcast))


def has_lost_data(file: BinaryIO, container: str, stated_count: int, decoded_count: int) -> bool:
    """Return whether a video that gave `decoded_count` frames is truncated or corrupt."""
    file_size = file.seek(0, os.SEEK_END)
    try:
        if container == "MP4":
            fraction = _compute_shown_fraction(file, file_size)
            is_trimmed = (1 - fraction) * stated_count >= 0.5
            expected_count = (
                fraction * stated_count - _FRAME_TOLERANCE if is_trimmed else stated_count
            )
            return decoded_count < expected_count
        if container == "AVI":
            return decoded_count < min(_count_avi_frames(file, file_size), stated_count)
        (_check_matroska if container == "Matroska" else _check_asf)(file, file_size)
    except DecodeError:
        return True
    return False
