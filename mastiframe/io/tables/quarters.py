"""Udder quarters in cells and column names."""

import re
from functools import lru_cache

from mastiframe.domain import anatomy
from mastiframe.domain.anatomy import parse_side
from mastiframe.io.tables.delimited import MISSING_VALUES
from mastiframe.io.tables.sheet import Sheet, normalize_column_name

_QUARTER_COLUMN = re.compile(
    r"(udder )?(quarter|qtr|teat|viertel)( ?(id|no|nr|number|code|position|sampled|tested)\.?)?"
)
_LOCATION_WORD = re.compile(r"\b(q|quarters?|qtr|teat|viertel|gland|position|location|site)\b")
_QUARTER_CELL = re.compile(r"[a-z]+|(?![a-z]{2}\b)[a-z]+[ _-][a-z]+( quarter)?", re.IGNORECASE)
_FINDING_WORD = re.compile(r"blind|dry|dead|lame|foot|claw|\bleg|treat|note|comment|remark")
_SIDE_SUFFIX = re.compile(r"\b(side|half|udder|quarters|seite)\b", re.IGNORECASE)
_WHOLE_UDDER_WORDS = {"all", "both", "composite", "pooled", "cow", "udder"}
# The L of a litre is no side.
_VOLUME_UNIT = re.compile(
    r"(?:(?:\d|cells?)\s*/|per)[\s_]*l(?![a-z])|(?<![a-z])[mµμu][\s_-]+l(?![a-z])", re.IGNORECASE
)

Location = tuple[str | None, str | None]
"""A side and a quarter. Both are None for the whole udder."""


@lru_cache(1024)
def parse_location(text: str) -> Location:
    """Return the side and quarter in `text`, such as `LH`, `front left` or `SCC_Left`."""
    return anatomy.parse_location(_VOLUME_UNIT.sub(" ", text))


def _is_quarter_column(sheet: Sheet, column: str) -> bool:
    if _QUARTER_COLUMN.fullmatch(normalize_column_name(column)):
        return True
    if _FINDING_WORD.search(normalize_column_name(column)):  # not the quarter that was sampled
        return False
    cells = {cell for cell in set(sheet.get_cells(column)) if cell.lower() not in MISSING_VALUES}
    is_location = bool(_LOCATION_WORD.search(normalize_column_name(column)))
    if is_location and cells and sheet.find_column("side"):
        positions = " ".join(anatomy.POSITION_WORDS.values()).split()
        if all(cell.lower() in positions for cell in cells):
            return True
    # One code alone, such as `FR`, may be a breed or a country.
    return len(cells) >= (1 if is_location else 2) and all(
        _QUARTER_CELL.fullmatch(cell) and parse_location(cell)[1] for cell in cells
    )


def read_locations(sheet: Sheet) -> list[Location]:
    """Return each row's location, from a side column, a quarter column, or both."""
    quarter_column = next((name for name in sheet.names if _is_quarter_column(sheet, name)), None)
    columns = [name for name in dict.fromkeys((sheet.find_column("side"), quarter_column)) if name]
    if not columns:
        return [(None, None)] * len(sheet)
    cells = [
        " ".join(cell for cell in row if cell.lower() not in MISSING_VALUES)
        for row in zip(*map(sheet.get_cells, columns), strict=True)
    ]

    def parse_cell(cell: str) -> Location:
        side, quarter = parse_location(cell)
        words = re.findall(r"[^\W\d_]+|\d+", _SIDE_SUFFIX.sub("", cell).lower())
        # `L2` names one quarter, whose result must not be taken for that of the whole side.
        is_side = side and (not quarter_column or all(map(parse_side, words)))
        if not (quarter or is_side or set(words) <= _WHOLE_UDDER_WORDS):
            raise ValueError(f"{cell!r} is neither left nor right, nor one of LF, RF, LR and RR")
        return side, quarter

    return sheet.convert_cells(columns[-1], parse_cell, cells)
