"""Storage of milk tests in a herd file."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import date
from sqlite3 import Connection
from typing import Any, NamedTuple

from mastiframe.domain.anatomy import Quarter
from mastiframe.domain.events import EventKind
from mastiframe.domain.identity import CowKey, make_cow_key, normalize_cow_id, normalize_farm_id
from mastiframe.domain.milk_tests import (
    MilkTest,
    TestsByCow,
    get_latest_test_day,
    group_by_cow,
    select_worst_test,
)
from mastiframe.herd.repository.cows import IS_COW, CowFilter
from mastiframe.herd.repository.events import list_events
from mastiframe.herd.repository.records import (
    IN_JSON_LIST,
    encode_json,
    list_farms,
    list_table_farms,
)
from mastiframe.herd.repository.schema import UNRECORDED_QUARTER
from mastiframe.io.tables.cell_counts import MIN_CELLS_PER_ML

_KEY_CONDITION = "(day, farm, cow, side, quarter, text) = (?, ?, ?, ?, ?, ?)"


class _Row(NamedTuple):
    day: str
    farm: str
    cow: str
    side: str
    quarter: str
    text: str
    positive: int | None
    grade: int | None
    scc: float | None

    @property
    def cell(self) -> tuple[str, str]:
        """What distinguishes the rows of one day, cow and side."""
        return self.quarter, self.text

    @property
    def result(self) -> tuple[Any, ...]:
        return *self.cell, self.positive, self.grade, self.scc


_COLUMNS = ", ".join(_Row._fields)


def _serialize_test(test: MilkTest) -> _Row:
    key = str(test.day), test.farm, test.cow, test.side or "", test.quarter or "", test.text
    return _Row(*key, test.positive, test.grade, test.scc)


def _parse_row(row: _Row) -> MilkTest:
    day, farm, cow, side, quarter, text, positive, grade, scc = row
    return MilkTest(
        cow=cow,
        side=side or None,
        day=date.fromisoformat(day),
        positive=None if positive is None else bool(positive),
        grade=grade,
        scc=scc,
        text=text,
        farm=farm,
        quarter=None if quarter in ("", UNRECORDED_QUARTER) else quarter,
    )


def _is_superseded(stored: _Row, new_rows: Sequence[_Row], replace: bool) -> bool:
    """Whether `new_rows`, of the same day, cow and side, supersede `stored`."""
    for row in new_rows:
        if stored.quarter not in (row.quarter, UNRECORDED_QUARTER):
            continue
        # The same cell gives another result under another unit or `data.scc_limit`.
        result = _parse_row(row)
        if replace or (
            row.text == stored.text and select_worst_test([result, _parse_row(stored)]) is result
        ):
            return True
    return False


def _apply_edits(
    db: Connection, rows: Sequence[_Row], has_farms: bool, replace: bool
) -> list[_Row]:
    """Return `rows` under the ids that edits gave them. Only `replace` restores a deleted one."""
    new_cows, deleted = {}, set()
    for day, former_id, side, quarter, text, farm, cow, is_deleted in db.execute(
        "SELECT day, former_id, side, quarter, text, farm, cow, is_deleted FROM milk_test_edits "
        f"WHERE day {IN_JSON_LIST}",
        [encode_json(list({row.day for row in rows}))],
    ):
        sample = day, CowKey(normalize_farm_id(farm) * has_farms, former_id)
        new_cows[sample] = cow
        if is_deleted and not replace:
            deleted.add((sample, side, quarter, text))
    kept = []
    for row in rows:
        sample = row.day, make_cow_key(row.cow, row.farm * has_farms)
        cells = ((sample, row.side, q, row.text) for q in (row.quarter, UNRECORDED_QUARTER))
        if deleted.isdisjoint(cells):
            kept.append(row._replace(cow=new_cows.get(sample, row.cow)))
    return kept


def store_tests(db: Connection, tests: Iterable[MilkTest], replace: bool) -> int:
    """Add the results and dry quarters in `tests`, and return how many results are new.

    With `replace` they supersede the stored results of the same sample, which are moved to
    `replaced_milk_tests`.
    """
    tests = [test for test in tests if test.positive is not None or test.marks_dry_quarter]
    has_farms = (
        len((list_table_farms(db, "milk_tests") | {test.cow_key.farm for test in tests}) - {""}) > 1
    )

    def group_samples(rows: Iterable[_Row]) -> dict[tuple[str, CowKey, str], list[_Row]]:
        samples = defaultdict(list)
        for row in rows:
            key = make_cow_key(row.cow, row.farm if has_farms else "")
            samples[row.day, key, row.side].append(row)
        return samples

    query = f"SELECT {_COLUMNS} FROM milk_tests WHERE day = ?"
    days = {str(test.day) for test in tests}
    stored = group_samples(_Row(*row) for day in days for row in db.execute(query, [day]))
    incoming = _apply_edits(db, list(map(_serialize_test, tests)), has_farms, replace)
    added, superseded = [], []
    for sample, rows in group_samples(incoming).items():
        new_rows = list({row.cell: row for row in rows}.values())
        results = {row.result for row in new_rows}
        kept_cells = set()
        for row in stored.get(sample, ()):
            if row.result not in results and _is_superseded(row, new_rows, replace):
                superseded.append(row[:6])
            else:
                kept_cells.add(row.cell)
        added += [row for row in new_rows if row.cell not in kept_cells]
    db.executemany(
        f"INSERT INTO replaced_milk_tests SELECT * FROM milk_tests WHERE {_KEY_CONDITION}",
        superseded,
    )
    db.executemany(f"DELETE FROM milk_tests WHERE {_KEY_CONDITION}", superseded)
    db.executemany(
        f"INSERT INTO milk_tests ({_COLUMNS}, cow_id) VALUES ({', '.join('?' * 10)})",
        ((*row, normalize_cow_id(row.cow)) for row in added),
    )
    return sum(row.positive is not None for row in added)


def delete_tests(
    db: Connection,
    cow: CowFilter,
    day: date | None = None,
    side: str | None = None,
    quarter: str | None = None,
) -> list[date]:
    """Delete her tests that match each argument that is not None, and return their days."""
    condition = (
        f"{IS_COW} AND day = coalesce(:day, day) AND side = coalesce(:side, side) "
        "AND quarter = coalesce(:quarter, quarter)"
    )
    values = cow._asdict() | {"day": day and str(day), "side": side, "quarter": quarter}
    db.execute(
        "INSERT OR IGNORE INTO milk_test_edits SELECT day, cow_id, side, quarter, text, farm, cow, "
        f"cow_id, false FROM milk_tests WHERE {condition}",
        values,
    )
    db.execute(f"UPDATE milk_test_edits SET is_deleted = true WHERE {condition}", values)
    rows = db.execute(f"DELETE FROM milk_tests WHERE {condition} RETURNING day", values)
    return [date.fromisoformat(day) for (day,) in rows]


def clear_cmt(db: Connection, cow: CowFilter, day: date, quarter: str) -> None:
    """Move the CMT results of one quarter and day to `replaced_milk_tests`."""
    rows = f"FROM milk_tests WHERE {IS_COW} AND day = :day AND quarter = :quarter AND scc IS NULL"
    values = cow._asdict() | {"day": str(day), "quarter": quarter}
    db.execute(f"INSERT INTO replaced_milk_tests SELECT * {rows}", values)
    db.execute(f"DELETE {rows}", values)


def load_tests(
    db: Connection,
    since: date = date.min,
    until: date = date.max,
    cow_ids: Collection[str] | None = None,
) -> TestsByCow:
    """Return the tests of the normalized `cow_ids`, or of all, under their observations' keys.

    A tested cow's blind quarters are included as dry marks. Counts of 0 and future dates, which
    format 1 accepted, are not results.
    """
    values = [str(since), str(min(until, get_latest_test_day())), MIN_CELLS_PER_ML]
    query = f"SELECT {_COLUMNS} FROM milk_tests WHERE day BETWEEN ? AND ? "
    query += "AND (scc IS NULL OR 2 * scc >= ?)"
    if cow_ids is not None:
        query += f" AND cow_id {IN_JSON_LIST}"
        values.append(encode_json(list(cow_ids)))
    tests = list(map(_parse_row, db.execute(query, values)))
    tests += [
        MilkTest(
            e.cow, Quarter(e.detail).side, e.day, None, text="blind", farm=e.farm, quarter=e.detail
        )
        for e in list_events(db, {test.cow_key.cow for test in tests})
        if e.kind == EventKind.BLIND_QUARTER and e.day <= until
    ]
    tests.sort(key=lambda test: test.day or date.min)
    return group_by_cow(tests, list_farms(db), list_table_farms(db, "milk_tests"))
