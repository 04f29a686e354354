"""Reads a tag reader's log, and a list that maps its electronic tags to cow numbers."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

from mastiframe.domain.identity import is_placeholder_id, normalize_cow_id
from mastiframe.domain.passages import TagRead
from mastiframe.errors import InputError
from mastiframe.io.read_errors import translate_read_errors
from mastiframe.io.tables import Sheet, normalize_column_name, read_table
from mastiframe.io.tables.sheet import matches_column_role

# `982 000123456701`, `982.000123456701`, and the forms that keep a spreadsheet from rounding it.
_ELECTRONIC_TAG = re.compile(r"""['="]*(\d{3})[ ._-]?(\d{12})"?""")


def _parse_ids(sheet: Sheet, column: str | None) -> list[str]:
    def parse_cell(cell: str) -> str:
        match = _ELECTRONIC_TAG.fullmatch(cell)
        return "" if is_placeholder_id(cell) else match[1] + match[2] if match else cell

    return sheet.convert_cells(column, parse_cell, sheet.parse_cow_ids(column))


def _find_id_columns(sheet: Sheet) -> tuple[str | None, str | None]:
    """Return the electronic and the visual column. `Tag` or `ID` can be either, by its cells."""
    columns = [
        name for role in ("VID", "cow") for name in sheet.names if matches_column_role(name, role)
    ]
    if (electronic := sheet.find_column("EID")) is None:
        tag_columns = (
            c for c in columns if any(map(_ELECTRONIC_TAG.fullmatch, sheet.get_cells(c)))
        )
        electronic = next(tag_columns, None)
    # A bare `ID` may only number the rows.
    columns.sort(key=lambda name: normalize_column_name(name) == "id")
    is_row_number = [str(row + 1) for row in range(len(sheet))].__eq__
    columns = [
        name
        for name in columns
        if name != electronic
        and not (
            normalize_column_name(name) == "id"
            and electronic
            and is_row_number(sheet.get_cells(name))
        )
    ]
    return electronic, next(iter(columns), None)


def read_tag_list(path: Path, options: Mapping[str, Any] | None = None) -> dict[str, str]:
    """Return the cow number of each tag in the sheet at `path`, by `normalize_cow_id` of the tag.

    Raises:
        InputError: It lacks either column, or gives one tag to two cows.
    """
    sheet = read_table(path, (), options)
    if None in (columns := _find_id_columns(sheet)):
        raise InputError(path, "needs a column EID with the tags, and a column cow; add them")
    cows: dict[str, str] = {}
    for row, (tag, cow) in enumerate(zip(*(_parse_ids(sheet, c) for c in columns), strict=True)):
        if tag and cow:
            first = cows.setdefault(normalize_cow_id(tag), cow)
            if normalize_cow_id(first) != normalize_cow_id(cow):
                raise sheet.make_row_error(row, f"the tag {tag} is also cow {first}'s; keep one")
    return cows


def _drop_unfinished_row(sheet: Sheet, fixed_width: Sequence[str], is_growing: bool) -> Sheet:
    """Remove a last line that has no line end, if the reader may still be writing it."""
    if not (sheet.separator and len(sheet)):
        return sheet
    with translate_read_errors(sheet.path), sheet.path.open("rb") as file:
        file.seek(-2, 2)
        if set(file.read()) & set(b"\r\n"):
            return sheet
    last_cells = (sheet.get_cells(column)[-2:] for column in fixed_width)
    if not (is_growing or any(len(cells[-1]) < len(cells[0]) for cells in last_cells)):
        return sheet
    columns = {name: cells[:-1] for name, cells in sheet.columns.items()}
    return replace(sheet, columns=columns, lines=sheet.lines[:-1])


def _parse_read_times(
    sheet: Sheet, columns: Sequence[str], days: Collection[date]
) -> list[datetime | date | None]:
    """A log of one day cannot show whether 03/04 has the day first, but the camera's `days` can."""
    full = [name for name in columns if re.search("date.*time|stamp", name.lower())]
    columns = full[:1] or sorted(columns, key=lambda name: "dat" not in name.lower())[:2]
    cells = [" ".join(row).strip() for row in zip(*map(sheet.get_cells, columns), strict=True)]
    sheet = replace(sheet, columns={columns[0]: cells})
    try:
        return sheet.parse_times(columns[0])
    except InputError:
        for day_first in (True, False) if sheet.options.get("day_first") is None else ():
            with suppress(InputError):
                ordered = replace(sheet, options={"day_first": day_first})
                times = ordered.parse_times(columns[0])
                ordinals = {time.toordinal() for time in times if time}
                if not days or any(day.toordinal() in ordinals for day in days):
                    return times
        raise


def read_tag_log(
    path: Path,
    options: Mapping[str, Any] | None = None,
    cows_by_tag: Mapping[str, str] | None = None,
    days: Collection[date] = (),
    is_growing: bool = False,
) -> list[TagRead]:
    """Return the reads in the log at `path`, in file order. Rows without an id are skipped.

    Args:
        path: A sheet with a time, or a date and a time, and a visual or an electronic id.
        options: The config's `sheet` section.
        cows_by_tag: The result of `read_tag_list`, for rows that have no visual id.
        days: The days of the recordings, which settle the order of day and month. Without any,
            either order is accepted, which is enough to validate the file.
        is_growing: Whether the reader may be in the middle of writing the last line.

    Raises:
        InputError: A column is missing, or a row has an id but no time of day.
    """
    with translate_read_errors(path):
        if not path.stat().st_size:  # the reader has created it, and read nothing yet
            return []
    sheet = read_table(path, ("read time",), options)
    electronic, visual = _find_id_columns(sheet)
    if not (electronic or visual):
        raise InputError(path, "has no column of tags; name it EID (electronic) or VID (visual)")
    time_columns = [name for name in sheet.names if matches_column_role(name, "read time")]
    sheet = _drop_unfinished_row(sheet, [*time_columns, *filter(None, [electronic])], is_growing)
    tags, numbers = _parse_ids(sheet, electronic), _parse_ids(sheet, visual)
    cows = {normalize_cow_id(t): n for t, n in zip(tags, numbers, strict=True) if t and n}
    cows |= cows_by_tag or {}
    reads, times = [], _parse_read_times(sheet, time_columns, days)
    for row, (tag, number, time) in enumerate(zip(tags, numbers, times, strict=True)):
        if tag or number:
            if not isinstance(time, datetime):
                raise sheet.make_row_error(row, "has no time of day; export the log with times")
            cow = number or cows.get(normalize_cow_id(tag), tag)
            reads.append(TagRead(tag or number, cow, time))
    return reads
