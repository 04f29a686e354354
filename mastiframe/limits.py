"""How large an input may be. Each limit is far above real use, and checked before the work.

The checks raise `LimitExceededError`, whose message gives the limit and advice.
"""

__lazy_modules__ = ["zipfile"]

import json
import zipfile
from itertools import accumulate
from pathlib import Path
from typing import Any

MAX_PIXELS = 40_000_000
MAX_FRAMES = 500_000
MAX_FILE_BYTES = 256 * 2**20
"""Of whatever is read whole, once unpacked: a still, a frame, a sheet or an outline file."""
MAX_ROWS = 2**20
MAX_COLUMNS = 2**14
MAX_CELLS = 10_000_000
"""Of a text sheet, or of all a workbook's tabs together."""
MAX_TABS = 1_000
MAX_LINES = 2**22
"""Of a text sheet, with its blank lines and the line breaks within its cells."""
MAX_ROW_CHARACTERS = 2**24
MAX_NESTING = 64
"""Of directories, and of brackets in JSON."""
MAX_SHAPES = 1_000
MAX_POINTS = 10_000
MAX_UPLOAD_BYTES = 4 * 2**30
MAX_UPLOAD_FILES = 5_000
"""Of one import in the browser application."""
MAX_FORM_BYTES = 2**20
"""Of the body of any other request to it."""

_NOT_BRACKETS = bytes(set(range(256)) - set(b'[]{}"'))
_SHEET_ADVICE = "delete any stray cells far from the rest, or split it up"


class LimitExceededError(ValueError):
    """The message continues a sentence that starts with the file's path."""


def check(count: int, limit: int, unit: str, advice: str = "split it up") -> None:
    """Raise if `count` exceeds `limit`. `unit` is the plural noun for the message."""
    if count > limit:
        raise LimitExceededError(f"it has more than the limit of {limit:,} {unit}; {advice}")


def check_pixels(width: int, height: int) -> None:
    if min(width, height) <= 0 or width * height > MAX_PIXELS:
        raise LimitExceededError(
            f"its header gives a size of {width}x{height} pixels, which no thermal camera has; "
            "use the camera's original file"
        )


def check_bytes(size: int) -> None:
    check(size, MAX_FILE_BYTES, "bytes", "use the original file, or split it up")


def check_cells(cell_count: int) -> None:
    check(cell_count, MAX_CELLS, "cells", _SHEET_ADVICE)


def check_sheet(rows: int, columns: int) -> None:
    check(rows, MAX_ROWS, "rows", _SHEET_ADVICE)
    check(columns, MAX_COLUMNS, "columns", _SHEET_ADVICE)
    check_cells(rows * columns)


def check_archive(archive: "zipfile.ZipFile") -> None:
    # `zipfile` expands the other methods' data whole, whatever size the member states.
    methods = {member.compress_type for member in archive.infolist()}
    if methods - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise LimitExceededError("its compression method has no bound on the size; save it again")
    check_bytes(sum(member.file_size for member in archive.infolist()))


def read_file(path: Path) -> bytes:
    """Return the content of a file of at most `MAX_FILE_BYTES`."""
    check_bytes(path.stat().st_size)
    return path.read_bytes()


def read_json(path: Path) -> Any:
    """Parse a JSON file of at most `MAX_FILE_BYTES` and `MAX_NESTING`."""
    data = read_file(path)
    symbols = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_BRACKETS)
    brackets = b"".join(symbols.split(b'"')[::2])
    depth = max(accumulate(1 if symbol in b"[{" else -1 for symbol in brackets), default=0)
    check(depth, MAX_NESTING, "levels of nesting", "export it again")
    return json.loads(data)
