"""Temperature matrices in delimited text and workbooks."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

import numpy as np
from numpy.typing import NDArray

from mastiframe import limits
from mastiframe.sdk import (
    DecodeError,
    decode_text,
    read_delimited_rows,
    read_workbook_tabs,
    translate_decoder_errors,
)

from .grids import (
    MIN_SIDE,
    TABLE_ERROR,
    Grid,
    Row,
    find_bare_grid,
    find_grid,
    parse_row,
    parse_rows,
)

_SEPARATORS = "\t;|, "
_UTF_16 = (BOM_UTF16_LE, BOM_UTF16_BE)
_BINARY = re.compile(rb"[\x00-\x08]")
_ROW_OF_NUMBERS = re.compile(rb"\d(?:[^\d\r\n]{1,20}+\d++){%d}" % (MIN_SIDE - 1))
_SAMPLE_LENGTH, _SAMPLE_ROW_COUNT = 2000, 30
_TITLE_LINE_COUNT, _NOTE_LINE_COUNT = 20, 4
"""The lines between these are expected to be uniform, and are parsed in bulk if they are."""


def is_matrix_candidate(head: bytes) -> bool:
    """Return whether a file that starts with `head` may be a text matrix."""
    is_numeric_text = not _BINARY.search(head) and _ROW_OF_NUMBERS.search(head) is not None
    return is_numeric_text or head.startswith(_UTF_16)


def _split_lines(text: str, separator: str) -> Iterable[list[str]]:
    return (cells for _, cells in read_delimited_rows(text, separator))


def _count_numbers(line: str, separator: str) -> int:
    return parse_row(0, next(iter(_split_lines(line, separator)))).number_count


def _load_numbers(lines: list[str], separator: str) -> NDArray[np.float64] | None:
    """Return `lines` if they hold only numbers. This is several times faster than `parse_rows`."""
    limits.check_sheet(len(lines), lines[0].count(separator) + 1)
    with suppress(ValueError):
        if all(map(str.strip, lines)):  # NumPy would skip an empty line
            return np.loadtxt(lines, delimiter=separator, comments=None, ndmin=2)
    return None


def _parse_body(lines: list[str], separator: str, first_line: int) -> list[Row] | None:
    """Return the rows of `lines`, if all hold only numbers between the same empty cells."""
    if not lines or not (content := lines[0].strip(separator + "\r")):
        return None
    prefix, _, suffix = lines[0].partition(content)
    if not all(line.startswith(prefix) and line.endswith(suffix) for line in lines):
        return None
    stripped = [line[len(prefix) : len(line) - len(suffix)] for line in lines]
    if (values := _load_numbers(stripped, separator)) is None:
        return None
    padding, count = (prefix.count(separator), suffix.count(separator)), values.shape[1]
    limits.check_sheet(len(lines), count + sum(padding))
    is_numeric = np.pad(np.ones(count, bool), padding)
    values = np.pad(values, ((0, 0), padding), constant_values=np.nan)
    return [Row(line, row, is_numeric, {}, count) for line, row in enumerate(values, first_line)]


def _find_text_grid(lines: list[str], separator: str) -> Grid | None:
    limits.check(len(lines), limits.MAX_ROWS, "rows")
    limits.check(max(map(len, lines)), limits.MAX_ROW_CHARACTERS, "characters in one row")
    if (values := _load_numbers(lines, separator)) is not None:
        return find_bare_grid(values)

    def parse_lines(start: int, stop: int) -> list[Row]:
        return parse_rows(_split_lines("\n".join(lines[start:stop]), separator), start + 1)

    start, stop = _TITLE_LINE_COUNT, max(len(lines) - _NOTE_LINE_COUNT, 0)
    # Runs of spaces are one separator, and a quoted title may span lines.
    is_splittable = separator != " " and "".join(lines[:start]).count('"') % 2 == 0
    if is_splittable and (body := _parse_body(lines[start:stop], separator, start + 1)):
        return find_grid([*parse_lines(0, start), *body, *parse_lines(stop, len(lines))])
    return find_grid(parse_lines(0, len(lines)))


def read_text(data: bytes) -> Grid | None:
    text = decode_text(data)
    line_end = "\n" if "\n" in text else "\r"  # NumPy and the csv module both accept CRLF
    lines = text.split(line_end, limits.MAX_ROWS + 1)
    while lines and not lines[-1].strip():
        lines.pop()
    if len(lines) < MIN_SIDE:
        return None
    sample = max(lines[len(lines) // 2 :][:50], key=len)[:_SAMPLE_LENGTH]
    with translate_decoder_errors("its text is not in rows and columns", 'save it as "CSV UTF-8"'):
        candidates = [mark for mark in _SEPARATORS if mark in sample] or [","]
        separator = (
            candidates[0]
            if len(candidates) == 1
            else max(candidates, key=partial(_count_numbers, sample))
        )
        if separator != "," and "," in sample:  # decimal commas, replaced in bulk for speed
            lines = [line.replace(",", ".") for line in lines]
        if (grid := _find_text_grid(lines, separator)) is None:
            return None
    if re.search(r'\d\.\d|\d,\d+"' if separator == "," else r"\d[.,]\d", sample):
        grid = grid._replace(step=0.0)
    if separator == "," and grid.step and _has_split_decimals(grid):
        cause = "commas seem to separate both its columns and its decimals"
        raise DecodeError(cause, "export it with semicolons, or with decimal points")
    return _reject_table(grid)


def read_workbook(data: bytes) -> Grid | None:
    tabs = read_workbook_tabs(data).values()
    grids = [grid for cells in tabs if (grid := find_grid(parse_rows(cells)))]
    if len(grids) > 1:
        raise DecodeError(f"{len(grids)} of its sheets hold a matrix", "save each in its own file")
    return _reject_table(grids[0]) if grids else None


def _sample_rows(grid: Grid) -> NDArray[np.float64]:
    return grid.values[:: max(len(grid.values) // _SAMPLE_ROW_COUNT, 1)]


def _has_split_decimals(grid: Grid) -> bool:
    """Return whether every second column is far smoother than all, as when 26,5 became 26 and 5."""
    values = np.nan_to_num(_sample_rows(grid))
    return bool(np.abs(np.diff(values)).mean() > 4 * np.abs(np.diff(values[:, ::2])).mean())


def _reject_table(grid: Grid) -> Grid:
    """Return `grid` if adjacent columns have similar means, unlike those of a headerless table."""
    is_finite = np.isfinite(values := _sample_rows(grid))
    with np.errstate(all="ignore"):
        means = np.where(is_finite, values, 0).sum(axis=0) / is_finite.sum(axis=0).clip(1)
        curvatures, magnitudes = np.sort(abs(np.diff(means, 2))), np.sort(abs(means))
        if curvatures[len(curvatures) // 2] > 2 + magnitudes[len(means) // 2] / 4:
            raise DecodeError(*TABLE_ERROR)
    return grid
