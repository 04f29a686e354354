"""Storage of events."""

from collections.abc import Collection
from datetime import date
from sqlite3 import Connection

from mastiframe.domain.events import Event, EventKind, EventsByCow, compute_cow_status
from mastiframe.domain.identity import CowKey
from mastiframe.domain.milk_tests import group_by_cow
from mastiframe.herd.repository.records import (
    IN_JSON_LIST,
    encode_json,
    list_farms,
    list_table_farms,
)

_KIND_ORDER = {kind: index for index, kind in enumerate(EventKind)}


def _serialize_key(event: Event) -> tuple[str, ...]:
    return event.cow_key.cow, event.farm, str(event.day), event.kind, event.detail


def insert_event(db: Connection, event: Event) -> None:
    db.execute(
        "INSERT OR IGNORE INTO events (cow_id, farm, day, kind, detail, cow) "
        "VALUES (?, ?, ?, ?, ?, ?)",
        [*_serialize_key(event), event.cow],
    )


def delete_event(db: Connection, event: Event) -> None:
    query = "DELETE FROM events WHERE (cow_id, farm, day, kind, detail) = (?, ?, ?, ?, ?)"
    db.execute(query, _serialize_key(event))


def list_events(db: Connection, cow_ids: Collection[str] | None = None) -> list[Event]:
    """Return the events of the normalized `cow_ids`, or of all cows, oldest first."""
    query = "SELECT cow, kind, day, farm, detail FROM events"
    if cow_ids is None:
        rows = db.execute(query)
    else:
        rows = db.execute(f"{query} WHERE cow_id {IN_JSON_LIST}", [encode_json(list(cow_ids))])
    events = (
        Event(cow, EventKind(kind), date.fromisoformat(day), farm, detail)
        for cow, kind, day, farm, detail in rows
    )
    return sorted(events, key=lambda event: (event.day, _KIND_ORDER[event.kind]))


def load_events(db: Connection, cow_ids: Collection[str] | None = None) -> EventsByCow:
    """Return `list_events` under the keys of the file's observations."""
    if not (events := list_events(db, cow_ids)):
        return {}
    return group_by_cow(events, list_farms(db), list_table_farms(db, "events"))


def list_sold_cows(db: Connection) -> set[CowKey]:
    query = "SELECT DISTINCT cow_id FROM events WHERE kind = 'sold'"
    events_by_cow = load_events(db, [cow_id for (cow_id,) in db.execute(query)]).items()
    return {cow for cow, events in events_by_cow if compute_cow_status(events, date.max).is_sold}
