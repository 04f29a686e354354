"""Find the one matrix of numbers in a sheet, among titles, labels and row and column numbers."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mastiframe import limits
from mastiframe.sdk import MISSING_VALUES, DecodeError

MIN_SIDE = 8
"""The side of the smallest thermal sensor. A row with fewer numbers is a title or a note."""

_UNIT = re.compile(
    r"(?:[°º˚]|\bdeg(?:rees?|\.)?|\bunits?\W+|[(\[](?=\w[)\]])|\d )\s*([CFK])(?![\w:])"
    r"|\b(C)elsius|\b(F)ahrenheit|\b(K)elvin",
    re.IGNORECASE,
)
_UNIT_SIGNS = str.maketrans({"℃": "°C", "℉": "°F"})
_WITH_UNIT = re.compile(r"([-+\d.]+)\s*[°º]?\s*[CFK℃℉]?")
_COLUMN_NUMBER = re.compile(r"(?:[vxc]|col(?:umn)?|pixel|unnamed)[\W_]*\d+", re.IGNORECASE)
_COW_LABEL = re.compile(r"cow|animal|\btag\b|\bid\b", re.IGNORECASE)
TABLE_ERROR = (
    "this is a table with a different quantity in each column, not a matrix of temperatures",
    "move it out of the input directory, or give it as a manifest or a herd table",
)
_ADVICE = "use the file as the camera's software exported it, with one frame in each file"


class Grid(NamedTuple):
    values: NDArray[np.float64]
    unit: str | None
    """C, F or K, if the sheet names one and no other."""
    step: float = 0.0
    """1 if the values were rounded to whole numbers."""


class Row(NamedTuple):
    line: int
    values: NDArray[np.float64]
    """NaN where a cell holds no number."""
    is_numeric: NDArray[np.bool_]
    """Includes cells that say that a pixel has no reading."""
    words: dict[int, str]
    """The cells that hold other text, by column."""
    number_count: int
    suffix: str = ""
    """One of the cells that have a unit after their number."""


def parse_row(line: int, cells: Sequence[Any]) -> Row:
    """Return the row of `cells`, which are text or a workbook's values."""
    with suppress(ValueError, TypeError):
        return Row(line, np.array(cells, np.float64), np.ones(len(cells), bool), {}, len(cells))
    values, is_numeric = [np.nan] * len(cells), [True] * len(cells)
    words, suffix = {}, ""
    for column, cell in enumerate(cells):
        text = str(cell).replace(",", ".").replace("\N{MINUS SIGN}", "-")
        try:
            values[column] = float(text)
            continue
        except ValueError:
            text = text.strip()
        if text.lower() in MISSING_VALUES:
            is_numeric[column] = bool(text)
        elif (match := _WITH_UNIT.fullmatch(text)) and re.fullmatch(r"[-+]?\d+\.?\d*", match[1]):
            values[column], suffix = float(match[1]), text
        else:
            is_numeric[column], words[column] = False, str(cell).strip()
    return Row(line, np.array(values), np.array(is_numeric), words, sum(is_numeric), suffix)


def parse_rows(lines: Iterable[Any], first_line: int = 1) -> list[Row]:
    """Return the rows of `lines` that are not empty."""
    rows, max_width = [], 0
    for line, cells in enumerate(lines, first_line):
        limits.check_sheet(line, max_width := max(max_width, len(cells)))
        if len(cells) and ((row := parse_row(line, cells)).words or row.number_count):
            rows.append(row)
    return rows


def find_grid(rows: Sequence[Row]) -> Grid | None:
    """Return the matrix in `rows`, or None. Raises `DecodeError` if it is ambiguous."""
    body = [row for row in rows if row.number_count >= MIN_SIDE]
    if len(body) < MIN_SIDE:
        return None
    # The first number may be the corner, above the row numbers.
    first, second = (row.values[row.is_numeric][1:] for row in body[:2])
    index_row = body.pop(0) if _is_index(first, second) else None
    values, left = _stack_rows(body)
    titles = [row for row in rows if row.line < body[0].line]
    if any(_is_table_header(row, values.shape[1]) for row in titles):
        raise DecodeError(*TABLE_ERROR)
    _check_rows(rows[len(titles) :], body, left, left + values.shape[1])
    values = _drop_index_columns(values)
    corner = " ".join(index_row.words.values()) if index_row else ""
    if _COW_LABEL.search(corner) or (index_row and index_row.number_count < values.shape[1]):
        raise DecodeError(*TABLE_ERROR)
    if min(values.shape) < MIN_SIDE:
        return None
    texts = (text for row in rows for text in (*row.words.values(), row.suffix))
    return Grid(values, _find_unit(texts), _find_step(values))


def find_bare_grid(values: NDArray[np.float64]) -> Grid | None:
    """Return what `find_grid` would for rows that hold only numbers, without visiting each row."""
    if min(values.shape) < MIN_SIDE or _is_index(values[0, 1:], values[1, 1:]):
        return find_grid(parse_rows(values))
    values = _drop_index_columns(values)
    return Grid(values, None, _find_step(values)) if values.shape[1] >= MIN_SIDE else None


def _drop_index_columns(values: NDArray[np.float64]) -> NDArray[np.float64]:
    while values.shape[1] > 1 and _is_index(values[:, 0], values[:, 1]):
        values = values[:, 1:]
    return values


def _find_step(values: NDArray[np.float64]) -> float:
    # The first row nearly always decides.
    return 0.0 if any((np.floor(rows) < rows).any() for rows in (values[0], values)) else 1.0


def _is_consecutive(values: NDArray[np.float64]) -> bool:
    if len(values) < 2 or abs(step := float(values[1]) - float(values[0])) != 1:
        return False
    return bool(np.isfinite(values).all() and (np.diff(values) == step).all())


def _is_index(values: NDArray[np.float64], neighbors: NDArray[np.float64]) -> bool:
    """Return whether `values` are row or column indices, from 0, 1 or a crop's offset."""
    is_range = _is_consecutive(values) and values[0] % 1 == 0
    return bool(is_range and (values.min() <= 2 or not _is_consecutive(neighbors)))


def _stack_rows(body: Sequence[Row]) -> tuple[NDArray[np.float64], int]:
    """Return the columns that mostly hold numbers, and the index of the first."""
    shape = len(body), max(len(row.values) for row in body)
    values, is_numeric = np.full(shape, np.nan), np.zeros(shape, bool)
    for index, row in enumerate(body):
        values[index, : len(row.values)], is_numeric[index, : len(row.values)] = row[1:3]
    (columns,) = np.nonzero(is_numeric.mean(axis=0) > 0.5)
    if not columns.size:
        raise DecodeError("its numbers do not line up in columns", _ADVICE)
    return values[:, columns[0] : columns[-1] + 1], int(columns[0])


def _is_table_header(row: Row, width: int) -> bool:
    names = [word for word in row.words.values() if not _COLUMN_NUMBER.fullmatch(word)]
    return len(set(names)) >= width / 2


def _check_rows(rows: Sequence[Row], body: Sequence[Row], left: int, right: int) -> None:
    """Raise `DecodeError` for a row that is truncated, shifted or outside the matrix."""

    def make_error(row: Row, cause: str) -> DecodeError:
        return DecodeError(f"line {row.line} {cause}", _ADVICE)

    labeled = [row for row in body[1:] if min(row.words, default=left) < left]
    if 0 < len(labeled) < len(body) - 1:
        label = next(iter(labeled[0].words.values()))
        raise make_error(
            labeled[0], f"starts with {label[:40]!r}, so it may not be part of the image"
        )
    valid_masks: set[int] = set()
    for row in rows:
        if id(row.is_numeric) in valid_masks:
            continue  # rows that were parsed in bulk share their mask
        valid_masks.add(id(row.is_numeric))
        if row.line > body[-1].line and row.words:
            continue  # a note under the matrix
        if inside := [word for column, word in row.words.items() if left <= column < right]:
            raise make_error(row, f"has {inside[0][:40]!r} where a temperature should be")
        overflows = row.is_numeric[:left].any() or row.is_numeric[right : right + 1].any()
        if overflows or len(row.values) < right or row.number_count < MIN_SIDE:
            raise make_error(
                row, f"has {row.number_count} numbers where the others have {right - left}"
            )
    gaps = np.flatnonzero(np.diff([row.line for row in body]) > 1) + 1
    heights = set(np.diff([0, *gaps, len(body)]))
    if gaps.size and len(heights) == 1 and heights.pop() >= MIN_SIDE:
        raise make_error(body[gaps[0]], "seems to start another frame")


def _find_unit(texts: Iterable[str]) -> str | None:
    texts = (text[:200].translate(_UNIT_SIGNS) for text in set(texts))
    units = {"".join(groups).upper() for text in texts for groups in _UNIT.findall(text)}
    return units.pop() if len(units) == 1 else None
