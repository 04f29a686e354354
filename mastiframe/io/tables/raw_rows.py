"""Rows of text from a file, for each of its tabs or candidate separators."""

import gzip
import io
from collections.abc import Callable, Sequence
from datetime import datetime, time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mastiframe import limits
from mastiframe.io.read_errors import translate_decoder_errors
from mastiframe.io.tables.delimited import SEPARATORS, Rows, decode_text, read_delimited_rows
from mastiframe.io.tables.workbooks import WORKBOOK_SIGNATURES, read_workbook_tabs

_GZIP_SIGNATURE, _PARQUET_SIGNATURE = b"\x1f\x8b", b"PAR1"


class RawTable(NamedTuple):
    read_rows: Callable[[], Rows]
    separator: str | None = None
    tab: str | None = None


def _format_cell(cell: Any) -> str:
    if isinstance(cell, float):  # a workbook keeps 15 digits, and a tag may need them all
        return f"{cell:.15g}"
    if isinstance(cell, datetime) and cell.time() == time() and not cell.tzinfo:
        return cell.date().isoformat()
    return "" if cell is None else str(cell)


def _format_rows(rows: Sequence[Sequence[Any]]) -> Rows:
    return ((line, list(map(_format_cell, row))) for line, row in enumerate(rows, 1))


def _read_bytes(path: Path) -> bytes:
    if not (data := limits.read_file(path)).startswith(_GZIP_SIGNATURE):
        return data
    with translate_decoder_errors("is cut off or damaged", "copy it again"):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.MAX_FILE_BYTES + 1)
    limits.check_bytes(len(data))
    return data


def read_raw_tables(path: Path) -> list[RawTable]:
    """Return a workbook's tabs, a Parquet table, or text split at each of `SEPARATORS`.

    The content decides, since herd software also writes text under the suffix `.xls`.
    """
    data = _read_bytes(path)
    if data.startswith(WORKBOOK_SIGNATURES):
        with translate_decoder_errors("is not a readable workbook", "save it as xlsx or CSV"):
            tabs = read_workbook_tabs(data)
        return [RawTable(partial(_format_rows, cells), tab=name) for name, cells in tabs.items()]
    if data.startswith(_PARQUET_SIGNATURE) and b"\0" in data:
        from mastiframe.io.tables.parquet import read_parquet_rows

        with translate_decoder_errors(
            "is not a readable Parquet file", "write it again, or as CSV"
        ):
            return [RawTable(partial(_format_rows, read_parquet_rows(data)))]
    text = decode_text(data)
    limits.check(max(text.count("\n"), text.count("\r")), limits.MAX_LINES, "lines")
    return [RawTable(partial(read_delimited_rows, text, mark), mark) for mark in SEPARATORS]
