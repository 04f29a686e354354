"""TIFF files whose pages hold numbers of more than eight bits."""

import logging
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple

from numpy.typing import NDArray

from mastiframe import limits
from mastiframe.sdk import DecodeError, images, translate_decoder_errors

from .files import describe_partial_read

_CORRUPT = "the TIFF is cut off or corrupt"
_ORIENTATION_TAG = 274
_NOT_MICROSCOPY: dict[str, Any] = {"is_lsm": False, "is_ndpi": False, "is_scanimage": False}
"""For these formats, tifffile would read every page on opening."""

# Without a handler, tifffile's warnings about a corrupt file would duplicate the `InputError`.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Pages(NamedTuple):
    first: NDArray[Any]
    offsets: list[int]
    damage: str | None


@contextmanager
def _open_tiff(file: BinaryIO) -> Iterator[Any]:
    import tifffile

    file.seek(0)
    with translate_decoder_errors(_CORRUPT), tifffile.TiffFile(file, **_NOT_MICROSCOPY) as tiff:
        yield tiff


def index_pages(file: BinaryIO) -> Pages | None:
    """Index the pages with the first one's shape and dtype. Return None for an 8-bit image."""
    with _open_tiff(file) as tiff:
        first = tiff.pages.first
        if first.bitspersample <= 8 or (first.samplesperpixel > 1 and first.dtype.kind != "f"):
            return None
        values, offsets, visited = _decode_page(first), [first.offset], {first.offset}
        offset = _read_next_offset(first)
        while offset and offset not in visited:
            visited.add(offset)
            limits.check(len(visited), limits.MAX_FRAMES, "frames")
            if (page := _read_complete_page_header(tiff, offset)) is None:
                return Pages(values, offsets, describe_partial_read("cut off", len(offsets)))
            if (page.shape, page.dtype) == (first.shape, first.dtype):
                offsets.append(offset)
            offset = _read_next_offset(page)
        return Pages(values, offsets, None)


def read_page(file: BinaryIO, offset: int) -> NDArray[Any]:
    with _open_tiff(file) as tiff:
        return _decode_page(_read_page_header(tiff, offset))


def _read_page_header(tiff: Any, offset: int) -> Any:
    """tifffile reaches a page by walking past all the earlier ones, each time a file is opened."""
    import tifffile

    tiff.filehandle.seek(offset)
    return tifffile.TiffPage(tiff, index=1)


def _read_complete_page_header(tiff: Any, offset: int) -> Any | None:
    try:
        page = _read_page_header(tiff, offset)
        _read_next_offset(page)
    except (ValueError, struct.error):
        return None
    return page if _is_complete(page) else None


def _read_next_offset(page: Any) -> int:
    """Return 0 after the last page. In a truncated file, the offset is past the end."""
    layout, file = page.parent.tiff, page.parent.filehandle
    file.seek(page.offset)
    (tag_count,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    file.seek(page.offset + layout.tagnosize + tag_count * layout.tagsize)
    return struct.unpack(layout.offsetformat, file.read(layout.offsetsize))[0]


def _is_complete(page: Any) -> bool:
    size = page.parent.filehandle.size
    strips = zip(page.dataoffsets, page.databytecounts, strict=True)
    return all(0 < start < start + length <= size for start, length in strips)


def _decode_page(page: Any) -> NDArray[Any]:
    if len(page.shape) != 2 or page.dtype.kind not in "fiu":
        raise DecodeError("the TIFF has several values for each pixel", "export only temperatures")
    limits.check_pixels(*page.shape[::-1])
    limits.check(math.prod(page.chunks), limits.MAX_PIXELS, "pixels in a tile", "export it again")
    # tifffile would fill in missing strips with zeros.
    if not _is_complete(page) or len(page.dataoffsets) != math.prod(page.chunked):
        raise DecodeError(_CORRUPT)
    return images.apply_orientation(page.asarray(maxworkers=1), page.tags.valueof(_ORIENTATION_TAG))
