"""`herd`: edits of a herd file. Each judges the affected milkings again, and can be undone."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path

from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.config.overrides import compose_config
from mastiframe.domain.anatomy import parse_quarter
from mastiframe.domain.events import Event, EventKind
from mastiframe.domain.file_names import parse_side
from mastiframe.errors import UsageError
from mastiframe.herd import edits
from mastiframe.herd.herd_list import parse_event_kind, read_events
from mastiframe.herd.repository.edit_log import Edit
from mastiframe.herd.service import Herd
from mastiframe.io.paths import PathLike, parse_existing_paths

Time = date | str | None


@contextmanager
def _open_herd(herd: PathLike, overrides: Overrides) -> Iterator[Herd]:
    """Hold the write lock throughout, so that what an edit selects is what it changes."""
    with Herd(Path(herd), compose_config(overrides)) as opened, opened.open_transaction(write=True):
        yield opened


def _parse_time_prefix(time: Time) -> str:
    """Return a day or a time in ISO 8601, as precise as it was given and without its zone."""
    if isinstance(time, date):
        return time.isoformat()[:19]
    text = (time or "").strip().replace(" ", "T", 1)
    try:
        if not text or (
            re.match(r"\d{4}-\d\d-\d\d($|T\d\d:\d\d)", text) and datetime.fromisoformat(text)
        ):
            return re.sub(r"(?<=:\d\d)[.Z+-].*", "", text)
    except ValueError:
        pass
    raise UsageError(
        f"{time!r} is not a day such as 2027-03-04, or a time such as '2027-03-04 05:31'"
    )


def _parse_day(day: Time) -> date | None:
    return date.fromisoformat(prefix[:10]) if (prefix := _parse_time_prefix(day)) else None


def _parse_location(side: str | None, quarter: str | None) -> tuple[str | None, str]:
    if side is not None and not parse_side(side):
        raise UsageError(f"the side must be left or right, not {side!r}")
    if quarter is not None and not parse_quarter(quarter):
        raise UsageError(f"the quarter must be one of LF, RF, LR and RR, not {quarter!r}")
    return side and parse_side(side), str(parse_quarter(quarter)) if quarter else ""


def _parse_kind(kind: str) -> tuple[EventKind, str]:
    try:
        return parse_event_kind(kind)
    except ValueError as error:
        raise UsageError(str(error)) from error


@expand_overrides
def rename_cow(
    old: str,
    new: str,
    herd: PathLike,
    *,
    farm: str | None = None,
    time: Time = None,
    side: str | None = None,
    overrides: Overrides = (),
) -> Edit:
    """Give the records of the cow `old` the id `new`, which merges her with any cow of that id.

    With `time` (a day, or a time as `history` shows it) or `side`, only the observations that match
    are renamed. `farm` is needed if several farms have a cow `old`.

    Returns the log entry. Raises `UsageError` if nothing matches.
    """
    prefix, (side, _) = _parse_time_prefix(time), _parse_location(side, None)
    with _open_herd(herd, overrides) as opened:
        if not (prefix or side):
            return edits.rename_cow(opened, str(old), str(new), farm)
        keys = edits.find_observations(opened, str(old), farm, prefix, side)
        return edits.identify_observations(opened, keys, str(new))


@expand_overrides
def add_event(
    cow: str,
    kind: str,
    day: Time = None,
    *,
    herd: PathLike,
    farm: str | None = None,
    quarter: str | None = None,
    pen: str | None = None,
    overrides: Overrides = (),
) -> Edit:
    """Record that `cow` had the event `kind` on `day`, by default today.

    `kind` is `calved`, `treated`, `dried_off`, `sold`, `blind_quarter` (with `quarter`) or `moved`
    (with `pen`). Returns the log entry. Raises `UsageError` for another kind or a future day.
    """
    event_kind, stated_quarter = _parse_kind(kind)
    details = {
        EventKind.BLIND_QUARTER: _parse_location(None, quarter)[1] or str(stated_quarter),
        EventKind.MOVED: "" if pen is None else str(pen).strip(),
    }
    event = Event(str(cow), event_kind, _parse_day(day) or date.max, farm or "")
    events = [event._replace(detail=details.get(event_kind, ""))]
    if pen is not None and event_kind != EventKind.MOVED:
        events.append(event._replace(kind=EventKind.MOVED, detail=details[EventKind.MOVED]))
    with _open_herd(herd, overrides) as opened:
        return edits.add_events(opened, events)


@expand_overrides
def import_events(sheet: PathLike, herd: PathLike, *, overrides: Overrides = ()) -> Edit:
    """Add, as one edit, the pens and dates of a herd list or the rows of an event log.

    Creates `herd` if need be, and returns the log entry. Raises `InputError`, and adds nothing,
    if the sheet has an invalid cell.
    """
    config, [path] = compose_config(overrides), parse_existing_paths(sheet)
    events = read_events(path, config)
    with Herd(Path(herd), config, create=True) as opened:
        return edits.add_events(opened, events, path.name)


@expand_overrides
def delete_records(
    cow: str,
    time: Time = None,
    *,
    herd: PathLike,
    farm: str | None = None,
    side: str | None = None,
    quarter: str | None = None,
    milk: bool = False,
    event: str | None = None,
    overrides: Overrides = (),
) -> Edit:
    """Delete observations of `cow`, or with `milk` her milk tests, or her events of kind `event`.

    `time` (a day, or a time as `history` shows it), `side` and `quarter` narrow the selection.
    Returns the log entry. Raises `UsageError` if nothing matches.
    """
    cow, (side, quarter) = str(cow), _parse_location(side, quarter)
    if milk and event:
        raise UsageError("delete either milk tests or events; leave out --milk or --event")
    if quarter and not (milk or event):
        raise UsageError("an observation is of a side; give --side, or add --milk for a milk test")
    with _open_herd(herd, overrides) as opened:
        if event:
            kind, stated = _parse_kind(event)
            return edits.delete_events(opened, cow, kind, _parse_day(time), farm, quarter or stated)
        if milk:
            return edits.delete_milk_tests(
                opened, cow, _parse_day(time), farm, quarter or None, side
            )
        keys = edits.find_observations(opened, cow, farm, _parse_time_prefix(time), side)
        return edits.delete_observations(opened, keys)


@expand_overrides
def undo_edit(herd: PathLike, edit_id: int | None = None, *, overrides: Overrides = ()) -> Edit:
    """Reverse the edit `edit_id`, by default the last that is not undone, and return its entry.

    Raises `UsageError` if there is none, or if a later edit of the same cow is not undone.
    """
    with _open_herd(herd, overrides) as opened:
        return edits.undo_edit(opened, edit_id)


def list_edits(herd: PathLike) -> list[Edit]:
    """Return the log of the herd file `herd`, newest first."""
    with Herd(Path(herd), compose_config()) as opened:
        return edits.list_edits(opened)
