"""pandas DataFrames as input tables. This module does not import pandas."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mastiframe import limits
from mastiframe.errors import InputError
from mastiframe.io.paths import parse_existing_paths
from mastiframe.io.read_errors import translate_read_errors
from mastiframe.io.tables.sheet import Sheet, normalize_column_name

TableInput = Path | Sheet
"""A file, or a table that is already in memory."""
FIRST_LINE = 2
"""The line number of a DataFrame's first row, as in a CSV file."""


def is_data_frame(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def _format_cells(column: Any) -> list[str]:
    if column.dtype.kind == "M" and (column.dropna() == column.dropna().dt.normalize()).all():
        column = column.dt.date
    # pandas stores integers with missing values, such as cow ids, as floats.
    return [
        "" if is_missing else str(value).strip().removesuffix(".0" * isinstance(value, float))
        for value, is_missing in zip(column.tolist(), column.isna().tolist(), strict=True)
    ]


def convert_data_frame(
    frame: Any, name: str = "DataFrame", options: Mapping[str, Any] | None = None
) -> Sheet:
    """Return `frame` as a `Sheet` whose path is `name`. Named index levels become columns.

    Raises `InputError` if two columns have the same name, or if `frame` exceeds the limits.
    """
    path, levels = Path(name), [n for n in frame.index.names if n is not None and n not in frame]
    frame = frame.reset_index(levels) if levels else frame
    with translate_read_errors(path):
        limits.check_sheet(*frame.shape)
    columns: dict[str, list[str]] = {}
    for label, column in frame.items():
        header = " ".join(" ".join(map(str, label if type(label) is tuple else [label])).split())
        if normalize_column_name(header) in map(normalize_column_name, columns):
            raise InputError(path, f"has two columns for {header}; remove one")
        columns[header] = _format_cells(column)
    return Sheet(path, columns, range(FIRST_LINE, FIRST_LINE + len(frame)), options or {}, ",")


def parse_inputs(data: Any, name: str = "DataFrame") -> list[TableInput]:
    """Return a path, a DataFrame or an iterable of both as a list.

    Raises `UsageError` if a path does not exist.
    """
    is_single = is_data_frame(data) or isinstance(data, str | os.PathLike | Sheet)
    items: Iterable[Any] = [data] if is_single else data
    return [
        convert_data_frame(item, name if is_single else f"{name} {number}")
        if is_data_frame(item)
        else item
        if isinstance(item, Sheet)
        else parse_existing_paths(item)[0]
        for number, item in enumerate(items, 1)
    ]
