"""The reader of delimited text, for sheets and temperature matrices."""

import csv
import io
from collections.abc import Iterator
from functools import partial

from mastiframe import limits
from mastiframe.io.read_errors import DecodeError

SEPARATORS = ",;\t|"
MISSING_VALUES = {"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "nd", "n.d.", "?", "."}
MISSING_VALUES |= {"-", "--", "\N{EN DASH}"}
"""Lowercase spellings of a missing value."""

Rows = Iterator[tuple[int, list[str]]]
"""Each row's line number and cells."""


def decode_text(data: bytes) -> str:
    """Return `data` as text, from UTF-8, UTF-16 or Windows-1252. Raises `DecodeError` otherwise."""
    import charset_normalizer

    matches = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"])
    # The ranking can put Windows-1252 first for valid UTF-8, as for a file with one minus sign.
    if (match := min(matches, key=lambda m: m.encoding != "utf_8", default=None)) is None:
        cause = "is not text in UTF-8, UTF-16 or Windows-1252"
        raise DecodeError(cause, 'save it as "CSV UTF-8" or xlsx')
    return str(match)


def read_delimited_rows(text: str, separator: str) -> Rows:
    """Yield the rows of `text`. Raises `csv.Error` or `limits.LimitExceededError`."""
    line = separator_count = character_count = 0

    def read_lines() -> Iterator[str]:
        """Reject an oversized row before `csv.reader` allocates its cells."""
        nonlocal separator_count, character_count
        # `StringIO` would take four bytes for every character.
        stream = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")
        for chunk in iter(partial(stream.readline, limits.MAX_ROW_CHARACTERS + 1), ""):
            separator_count += chunk.count(separator)
            character_count += len(chunk)
            if separator_count >= limits.MAX_COLUMNS or character_count > limits.MAX_ROW_CHARACTERS:
                limits.check_sheet(1, separator_count + 1)
                limits.check(character_count, limits.MAX_ROW_CHARACTERS, "characters in one row")
            yield chunk

    reader = csv.reader(read_lines(), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield line + 1, cells
        line, separator_count, character_count = reader.line_num, 0, 0
