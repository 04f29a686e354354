"""Reading events from a sheet: a herd list with a row per cow, or a log with a row per event."""

import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from mastiframe.config.schema import Config
from mastiframe.domain.anatomy import parse_quarter
from mastiframe.domain.events import Event, EventKind
from mastiframe.domain.identity import CowKey
from mastiframe.domain.milk_tests import get_day
from mastiframe.errors import InputError
from mastiframe.herd.edits import find_event_defect
from mastiframe.io.tables import Sheet, normalize_column_name, read_table
from mastiframe.io.tables.delimited import MISSING_VALUES
from mastiframe.io.tables.milk_sheet import resolve_column

_KIND_PATTERNS = {
    EventKind.CALVED: r"calved|calving|calv|fresh|freshened|fdat|kalbung|kalbedatum",
    EventKind.TREATED: r"treated|treatment|treat",
    EventKind.DRIED_OFF: r"dr(y|ied|ying) ?(off)?|ddat",
    EventKind.SOLD: r"sold|sale|culled|cull|died|left( herd)?",
    EventKind.BLIND_QUARTER: r"blind( ?(quarter|qtr|teat)s?)?",
    EventKind.MOVED: r"moved?|(current )?(pen|group|lot|string|gruppe)( ?(no|nr|number|id)\.?)?",
}
_DATE_COLUMN = r"(date (of )?)?(last |latest )?({})( ?(date|day|on))?"


def parse_event_kind(text: str) -> tuple[EventKind, str]:
    """Return the kind and any quarter in `text`, such as `dried off` or `blind-LF`.

    Raises `ValueError` for an unknown kind.
    """
    name = normalize_column_name(text)
    for kind, pattern in _KIND_PATTERNS.items():
        if re.fullmatch(pattern, name):
            return kind, ""
    if (match := re.fullmatch(r"blind(?: quarter)?[ :]+(.+)", name)) and (
        quarter := parse_quarter(match[1])
    ):
        return EventKind.BLIND_QUARTER, quarter
    raise ValueError(f"{text!r} is not an event; choose from {', '.join(EventKind)}")


def _parse_quarters(cell: str) -> list[str]:
    if cell.lower() in MISSING_VALUES | {"no", "0"}:
        return []
    parts = re.split(r"\s*(?:[,;/+&]|\band\b)\s*|(?<=\b[A-Z]{2}) (?=[A-Z]{2}\b)", cell)
    if None in (quarters := list(map(parse_quarter, parts))):
        raise ValueError(f"{cell!r} is not one of LF, RF, LR and RR")
    return list(map(str, quarters))


def _find_column(sheet: Sheet, kind: EventKind) -> str | None:
    pattern = _DATE_COLUMN.format(_KIND_PATTERNS[kind])
    columns = [name for name in sheet.names if re.fullmatch(pattern, normalize_column_name(name))]
    if len(columns) > 1:
        raise InputError(sheet.path, f"{' and '.join(columns)} both mean {kind}; remove one")
    return next(iter(columns), None)


def _read_pens(sheet: Sheet) -> list[str]:
    cells = sheet.get_cells(_find_column(sheet, EventKind.MOVED))
    return ["" if cell.lower() in MISSING_VALUES else " ".join(cell.split()) for cell in cells]


def _read_log(sheet: Sheet, column: str) -> Iterator[tuple[int, EventKind, date | None, str]]:
    kinds, pens = sheet.convert_cells(column, parse_event_kind), _read_pens(sheet)
    quarters = sheet.convert_cells(sheet.find_column("quarter"), parse_quarter)
    for row, ((kind, quarter), time) in enumerate(zip(kinds, sheet.parse_times(), strict=True)):
        details = {EventKind.MOVED: pens[row], EventKind.BLIND_QUARTER: quarter or quarters[row]}
        if time is None:
            raise sheet.make_row_error(row, "the event has no date; fill it in")
        yield row, kind, get_day(time), details.get(kind) or ""


def _read_list(sheet: Sheet) -> Iterator[tuple[int, EventKind, date | None, str]]:
    for row, pen in enumerate(_read_pens(sheet)):
        if pen:
            yield row, EventKind.MOVED, None, pen
    column = _find_column(sheet, EventKind.BLIND_QUARTER)
    for row, quarters in enumerate(sheet.convert_cells(column, _parse_quarters)):
        yield from ((row, EventKind.BLIND_QUARTER, None, quarter) for quarter in quarters)
    for kind in (EventKind.CALVED, EventKind.TREATED, EventKind.DRIED_OFF, EventKind.SOLD):
        if column := _find_column(sheet, kind):
            times = enumerate(sheet.parse_times(column))
            yield from ((row, kind, get_day(time), "") for row, time in times if time)


def read_events(path: Path, config: Config) -> list[Event]:
    """Return the events in the sheet `path`. Those without a date have `date.max`.

    Raises `InputError` if it has no cow column, no event, or an invalid one.
    """
    sheet = read_table(path, options=config.sheet)
    if (cow_column := resolve_column(sheet, config.data, "group", "cow")) is None:
        raise InputError(path, "has no cow column; name it cow, or set data.group=COLUMN")
    cows = sheet.parse_cow_ids(cow_column)
    farms = sheet.parse_farms(resolve_column(sheet, config.data, "farm", "farm"))
    event_column = sheet.find_column("event")
    events = []
    pens: dict[tuple[CowKey, date | None], str] = {}
    for row, kind, day, detail in (
        _read_log(sheet, event_column) if event_column else _read_list(sheet)
    ):
        event = Event(cows[row], kind, day or date.max, farms[row], str(detail))
        if defect := find_event_defect(event):
            raise sheet.make_row_error(row, defect)
        if kind == EventKind.MOVED and pens.setdefault((event.cow_key, day), detail) != detail:
            raise sheet.make_row_error(row, f"cow {event.cow} is in two pens; remove one row")
        events.append(event)
    if not events:
        raise InputError(
            path,
            "holds no events; give it a column such as pen, calving date, dried off, sold or "
            "blind quarter, or the columns event and date",
        )
    return events
