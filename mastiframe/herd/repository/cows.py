"""A cow's rows across all tables: finding, renaming and deleting them.

`capture_edits` and `milk_test_edits` remember what was renamed or deleted, so that the same
input gives the edited record when it is added again.
"""

from collections.abc import Collection, Sequence
from datetime import date
from pathlib import PurePath
from sqlite3 import Connection
from typing import NamedTuple

from mastiframe.domain.identity import normalize_cow_id
from mastiframe.herd.repository.edit_log import list_tables, quote_name
from mastiframe.herd.repository.records import IN_JSON_LIST, encode_json, list_table_farms

IS_COW = "cow_id = :cow_id AND (:farm_id IS NULL OR normalize_id(farm) = :farm_id)"
"""The condition for the named parameters of `CowFilter._asdict()`."""


class CowFilter(NamedTuple):
    cow_id: str
    """Normalized, as is `farm_id`."""
    farm_id: str | None
    """None in a file of at most one farm, whose rows may or may not name it."""


class CaptureEdit(NamedTuple):
    digest: str
    former_id: str
    """The normalized id that the capture was stored under, or "" if it had none."""
    side: str
    file_name: str
    new_cow: str
    new_farm: str
    new_side: str
    is_deleted: bool


def _list_cow_tables(db: Connection) -> list[str]:
    tables = list_tables(db).items()
    return [table for table, (columns, _) in tables if {"farm", "cow", "cow_id"} <= set(columns)]


def list_named_farms(db: Connection) -> set[str]:
    """Return the normalized farms that observations, milk tests or events name."""
    tables = "observations", "milk_tests", "events"
    return {farm for table in tables for farm in list_table_farms(db, table)} - {""}


def find_spellings(db: Connection, cow: CowFilter) -> list[tuple[str, str]]:
    """Return each farm and id, as typed, under which any table has a row of `cow`."""
    query = " UNION ALL ".join(
        f"SELECT DISTINCT farm, cow FROM {quote_name(table)} WHERE {IS_COW}"
        for table in _list_cow_tables(db)
    )
    return list(dict.fromkeys(db.execute(query, cow._asdict())))


def search_cows(db: Connection, text: str, limit: int) -> list[tuple[str, str]]:
    """Return the farm and id, as typed, of up to `limit` named cows whose id contains `text`."""
    cow_ids, text = set[str](), normalize_cow_id(text)
    sources = {"observations": "identity_source != 'none'", "milk_tests": "true", "events": "true"}
    for table in sources:
        # One index lookup per cow; DISTINCT would read an index entry per row.
        rows = db.execute(
            f"WITH RECURSIVE ids (value) AS (SELECT min(cow_id) FROM {table} UNION ALL "
            f"SELECT (SELECT min(cow_id) FROM {table} WHERE cow_id > value) FROM ids "
            "WHERE value IS NOT NULL) SELECT value FROM ids WHERE instr(value, ?)",
            [text],
        )
        cow_ids.update(cow_id for (cow_id,) in rows)
    has_farms = len(list_named_farms(db)) > 1
    selection = "farm, max(cow) FROM {} GROUP BY farm" if has_farms else "farm, cow FROM {} LIMIT 1"
    query = " UNION ALL ".join(
        f"SELECT * FROM (SELECT {selection.format(f'{table} WHERE cow_id = :id AND {condition}')})"
        for table, condition in sources.items()
    )
    matches: dict[tuple[str, str], tuple[str, str]] = {}
    for cow_id in sorted(cow_ids, key=lambda cow_id: (len(cow_id), cow_id)):
        for farm, cow in db.execute(query, {"id": cow_id}):
            matches.setdefault((normalize_cow_id(farm) * has_farms, cow_id), (farm, cow))
        if len(matches) >= limit:
            break
    return list(matches.values())[:limit]


def find_observations(db: Connection, cow: CowFilter, time_prefix: str = "") -> list[int]:
    """Return the ids of her observations whose ISO time starts with `time_prefix`, oldest first."""
    query = (
        f"SELECT id FROM observations WHERE {IS_COW} AND (:prefix = '' OR "
        "instr(coalesce(clock, details ->> 'time'), :prefix) = 1) ORDER BY clock, id"
    )
    return [key for (key,) in db.execute(query, cow._asdict() | {"prefix": time_prefix})]


def find_last_day(db: Connection, cow: CowFilter) -> date | None:
    query = f"SELECT max(clock) FROM observations WHERE {IS_COW}"
    [clock] = db.execute(query, cow._asdict()).fetchone()
    return clock and date.fromisoformat(clock[:10])


def load_alert_days(db: Connection, cow: CowFilter, since: date) -> list[date]:
    query = (
        "SELECT DISTINCT substr(clock, 1, 10) FROM observations INDEXED BY observations_by_cow "
        f"WHERE {IS_COW} AND clock >= :since AND verdict = 'suspect'"
    )
    rows = db.execute(query, cow._asdict() | {"since": str(since)})
    return [date.fromisoformat(day) for (day,) in rows]


def _log_capture_edits(
    db: Connection, keys: Collection[int], new_identity: tuple[str, str, str | None] | None
) -> None:
    """Record the new cow, farm and side of the observations `keys`, or their deletion if None."""
    rows = db.execute(
        "SELECT digest, iif(identity_source = 'none', '', cow_id), coalesce(side, ''), path, cow, "
        f"farm FROM observations JOIN captures ON id = observation WHERE id {IN_JSON_LIST}",
        [encode_json(list(keys))],
    ).fetchall()
    for digest, cow_id, side, path, cow, farm in rows:
        new_cow, new_farm, new_side = new_identity or (cow, farm, side)
        outcome = new_cow, new_farm or farm, new_side or side, new_identity is None
        db.execute(  # the names that it had before earlier edits
            "UPDATE capture_edits SET (new_cow, new_farm, new_side, is_deleted) = (?, ?, ?, ?) "
            "WHERE digest = ? AND normalize_id(new_cow) = ? AND new_side = ? AND NOT is_deleted",
            (*outcome, digest, cow_id, side),
        )
        db.execute(
            "INSERT INTO capture_edits VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
            "new_cow = excluded.new_cow, new_farm = excluded.new_farm, "
            "new_side = excluded.new_side, is_deleted = excluded.is_deleted",
            (digest, cow_id, side, PurePath(path).name, *outcome),
        )


def load_capture_edits(db: Connection, digests: Sequence[str]) -> list[CaptureEdit]:
    query = "SELECT * FROM capture_edits WHERE digest = ?"
    return [CaptureEdit(*row) for digest in digests for row in db.execute(query, [digest])]


def rename_observations(
    db: Connection, keys: Collection[int], cow: str, farm: str = "", side: str | None = None
) -> None:
    """Give the observations `keys` the id `cow`, and the `farm` and `side` that are not blank."""
    _log_capture_edits(db, keys, (cow, farm, side))
    db.execute(
        "UPDATE observations SET cow = ?, cow_id = ?, farm = coalesce(?, farm), "
        "side = coalesce(?, side), "
        "identity_source = iif(identity_source = 'none', 'edit', identity_source) "
        f"WHERE id {IN_JSON_LIST}",
        (cow, normalize_cow_id(cow), farm or None, side, encode_json(list(keys))),
    )


def delete_observations(db: Connection, keys: Collection[int]) -> None:
    _log_capture_edits(db, keys, None)
    db.execute(f"DELETE FROM observations WHERE id {IN_JSON_LIST}", [encode_json(list(keys))])


def rename_rows(db: Connection, old: CowFilter, cow: str) -> None:
    """Give the id `cow` to the rows of `old` in every table but `observations`.

    A row whose key `cow` already has is dropped.
    """
    values = old._asdict() | {"cow": cow, "new_id": normalize_cow_id(cow)}
    db.execute(
        "INSERT OR IGNORE INTO milk_test_edits SELECT day, cow_id, side, quarter, text, farm, cow, "
        f"cow_id, false FROM milk_tests WHERE {IS_COW}",
        values,
    )
    for table in map(quote_name, set(_list_cow_tables(db)) - {"observations"}):
        db.execute(
            f"UPDATE OR IGNORE {table} SET cow = :cow, cow_id = :new_id WHERE {IS_COW}", values
        )
        db.execute(f"DELETE FROM {table} WHERE {IS_COW} AND cow != :cow", values)


def find_successor(db: Connection, key: int) -> int:
    """Return the id of the record that has replaced `key`, through any others, or else `key`."""
    query = "SELECT replaced_by FROM replaced_observations WHERE id = ?"
    while row := db.execute(query, [key]).fetchone():
        [key] = row
    return key
