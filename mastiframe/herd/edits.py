"""Edits of a herd file. Each is one transaction that also judges the affected milkings again."""

import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import date
from sqlite3 import Connection

from mastiframe.domain.anatomy import Quarter, View
from mastiframe.domain.events import Event, EventKind, compute_cow_status
from mastiframe.domain.identity import is_placeholder_id, normalize_cow_id
from mastiframe.domain.milk_tests import get_day, get_latest_test_day
from mastiframe.domain.observations import Observation
from mastiframe.errors import UsageError
from mastiframe.herd.captures import escape_surrogates
from mastiframe.herd.cows import list_cow_events, resolve_cow
from mastiframe.herd.edit_transaction import (
    ALL_DAYS,
    PendingEdit,
    judge_again,
    open_edit,
    revert_edit,
)
from mastiframe.herd.rejudging import TREATMENT_DAYS
from mastiframe.herd.repository import cows, edit_log, events, milk_tests, queries, records
from mastiframe.herd.repository.cows import CowFilter
from mastiframe.herd.repository.edit_log import Edit
from mastiframe.herd.service import Herd, Setup

_EARLIEST_EVENT_DAY = date(1980, 1, 1)
_MIN_CALVING_INTERVAL_DAYS = 150
"""A second calving within this many days corrects the date of the first."""


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _clean_cow_id(cow: str) -> str:
    if is_placeholder_id(cow):
        raise UsageError(f"{cow!r} is not a cow's id; give her number or name")
    return escape_surrogates(" ".join(cow.split()))


def _require_observations(db: Connection, keys: Collection[int]) -> dict[int, Observation]:
    stored = records.load_observations(db, keys)
    if not keys or len(stored) < len({*keys}):
        raise UsageError(
            "that observation is no longer in the herd file; it may have been replaced"
        )
    return stored


def find_observations(
    herd: Herd, cow: str, farm: str | None, time_prefix: str = "", side: str | None = None
) -> list[int]:
    """Return the ids of her observations on `side` whose ISO time starts with `time_prefix`.

    Raises `UsageError` if there is none.
    """
    with herd.open_transaction() as db:
        keys = cows.find_observations(db, resolve_cow(db, cow, farm), time_prefix)
        if side:
            keys = [k for k, o in records.load_observations(db, keys).items() if o.side == side]
    if not keys:
        selection = f" on the {side} side" * bool(side) + f" at {time_prefix}" * bool(time_prefix)
        raise UsageError(
            f"cow {cow} has no observation{selection}; `mastiframe history` lists them"
        )
    return keys


def rename_cow(herd: Herd, old: str, new: str, farm: str | None = None) -> Edit:
    """Give every record of the cow `old` the id `new`, which merges her with any cow of that id.

    Raises `UsageError` if there is no such cow, or if `old` is the name of several unnamed files.
    """
    new = _clean_cow_id(new)
    with open_edit(herd, "rename") as edit:
        db, source = edit.db, resolve_cow(edit.db, old, farm)
        target = source._replace(cow_id=normalize_cow_id(new))
        if not cows.find_spellings(db, source):
            raise UsageError(f"the herd file has no cow {old}; `mastiframe history` lists them")
        keys = cows.find_observations(db, source)
        unnamed = [o for o in records.load_observations(db, keys).values() if not o.is_known]
        if len({(record.files, record.time) for record in unnamed}) > 1:
            raise UsageError(
                f"{len(unnamed)} unnamed observations are called {old}, and may be different cows; "
                "choose one with --time"
            )
        is_merge = target != source and bool(cows.find_spellings(db, target))
        if is_merge or unnamed:
            edit.changed_milkings |= queries.find_milkings(db, keys)
        cows.rename_observations(db, keys, new)
        cows.rename_rows(db, source, new)
        edit.cow_ids.add(source.cow_id)
        edit.mark_history(target, date.min if is_merge else None)
        edit.description = (
            f"Merged cow {old} into {new}" if is_merge else f"Renamed cow {old} to {new}"
        )
        edit.description += f" ({_format_count(len(keys), 'observation')})"
    return edit.get_entry()


def identify_observations(
    herd: Herd, keys: Collection[int], cow: str, farm: str = "", side: str | None = None
) -> Edit:
    """Give only the observations `keys` the id `cow`, and the `farm` and `side` if stated.

    Raises `UsageError` if one of them does not exist.
    """
    cow = _clean_cow_id(cow)
    with open_edit(herd, "rename") as edit:
        stored = _require_observations(edit.db, keys)
        first = next(iter(stored.values()))
        if side not in (None, "left", "right"):
            raise UsageError(f"side must be left or right, not {side!r}")
        edit.mark_observations(keys)
        side = None if first.view == View.REAR else side
        cows.rename_observations(edit.db, keys, cow, escape_surrogates(farm), side)
        edit.mark_observations(keys)
        edit.description = (
            f"Moved {_format_count(len(keys), 'observation')} from {first.cow} to cow {cow}"
        )
    return edit.get_entry()


def delete_observations(herd: Herd, keys: Collection[int]) -> Edit:
    """Delete the observations `keys`. Raises `UsageError` if one of them does not exist."""
    with open_edit(herd, "delete") as edit:
        stored = _require_observations(edit.db, keys).values()
        edit.mark_observations(keys)
        cows.delete_observations(edit.db, keys)
        names = ", ".join(dict.fromkeys(record.cow for record in stored))
        days = _format_days(get_day(record.time) for record in stored)
        edit.description = f"Deleted {_format_count(len(keys), 'observation')} of cow {names}{days}"
    return edit.get_entry()


def _format_days(days: Iterable[date | None]) -> str:
    known = sorted({day for day in days if day})
    if len(known) > 1:
        return f" from {known[0]} to {known[-1]}"
    return "".join(f" on {day}" for day in known)


def delete_milk_tests(
    herd: Herd,
    cow: str,
    day: date | None,
    farm: str | None = None,
    quarter: str | None = None,
    side: str | None = None,
) -> Edit:
    """Delete her milk tests that match each argument. Raises `UsageError` if there is none."""
    with open_edit(herd, "delete") as edit:
        selected = resolve_cow(edit.db, cow, farm)
        if not (days := milk_tests.delete_tests(edit.db, selected, day, side, quarter)):
            raise UsageError(f"cow {cow} has no such milk test{_format_days([day])}")
        span = (max(days) - min(days)).days + herd.config.data.match_days
        edit.mark_history(selected, min(days), span)
        count = _format_count(len(days), "milk test")
        edit.description = f"Deleted {count} of cow {cow}{_format_days(days)}"
    return edit.get_entry()


def _mark_event(edit: PendingEdit, cow: CowFilter, event: Event) -> None:
    affects_verdicts = event.kind not in (EventKind.MOVED, EventKind.DRIED_OFF)
    days = ALL_DAYS if event.kind == EventKind.BLIND_QUARTER else TREATMENT_DAYS
    edit.mark_history(cow, event.day if affects_verdicts else None, days)


def find_event_defect(event: Event) -> str | None:
    """Return why the herd file cannot take `event`, or None if it can."""
    if is_placeholder_id(event.cow):
        return f"{event.cow!r} is not a cow's id; give her number or name"
    if event.day != date.max and not _EARLIEST_EVENT_DAY <= event.day <= get_latest_test_day():
        return f"cow {event.cow}: {event.label} on {event.day} is implausible; correct the date"
    if event.kind == EventKind.BLIND_QUARTER and event.detail not in list(Quarter):
        return f"a blind quarter of cow {event.cow} needs its quarter: LF, RF, LR or RR"
    if event.kind == EventKind.MOVED and not event.detail:
        return f"a move of cow {event.cow} needs her new pen"
    return None


def _is_corrected_by(stored: Event, new: Event) -> bool:
    if stored.kind != new.kind:
        return False
    if new.kind == EventKind.CALVED:
        return abs(stored.day - new.day).days < _MIN_CALVING_INTERVAL_DAYS
    return new.kind == EventKind.MOVED and stored.day == new.day


def _store_event(edit: PendingEdit, cow: CowFilter, event: Event) -> bool:
    """Return False if the file already says as much."""
    stored = list_cow_events(edit.db, cow)
    status = compute_cow_status(stored, event.day)
    if (
        any((e.kind, e.day, e.detail) == (event.kind, event.day, event.detail) for e in stored)
        or (event.kind == EventKind.MOVED and event.detail == status.pen)
        or (event.kind == EventKind.BLIND_QUARTER and event.detail in status.blind_quarters)
    ):
        return False
    for corrected in (old for old in stored if _is_corrected_by(old, event)):
        events.delete_event(edit.db, corrected)
        _mark_event(edit, cow, corrected)
    events.insert_event(edit.db, event)
    _mark_event(edit, cow, event)
    return True


def _choose_default_day(db: Connection, cow: CowFilter, event: Event) -> date:
    """Return today, or for a blind quarter her last visit. If she has none, it covers them all."""
    if event.kind != EventKind.BLIND_QUARTER:
        return date.today()
    return min(cows.find_last_day(db, cow) or _EARLIEST_EVENT_DAY, date.today())


def add_events(herd: Herd, new_events: Sequence[Event], source: str = "") -> Edit:
    """Add `new_events` as one edit. `source` names the sheet that they came from.

    An event whose `day` is `date.max` is dated today, or a blind quarter at her last visit.

    Raises `UsageError` for an invalid event, or if the farm of one is ambiguous.
    """
    if defect := next(filter(None, map(find_event_defect, new_events)), None):
        raise UsageError(defect)
    with open_edit(herd, "event") as edit:
        added_count = 0
        for event in sorted(new_events, key=lambda event: event.day):
            cow = resolve_cow(edit.db, event.cow, event.farm or None)
            if cow.farm_id == "" and not cows.find_spellings(edit.db, cow):
                raise UsageError(f"the herd file has several farms; state that of cow {event.cow}")
            farm = escape_surrogates(event.farm or cow.farm_id or "")
            day = event.day if event.day != date.max else _choose_default_day(edit.db, cow, event)
            cleaned = Event(_clean_cow_id(event.cow), event.kind, day, farm, event.detail)
            added_count += _store_event(edit, cow, cleaned)
        if len(new_events) == 1 and not source:
            edit.description = f"Cow {event.cow}: {event.label}"
            edit.description += f" on {day}" * (day != _EARLIEST_EVENT_DAY)
            edit.description += "" if added_count else " (already recorded)"
            if not cows.find_observations(edit.db, cow):
                edit.description += "; she has no observation yet"
        else:
            edit.description = f"Added {_format_count(added_count, 'event')} of "
            edit.description += _format_count(len(edit.cow_ids), "cow") + f" from {source}" * bool(
                source
            )
    return edit.get_entry()


def delete_events(
    herd: Herd,
    cow: str,
    kind: EventKind,
    day: date | None,
    farm: str | None = None,
    detail: str = "",
) -> Edit:
    """Delete her events of `kind`, on `day` and with `detail` if given.

    Raises `UsageError` if there is none.
    """
    with open_edit(herd, "delete") as edit:
        selected = resolve_cow(edit.db, cow, farm)
        matches = [
            event
            for event in list_cow_events(edit.db, selected)
            if event.kind == kind and day in (None, event.day) and detail in ("", event.detail)
        ]
        if not matches:
            raise UsageError(f"cow {cow} has no {kind} event{_format_days([day])}")
        for event in matches:
            events.delete_event(edit.db, event)
            _mark_event(edit, selected, event)
        listing = ", ".join(f"{event.label} on {event.day}" for event in matches)
        edit.description = f"Deleted of cow {cow}: {listing}"
    return edit.get_entry()


def list_edits(herd: Herd, limit: int = -1) -> list[Edit]:
    """Return the last `limit` edits, by default all, newest first."""
    with herd.open_transaction() as db:
        return edit_log.load_edits(db, limit=limit)


def undo_edit(herd: Herd, edit_id: int | None = None) -> Edit:
    """Reverse the edit `edit_id`, by default the last that is not undone, and return it.

    Raises `UsageError` if there is none, or if a later edit of the same cow is not undone.
    """
    with herd.open_transaction(write=True) as db:
        active = [edit for edit in edit_log.load_edits(db) if not edit.is_undone]
        if (edit := next((edit for edit in active if edit_id in (None, edit.id)), None)) is None:
            name = "no edit" if edit_id is None else f"no edit {edit_id}"
            raise UsageError(f"there is {name} to undo; `mastiframe herd log` lists them")
        reversal = edit_log.load_reversal(db, edit.id)
        for later in edit_log.load_edits(db, reversal.cow_ids):
            if later.id > edit.id and not later.is_undone:
                raise UsageError(f"first undo edit {later.id} of the same cow: {later.description}")
        if edit is not active[0]:
            reversal = reversal._replace(is_stale=True)
            edit_log.mark_stale(db, edit.id)
        revert_edit(db, herd.config, reversal)
        edit_log.mark_undone(db, edit.id)
    return edit._replace(is_undone=True)


def replace_measurement(
    herd: Herd, observation_id: int, observation: Observation, setup: Setup
) -> Observation:
    """Replace a record's measurement and pictures, and return it as judged again. Not logged.

    Raises `UsageError` if the record does not exist.
    """
    with herd.open_transaction(write=True) as db:
        [stored] = _require_observations(db, [observation_id]).values()
        observation = replace(observation, time=stored.time, method=setup.method)
        settings_id = records.store_settings(db, setup.settings)
        records.set_measurement(db, observation_id, observation, settings_id)
        records.set_pictures(db, observation_id, observation.pictures, time.time())
        edit_log.mark_stale(db)
        judge_again(db, herd.config, queries.find_milkings(db, [observation_id]), ())
        return records.attach_pictures(db, records.load_as_judged(db, [observation_id]))[0]
