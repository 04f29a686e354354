"""One cow's records, and searching for her. Each query uses an index."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from sqlite3 import Connection

from mastiframe.domain.clocks import shift_day
from mastiframe.domain.events import CowStatus, Event, compute_cow_status
from mastiframe.domain.history import Visit
from mastiframe.domain.identity import CowKey, normalize_cow_id, normalize_farm_id
from mastiframe.domain.milk_tests import MilkTest
from mastiframe.domain.observations import Observation
from mastiframe.errors import UsageError
from mastiframe.herd.captures import escape_surrogates
from mastiframe.herd.milk_status import MilkStatus, compute_status
from mastiframe.herd.repository import cows, edit_log, events, milk_tests, records
from mastiframe.herd.repository.cows import CowFilter
from mastiframe.herd.service import Herd


@dataclass(frozen=True)
class CowRecord:
    cow: str
    farm: str
    observations: dict[int, Observation]
    """One page, by id and with pictures, newest first."""
    observation_count: int
    visits: Sequence[Visit]
    """Of the `herd.history_days` up to her last, oldest first. So are `tests` and `events`."""
    tests: Sequence[MilkTest]
    events: Sequence[Event]
    edits: Sequence[edit_log.Edit]
    status: CowStatus
    milk_status: MilkStatus | None


def resolve_cow(db: Connection, cow: str, farm: str | None) -> CowFilter:
    """Return the filter for the rows of `cow`. A blank `farm` is hers, if she has only one.

    Raises `UsageError` if several farms have that id and `farm` is None.
    """
    cow_id, named_farms = normalize_cow_id(escape_surrogates(cow)), cows.list_named_farms(db)
    farm_id = normalize_farm_id(escape_surrogates(farm or ""))
    if len(named_farms | {farm_id} - {""}) <= 1:
        return CowFilter(cow_id, None)
    if farm is None:
        farms = {normalize_farm_id(f) for f, _ in cows.find_spellings(db, CowFilter(cow_id, None))}
        if len(farms) > 1:
            listing = ", ".join(sorted(farm or "(none)" for farm in farms))
            raise UsageError(f"the farms {listing} each have a cow {cow}; choose one with --farm")
        farm_id = next(iter(farms), "")
    return CowFilter(cow_id, farm_id)


def is_cow(cow: CowFilter, key: CowKey) -> bool:
    """Whether `cow` selects the rows of `key`."""
    return key.cow == cow.cow_id and cow.farm_id in (None, key.farm)


def list_cow_events(db: Connection, cow: CowFilter) -> list[Event]:
    return [event for event in events.list_events(db, [cow.cow_id]) if is_cow(cow, event.cow_key)]


def search_cows(herd: Herd, text: str = "", limit: int = 50) -> list[tuple[str, str]]:
    """Return the farm and id of up to `limit` cows whose id contains `text`, shortest id first."""
    with herd.open_transaction() as db:
        return cows.search_cows(db, escape_surrogates(text), limit)


def load_cow(herd: Herd, cow: str, farm: str = "", limit: int = 60, offset: int = 0) -> CowRecord:
    """Return what the file holds on `cow`, with `limit` observations from the `offset`-th newest.

    For an unknown cow every collection is empty.
    """
    with herd.open_transaction() as db:
        selected = resolve_cow(db, cow, farm)
        keys = cows.find_observations(db, selected)
        page = records.load_as_judged(db, keys[::-1][offset : offset + limit])
        observations = dict(zip(page, records.attach_pictures(db, page), strict=True))
        last_day = min(cows.find_last_day(db, selected) or date.max, date.today())
        since = shift_day(last_day, -herd.config.herd.history_days)
        visits = records.load_cow_visits(db, keys, since)
        tests_by_cow = milk_tests.load_tests(db, cow_ids=[selected.cow_id])
        cow_events = list_cow_events(db, selected)
        edits = edit_log.load_edits(db, [selected.cow_id])
    tests = next((tests for key, tests in tests_by_cow.items() if is_cow(selected, key)), [])
    return CowRecord(
        cow=next((record.cow for record in reversed(page.values())), cow),
        farm=farm,
        observations=dict(reversed(observations.items())),
        observation_count=len(keys),
        visits=visits,
        tests=tests,
        events=cow_events,
        edits=edits,
        status=compute_cow_status(cow_events, date.today()),
        milk_status=compute_status(tests),
    )
