"""SQL for the cows that were ticked off a day's work list."""

from datetime import date
from sqlite3 import Connection

from mastiframe.domain.identity import CowKey, make_cow_key, normalize_cow_id


def set_tick(db: Connection, day: date, farm: str, cow: str, is_ticked: bool) -> None:
    key = str(day), make_cow_key(cow, farm).farm, normalize_cow_id(cow)
    db.execute("DELETE FROM ticks WHERE day = ? AND farm = ? AND cow_id = ?", key)
    if is_ticked:
        db.execute("INSERT INTO ticks (day, farm, cow_id, cow) VALUES (?, ?, ?, ?)", (*key, cow))


def load_ticked_cows(db: Connection, day: date) -> set[CowKey]:
    rows = db.execute("SELECT cow, farm FROM ticks WHERE day = ?", [str(day)])
    return {make_cow_key(*row) for row in rows}


def find_undetermined_ids(db: Connection, day: date | None, include_undated: bool) -> list[int]:
    """Return the undetermined observations of `day`, the latest first.

    `include_undated` adds those that have no usable time and were stored in the last 24 hours.
    """
    query = (
        "SELECT id FROM observations WHERE verdict = 'undetermined' AND clock >= ?1 "
        "AND clock < date(?1, '+1 day') UNION SELECT id FROM observations WHERE ?2 "
        "AND verdict = 'undetermined' AND clock IS NULL AND +added > unixepoch() - 86400 "
        "ORDER BY id DESC"
    )
    return [key for (key,) in db.execute(query, (day and str(day), include_undated))]
