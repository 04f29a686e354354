"""Bound the memory that an xlsx file would take, from its XML, before the reader allocates it.

The reader allocates every cell up to the farthest, copies a shared string into each cell that
uses it, and aborts the process if memory runs out.
"""

import re
import zipfile
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mastiframe import limits

_BLOCK_BYTES = 2**20
# Patterns that start with a literal, and then look behind it, are several times faster.
_UNUSUAL_CELL = re.compile(rb'c(?<=[<:]c)(?! r=")[\s/>]')
_ADDRESS = re.compile(rb"""r(?<=\sr)\s*=\s*["']([A-Za-z]{0,9})(\d{1,12})""")
# A row or cell with no address follows the one before it.
_UNADDRESSED = re.compile(rb"<(?:\w+:)?(c|row)(?=[\s/>])(?![^<>]*\sr\s*=)")
_ROW_END = re.compile(rb"</(?:\w+:)?row\s*>")
_STRING_TABLE = re.compile(rb"sst(?<=[<:]sst)[\s>]")
_STRING_END = re.compile(rb"</(?:\w+:)?si\s*>|<(?:\w+:)?si\s*/>")
_STRING_COUNT = re.compile(rb"""\suniqueCount\s*=\s*["']\+?(\d{1,30})""")
_STRING_USE = re.compile(rb"""\st\s*=\s*["']s["'][^<>]*>\s*<(?:\w+:)?v[^<>]*>\s*(\d{1,12})""")
# The reader would also try these formats, whose sizes are not checked here.
_OTHER_FORMATS = {"content.xml", "xl/workbook.bin"}


def _find_in_blocks(pattern: re.Pattern[bytes], xml: bytes) -> Iterator[list[bytes]]:
    """Yield the matches a block at a time, since all of them together may not fit in memory."""
    start = 0
    while start < len(xml):
        end = xml.find(b"<", start + _BLOCK_BYTES) % (len(xml) + 1)
        yield pattern.findall(xml, start, end)
        start = end


def _parse_column(letters: bytes) -> int:
    return sum((letter - 64) * 26**index for index, letter in enumerate(letters.upper()[::-1]))


def _count_unaddressed(xml: bytes) -> tuple[int, int]:
    """Return the number of rows with no address, and the most such cells in one row."""
    row_count = cell_count = 0
    if not _UNUSUAL_CELL.search(xml):
        return 0, 0
    for names in _find_in_blocks(_UNADDRESSED, xml):
        row_count += names.count(b"row")
        cell_count += names.count(b"c")
        limits.check(cell_count, limits.MAX_CELLS, "cells")
    if not cell_count:
        return row_count, 0
    widest = start = 0
    for row_number, match in enumerate(_ROW_END.finditer(xml), 1):
        limits.check_sheet(row_number, 1)
        widest = max(widest, _UNADDRESSED.findall(xml, start, match.end()).count(b"c"))
        start = match.end()
    return row_count, max(widest, _UNADDRESSED.findall(xml, start).count(b"c"))


def _check_tab(xml: bytes) -> int:
    """Return the number of cells up to the farthest one."""
    last_row = last_column = 0
    for addresses in filter(None, _find_in_blocks(_ADDRESS, xml)):
        letters, numbers = map(set, zip(*addresses, strict=True))
        last_row = max(last_row, *map(int, numbers))
        length = max(map(len, letters))
        last_letters = max(column.upper() for column in letters if len(column) == length)
        last_column = max(last_column, _parse_column(last_letters))
        limits.check_sheet(last_row, last_column)
    extra_rows, extra_columns = _count_unaddressed(xml)
    if not extra_columns:  # every cell has its own address, whatever its row has
        extra_rows = 0
    limits.check_sheet(last_row + extra_rows, last_column + extra_columns)
    return (last_row + extra_rows) * (last_column + extra_columns)


def _measure_strings(xml: bytes) -> NDArray[np.int64]:
    """Return the size in bytes, markup included, of each shared string."""
    for stated_count in _STRING_COUNT.findall(xml):
        limits.check(int(stated_count), limits.MAX_CELLS, "strings")
    ends = np.fromiter((match.end() for match in _STRING_END.finditer(xml)), np.int64)
    return np.diff(ends, prepend=max(xml.find(b"<si"), 0))


def _count_string_bytes(xml: bytes, string_sizes: NDArray[np.int64]) -> int:
    """Return the size of the long shared strings in a tab, counted once for each use."""
    # Short strings are bounded by the limit on cells, and nearly every workbook has no others.
    long_sizes = np.where(string_sizes > 64, string_sizes, 0)
    if not long_sizes.any():
        return 0
    indices = np.fromiter((int(match[1]) for match in _STRING_USE.finditer(xml)), np.int64)
    return int(long_sizes[indices[indices < len(long_sizes)]].sum())


def check_workbook(archive: zipfile.ZipFile) -> None:
    """Raise `LimitExceededError` if the tabs exceed a limit, or `BadZipFile` if it is not xlsx."""
    limits.check_archive(archive)
    members = archive.infolist()
    if _OTHER_FORMATS & {member.filename.lower() for member in members}:
        raise zipfile.BadZipFile("the workbook is not in the xlsx format")
    string_sizes = np.zeros(0, np.int64)
    documents = [archive.read(member) for member in members]
    for xml in documents:
        if _STRING_TABLE.search(xml):
            sizes = _measure_strings(xml)  # of several tables, the reader may take any
            string_sizes, shorter = sorted((string_sizes, sizes), key=len, reverse=True)
            string_sizes[: len(shorter)] = np.maximum(string_sizes[: len(shorter)], shorter)
    cell_count = string_bytes = 0
    for xml in documents:
        if b"sheetData" in xml:
            limits.check_cells(cell_count := cell_count + _check_tab(xml))
            limits.check_bytes(
                string_bytes := string_bytes + _count_string_bytes(xml, string_sizes)
            )
