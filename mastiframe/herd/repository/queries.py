"""Finding records of the herd file. `records` reads and writes them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from math import inf
from sqlite3 import Connection
from typing import Any, NamedTuple

from mastiframe.domain.clocks import shift_day
from mastiframe.domain.identity import CowKey, normalize_cow_id, normalize_farm_id
from mastiframe.domain.observations import Observation
from mastiframe.herd.captures import Capture, escape_surrogates
from mastiframe.herd.repository.cows import IS_COW, CowFilter
from mastiframe.herd.repository.records import IN_JSON_LIST, encode_json, load_observations

_ON_DAY = "clock >= :day AND clock < date(:day, '+1 day')"
_IS_TABLE_ROW = "details ->> 'line' IS NOT NULL"
_MAX_RECENT_RECORDS = 12_000
_MAY_BE_FARM = "(:farm IS NULL OR :farm = '' OR normalize_id(farm) IN (:farm, ''))"


class MilkingKey(NamedTuple):
    """Records that were judged together: one farm's milking, or the undated records of one run."""

    label: str
    """The `milking` column, or "" for undated records."""
    added: float
    """When the undated records were added, and otherwise 0."""
    farm: str
    is_table: bool


def _select_ids(db: Connection, condition: str, **values: Any) -> list[int]:
    """Return ids, oldest first. `condition` is constant SQL; user input goes in `values`."""
    query = f"SELECT id FROM observations WHERE {condition} ORDER BY clock, id"
    return [key for (key,) in db.execute(query, values)]


def find_by_cow(db: Connection, cow: str | None, farm: str | None, since: date | None) -> list[int]:
    """Each argument that is None selects every record."""
    return _select_ids(
        db,
        f"coalesce(clock, '') >= :since {'' if cow is None else 'AND cow_id = :cow'} "
        "AND (:farm IS NULL OR normalize_id(farm) = :farm)",
        cow=cow and normalize_cow_id(escape_surrogates(cow)),
        farm=farm and normalize_farm_id(escape_surrogates(farm)),
        since=str(since or ""),
    )


def find_latest_day(db: Connection) -> date | None:
    """Return the last day with a record, up to tomorrow: a camera's clock may be far ahead."""
    query = "SELECT max(clock) FROM observations WHERE clock < ?"
    [clock] = db.execute(query, [str(shift_day(date.today(), 2))]).fetchone()
    return clock and date.fromisoformat(clock[:10])


def is_simulated(db: Connection) -> bool:
    """Whether the newest record is of a simulated cow."""
    query = "SELECT kind LIKE 'Simulated %' FROM observations ORDER BY id DESC LIMIT 1"
    return db.execute(query).fetchone() == (1,)


def find_suspects_on_day(db: Connection, day: date) -> list[int]:
    """Include the table rows of the day before, until `day` has its own: exports lag by a day."""
    query = f"SELECT 1 FROM observations WHERE {_ON_DAY} AND identity_source = 'table' LIMIT 1"
    condition = f"{_ON_DAY} AND verdict = 'suspect'"
    row_ids = _select_ids(
        db, f"{condition} AND identity_source = 'table'", day=str(shift_day(day, -1))
    )
    if row_ids and db.execute(query, {"day": str(day)}).fetchone():
        row_ids = []
    return row_ids + _select_ids(db, condition, day=str(day))


def find_cows_on_day(db: Connection, cow_ids: Iterable[str], day: date) -> list[int]:
    """Return the records of `day` whose normalized id, on any farm, is among `cow_ids`."""
    condition = f"cow_id IN (SELECT value FROM json_each(:cow_ids)) AND {_ON_DAY}"
    return _select_ids(db, condition, cow_ids=encode_json(list(cow_ids)), day=str(day))


def _select_milkings(db: Connection, condition: str, values: Any) -> set[MilkingKey]:
    query = (
        "SELECT DISTINCT coalesce(milking, ''), iif(milking IS NULL, added, 0), "
        f"normalize_id(farm), {_IS_TABLE_ROW} FROM observations WHERE {condition}"
    )
    return set(map(MilkingKey._make, db.execute(query, values)))


def find_milkings(db: Connection, keys: Iterable[int]) -> set[MilkingKey]:
    """Return the milkings of the records `keys`, and of those that share a capture with them."""
    keys = list(keys)
    keys += [other_id for _, other_id in find_shared_captures(db, keys)]
    return _select_milkings(db, f"id {IN_JSON_LIST}", [encode_json(keys)])


def find_cow_milkings(db: Connection, cow: CowFilter, since: date, until: date) -> set[MilkingKey]:
    """Return her milkings of the days `since` to `until`."""
    values = cow._asdict() | {"since": str(since), "until": f"{until}U"}  # "U" sorts after "T"
    return _select_milkings(db, f"{IS_COW} AND clock BETWEEN :since AND :until", values)


def find_milkings_after(db: Connection, key: int) -> set[MilkingKey]:
    """Return the milkings of the records that were added after the record `key`."""
    return _select_milkings(db, "id > ?", [key])


def find_members(db: Connection, milking: MilkingKey) -> list[int]:
    condition = "clock IS NULL AND added = :added"
    if milking.label:
        condition = "clock >= :label AND clock < date(:label, '+2 days') AND milking = :label"
    condition += f" AND normalize_id(farm) = :farm AND ({_IS_TABLE_ROW}) = :is_table"
    return _select_ids(db, condition, **milking._asdict())


def describe_runs(db: Connection, keys: Iterable[int]) -> tuple[int, float, float]:
    """Return the settings id that judged most of `keys`, and when the first and last were added."""
    return db.execute(
        "SELECT judged_with, min(min(added)) OVER (), max(max(added)) OVER () FROM observations "
        f"WHERE id {IN_JSON_LIST} GROUP BY judged_with ORDER BY count(*) DESC, max(id) DESC",
        [encode_json(list(keys))],
    ).fetchone()


def find_recent_suspects(db: Connection, day: date | None, added_after: float) -> list[int]:
    """Return the recently added suspects not of `day` that are their side's last to arrive.

    Their clock may be wrong.
    """
    condition = (
        "id > (SELECT max(id) - :count FROM observations) AND +verdict = 'suspect' AND "
        "+added > :since AND coalesce(substr(clock, 1, 10), '') != :day AND (clock IS NULL OR "
        "identity_source = 'none' OR NOT EXISTS (SELECT 1 FROM observations AS later "
        "INDEXED BY observations_by_cow WHERE later.id > observations.id AND "
        "(later.cow_id, later.farm, later.side) IS "
        "(observations.cow_id, observations.farm, observations.side)))"
    )
    query = f"SELECT id FROM observations WHERE {condition}"
    values = {"count": _MAX_RECENT_RECORDS, "since": added_after, "day": str(day)}
    return [key for (key,) in db.execute(query, values)]


def find_current(db: Connection, day: date | None, added_after: float) -> set[int]:
    """Return the records of `day`, and each side's last one that was added recently.

    Every recent record that has no usable time or no cow is included.
    """
    recent = db.execute(
        "SELECT max(id) FROM observations WHERE added > ? GROUP BY normalize_id(farm), "
        "cow_id, side, kind, iif(clock IS NULL OR identity_source = 'none', id, 0)",
        [added_after],
    )
    return {*_select_ids(db, _ON_DAY, day=day and str(day)), *(key for (key,) in recent)}


def find_near(db: Connection, observations: Iterable[Observation], margin: timedelta) -> list[int]:
    """Return the records whose wall time is within `margin` of the span of `observations`."""
    clocks = sorted((record.clock for record in observations if record.clock), key=str)
    margin_days = margin / timedelta(days=1)
    return _select_ids(
        db,
        "julianday(clock) BETWEEN julianday(:first) - :margin AND julianday(:last) + :margin "
        # Whole days as well, since only those can use the index.
        "AND clock >= :since AND clock < :before",
        first=str(clocks[0]),
        last=str(clocks[-1]),
        margin=margin_days,
        since=str(shift_day(clocks[0], -1 - margin_days)),
        before=str(shift_day(clocks[-1], 2 + margin_days)),
    )


def find_undated(db: Connection, added_after: float, added_until: float = inf) -> list[int]:
    condition = "clock IS NULL AND added > :since AND added <= :until"
    return _select_ids(db, condition, since=added_after, until=added_until)


def find_last_added(db: Connection, cow_key: CowKey, side: str, added_after: float) -> list[int]:
    """Return the dated record of this cow and side that was added last, or none."""
    query = (
        "SELECT id FROM observations WHERE added > ? AND clock IS NOT NULL AND side = ? "
        "AND normalize_id(farm) = ? AND cow_id = ? ORDER BY added DESC LIMIT 1"
    )
    return [
        key for (key,) in db.execute(query, [added_after, side, *map(escape_surrogates, cow_key)])
    ]


def find_last_visit_day(db: Connection, before: str, farm: str | None) -> date | None:
    """Return the day of the last comparable record before `before` that may be of `farm`."""
    row = db.execute(
        f"SELECT clock FROM observations WHERE clock < :before AND comparable AND {_MAY_BE_FARM} "
        "ORDER BY clock DESC LIMIT 1",
        {"before": before, "farm": farm},
    ).fetchone()
    return row and date.fromisoformat(row[0][:10])


def find_next_visit(db: Connection, after: str, farm: str) -> tuple[date, float] | None:
    """Return the day and the `added` time of the next comparable record that may be of `farm`."""
    row = db.execute(
        "SELECT clock, added FROM observations WHERE clock > :after AND comparable "
        f"AND {_MAY_BE_FARM} ORDER BY clock LIMIT 1",
        {"after": after, "farm": farm},
    ).fetchone()
    return row and (date.fromisoformat(row[0][:10]), row[1])


def select_added_after(db: Connection, keys: Iterable[int], added: float) -> list[int]:
    query = f"SELECT id FROM observations WHERE id {IN_JSON_LIST} AND added > ?"
    return [key for (key,) in db.execute(query, [encode_json(list(keys)), added])]


def load_milking_labels(db: Connection, keys: Iterable[int]) -> dict[int, str | None]:
    query = f"SELECT id, milking FROM observations WHERE id {IN_JSON_LIST}"
    return dict(db.execute(query, [encode_json(list(keys))]))


def load_digests(db: Connection, keys: Iterable[int]) -> dict[int, frozenset[str]]:
    """Return the digests of each record's files."""
    query = f"SELECT observation, digest FROM captures WHERE observation {IN_JSON_LIST}"
    digests = defaultdict(set)
    for key, digest in db.execute(query, [encode_json(list(keys))]):
        digests[key].add(digest)
    return {key: frozenset(values) for key, values in digests.items()}


def find_by_digests(db: Connection, digests: Iterable[str]) -> dict[int, frozenset[str]]:
    """Return `load_digests` of the records that hold any of `digests`."""
    query = "SELECT observation FROM captures WHERE digest = ?"
    keys = {key for digest in digests for (key,) in db.execute(query, [digest])}
    return load_digests(db, keys) if keys else {}


def find_previous_capture(db: Connection, current: Capture) -> tuple[Capture, Observation] | None:
    """Return the latest other content that was stored for `current.path`, with its record."""
    row = db.execute(
        "SELECT observation, digest, path, size FROM captures WHERE path = ? AND digest != ? "
        "ORDER BY observation DESC LIMIT 1",
        (current.path, current.digest),
    ).fetchone()
    return row and (Capture(*row[1:]), load_observations(db, row[:1])[row[0]])


def find_shared_captures(db: Connection, keys: Sequence[int]) -> list[tuple[int, int]]:
    """Return the pairs of one of `keys` and another record that holds one of its captures."""
    return db.execute(
        "SELECT DISTINCT selected.observation, other.observation FROM captures AS selected "
        f"JOIN captures AS other USING (digest) WHERE selected.observation {IN_JSON_LIST} "
        "AND other.observation != selected.observation",
        [encode_json(keys)],
    ).fetchall()
