"""The rows of sensor tables, and the thermal readings that are joined to them."""

import json
from collections.abc import Iterable, Mapping
from sqlite3 import Connection
from typing import Any, NamedTuple

from mastiframe.domain.identity import normalize_cow_id


class SensorRow(NamedTuple):
    farm: str
    cow: str
    time: str
    """ISO 8601."""
    part: str
    """Distinguishes the rows of one cow and time, such as her quarters."""
    cells: Mapping[str, str]
    """By normalized column name."""


def store_rows(db: Connection, rows: Iterable[SensorRow]) -> None:
    """Insert `rows`. One that is stored already gets the new cells, and keeps its other columns."""
    db.executemany(
        "INSERT INTO sensor_rows (farm, cow, time, part, cells, cow_id) VALUES (?, ?, ?, ?, ?, ?) "
        "ON CONFLICT DO UPDATE SET cells = json_patch(cells, excluded.cells)",
        ((*row[:4], json.dumps(row.cells), normalize_cow_id(row.cow)) for row in rows),
    )


def load_rows(db: Connection, since: str, before: str) -> list[SensorRow]:
    """Return the rows from the ISO time `since` up to `before`, in time order."""
    rows = db.execute(
        "SELECT farm, cow, time, part, cells FROM sensor_rows WHERE time >= ? AND time < ? "
        "ORDER BY time, part",
        (since, before),
    )
    return [SensorRow._make((*row[:4], json.loads(row[4]))) for row in rows]


def load_daily_temperatures(db: Connection, since: str, before: str) -> list[tuple[Any, ...]]:
    """Return one row per cow and day that has a valid camera reading.

    It holds the farm, cow and day, the highest udder, eye and udder-minus-eye temperatures, and
    the absolute difference between her two sides.
    """
    return db.execute(
        "SELECT farm, min(cow), substr(clock, 1, 10) AS day, max(udder_c), max(eye_c), "
        "max(delta_c), abs(max(udder_c) FILTER (WHERE side = 'left') "
        "- max(udder_c) FILTER (WHERE side = 'right')) FROM observations "
        "WHERE comparable AND identity_source != 'table' AND udder_c IS NOT NULL "
        "AND clock >= ? AND clock < ? GROUP BY farm, cow_id, day",
        (since, before),
    ).fetchall()
