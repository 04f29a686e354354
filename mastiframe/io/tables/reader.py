"""Header detection and row selection in a file with titles, empty rows and notes."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from mastiframe import limits
from mastiframe.errors import InputError
from mastiframe.io.read_errors import DecodeError, translate_read_errors
from mastiframe.io.tables.delimited import SEPARATORS
from mastiframe.io.tables.raw_rows import RawTable, read_raw_tables
from mastiframe.io.tables.sheet import Sheet, matches_column_role, normalize_column_name

_SAMPLE_ROW_COUNT = 300
_RULER = " \t\n\xa0`=_-"  # a row of these alone is a line drawn across the table
_SUMMARY_LABELS = {"total", "totals", "sum", "average", "mean"}
_SPLIT_NUMBER = re.compile(r"\d,\d+(,|$)")

log = logging.getLogger("mastiframe")


class _Header(NamedTuple):
    name_count: int
    """The number of cells that look like column names, which is low for a wrong separator."""
    line: int
    cells: list[str]
    table: RawTable
    titles: list[str]


def _index_nonempty(cells: Sequence[str]) -> set[int]:
    return {index for index, cell in enumerate(cells) if cell.strip()}


def _find_header(table: RawTable, required: Sequence[str]) -> _Header | None:
    rows = [row for row in islice(table.read_rows(), _SAMPLE_ROW_COUNT) if "".join(row[1]).strip()]
    counts = Counter(index for _, cells in rows for index in _index_nonempty(cells))
    # Column 0 may be an exported index, which has no name.
    data_indices = {index for index, count in counts.items() if index and count > len(rows) / 2}
    titles: list[str] = []
    for line, cells in rows:
        if required:
            is_header = all(any(matches_column_role(c, role) for c in cells) for role in required)
        else:
            is_title = cells[0].rstrip().endswith(":")  # such as `Herd:, 12`
            is_header = not is_title and set() < data_indices <= _index_nonempty(cells)
        if is_header:
            names = [c for c in cells if any(map(str.isalpha, c)) and not set(c) & {*SEPARATORS}]
            return _Header(len(names), line, cells, table, titles) if names else None
        titles += filter(str.strip, cells)
    return None


def _select_header(tables: Sequence[RawTable], required: Sequence[str], tab: Any) -> _Header:
    headers = []
    for table in tables:
        with suppress(csv.Error):  # with the wrong separator, a quote can appear unclosed
            is_selected = tab is None or table.tab in (None, str(tab))
            if is_selected and (header := _find_header(table, required)):
                headers.append(header)
    if not headers:
        expected = f"the columns {', '.join(required)}" if required else "a name over each column"
        location = f" in the tab {tab}" if tab is not None and tables[0].tab else ""
        raise DecodeError(f"needs a header row with {expected}{location}", "add one")
    if len(tabs := [header.table.tab for header in headers if header.table.tab]) > 1:
        raise DecodeError(f"has tables in {' and '.join(tabs)}", "choose one with sheet.tab")
    return max(headers, key=lambda header: header.name_count)


def _has_split_number(cells: Sequence[str], width: int) -> bool:
    """Return whether the `cells` beyond `width` result from an unquoted comma, and are no note."""
    extra = cells[width]
    is_note = not extra.strip() or (len(extra.split()) > 1 and not extra[0].isdigit())
    return not is_note and _SPLIT_NUMBER.search(",".join(cells)) is not None


def _is_summary(cells: Sequence[str]) -> bool:
    return normalize_column_name(next(filter(str.strip, cells), "")).rstrip(":") in _SUMMARY_LABELS


def _read_body(header: _Header) -> tuple[list[int], list[list[str]]]:
    lines, rows, width = [], [], max(_index_nonempty(header.cells)) + 1
    for line, cells in header.table.read_rows():
        if line <= header.line or cells == header.cells or not "".join(cells[:width]).strip(_RULER):
            continue
        if len(cells) != width:
            is_overlong = len(cells) > len(header.cells) and header.table.separator == ","
            if is_overlong and _has_split_number(cells, width):
                cause = f"line {line}: has more cells than the header"
                raise DecodeError(cause, "put quotes around any value with a comma")
            cells = [*cells[:width], *[""] * (width - len(cells))]
        lines.append(line)
        rows.append(cells)
        if len(rows) * width > limits.MAX_CELLS or len(rows) > limits.MAX_ROWS:
            limits.check_sheet(len(rows), width)
    return lines, rows


def _check_unclosed_quotes(sheet: Sheet, column: str, separator: str) -> None:
    for row, cell in enumerate(sheet.get_cells(column)):
        if any(line.count(separator) >= len(sheet.names) - 1 for line in cell.split("\n")[1:]):
            raise sheet.make_row_error(row, f"a quote in {column} is never closed; close it")


def read_table(
    path: Path, required: Sequence[str] = (), options: Mapping[str, Any] | None = None
) -> Sheet:
    """Read the table in `path`. Raises `InputError` if it is unreadable or ambiguous.

    `required` holds column names or roles, and `options` is the config's `sheet` section.
    """
    options = options or {}
    try:
        with translate_read_errors(path):
            header = _select_header(read_raw_tables(path), required, options.get("tab"))
            limits.check_sheet(1, len(header.cells))
            lines, rows = _read_body(header)
    except csv.Error as error:
        raise InputError(path, f"cannot be read ({error}); look for an unclosed quote") from error
    while rows and _is_summary(rows[-1]):
        log.warning("%s: line %d sums up the others, and was left out", path, lines.pop())
        rows.pop()
    columns: dict[str, list[str]] = {}
    first_names: dict[str, str] = {}
    for index in sorted(_index_nonempty(header.cells)):
        name, cells = " ".join(header.cells[index].split()), [row[index].strip() for row in rows]
        first_name = first_names.setdefault(key := normalize_column_name(name), name)
        if columns.setdefault(first_name, cells) != cells:
            raise InputError(path, f"has two columns for {key} that differ; remove one")
    sheet = Sheet(path, columns, lines, options, header.table.separator, header.titles)
    for name, cells in columns.items():
        if sheet.separator and "\n" in "".join(cells):
            _check_unclosed_quotes(sheet, name, sheet.separator)
    return sheet
