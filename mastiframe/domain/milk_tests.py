"""Milk tests, and the one that applies to an observation."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

from mastiframe.domain.events import Event
from mastiframe.domain.identity import CowKey, make_cow_key

QUARTER_SIDES = {"LF": "left", "LR": "left", "RF": "right", "RR": "right"}
CMT_SCORES = ("N", "T", "1", "2", "3")
DRY_QUARTER_WORDS = {"dry", "dried", "dried off", "dry off", "blind", "dead", "trocken"}
SIDE_QUARTERS: dict[str | None, tuple[str, ...]] = {
    side: tuple(quarter for quarter in QUARTER_SIDES if side in (None, QUARTER_SIDES[quarter]))
    for side in (None, "left", "right")
}


@dataclass(frozen=True)
class MilkTest:
    cow: str
    side: str | None
    """None for the whole cow's milk."""
    day: date | None
    positive: bool | None
    """None for a blank."""
    grade: int | None = None
    scc: float | None = None
    """Cells per mL."""
    text: str = ""
    """The cell as it was written."""
    file: Path | None = None
    farm: str = ""
    quarter: str | None = None
    """`LF`, `RF`, `LR` or `RR`; None for the milk of a whole side or cow."""
    line: int | None = field(default=None, compare=False)

    @property
    def cow_key(self) -> CowKey:
        return make_cow_key(self.cow, self.farm)

    @property
    def quarters(self) -> tuple[str, ...]:
        """The quarters that the sample came from."""
        return (self.quarter,) if self.quarter else SIDE_QUARTERS[self.side]

    @property
    def is_cmt_result(self) -> bool:
        return self.positive is not None and self.scc is None

    @property
    def marks_dry_quarter(self) -> bool:
        is_blank = self.positive is None
        return is_blank and self.quarter is not None and self.text.lower() in DRY_QUARTER_WORDS


TestsByCow = Mapping[CowKey, Sequence[MilkTest]]
"""By cow, oldest first. A test that is neither positive nor negative marks a dry quarter."""


def get_latest_test_day() -> date:
    """Return the last day that is not in the future in every time zone."""
    return date.today() + timedelta(days=1)


def get_day(time: datetime | date | None) -> date | None:
    return time.date() if isinstance(time, datetime) else time


def compute_severity(is_positive: Any, is_blank: Any, is_dry: Any) -> Any:
    """Rank quarter results, as bools or NumPy arrays: 0 dry, 1 negative, 2 blank, 3 positive.

    The result of a side or a cow is the maximum over her quarters.
    """
    return (1 - is_dry) * (1 + is_blank + 2 * is_positive)


def select_worst_test(tests: Iterable[MilkTest], dry_quarters: Collection[str] = ()) -> MilkTest:
    """Return the test of the highest `compute_severity`, and then of the highest grade or count."""

    def get_sort_key(test: MilkTest) -> tuple[float, ...]:
        is_positive, is_blank = bool(test.positive), test.positive is None
        severity = compute_severity(is_positive, is_blank, test.quarter in dry_quarters)
        return severity, is_positive, test.grade or 0, test.scc or 0

    return max(tests, key=get_sort_key)


def find_dry_quarters(tests: Sequence[MilkTest], day: date | None = None) -> set[str]:
    """Return the quarters whose last record up to `day` marks them dry or blind.

    `tests` are one cow's. A day on which all four are dry is in her dry period, and is ignored.
    """
    marked_by_day = defaultdict(set)
    for test in tests:
        if test.marks_dry_quarter:
            marked_by_day[test.day].add(test.quarter)
    if not marked_by_day:
        return set()
    records = sorted(
        (test.day or date.min, test.positive is not None, test.quarter)
        for test in tests
        if test.quarter and (test.day or date.min) <= (day or date.max)
        if test.positive is not None
        or (test.marks_dry_quarter and len(marked_by_day[test.day]) < len(QUARTER_SIDES))
    )
    has_result = {quarter: is_result for _, is_result, quarter in records}
    return {quarter for quarter in has_result if not has_result[quarter]}


def group_by_cow[Record: (MilkTest, Event)](
    records: Iterable[Record], observed_farms: Collection[str], recorded_farms: Collection[str]
) -> dict[CowKey, list[Record]]:
    """Group `records`, in order, under the keys of the observations that they apply to.

    The farms are the `CowKey.farm` values of all observations and of all records. If they include
    at most one name, a record without a farm is from that farm, and the keys of a cow who was
    observed with and without it share one list.
    """
    is_single_farm = len({*observed_farms, *recorded_farms} - {""}) <= 1
    grouped = defaultdict(list)
    for record in records:
        grouped[make_cow_key(record.cow) if is_single_farm else record.cow_key].append(record)
    if not is_single_farm:
        return dict(grouped)
    return {
        CowKey(farm, key.cow): cow_records
        for key, cow_records in grouped.items()
        for farm in observed_farms or [""]
    }


def find_matching_test(
    tests: Sequence[MilkTest],
    side: str | None,
    time: datetime | date | None,
    days: float,
    sampled_quarters: Collection[str] = SIDE_QUARTERS[None],
) -> MilkTest | None:
    """Return one cow's result for `side` from the test day nearest to `time`, within `days`.

    It is negative only if each of the side's `sampled_quarters` is negative or dry that day.
    """
    tests_by_day = defaultdict(list)
    for test in tests:
        if side is None or test.side in (None, side):
            tests_by_day[test.day].append(test)
    required_quarters = set(SIDE_QUARTERS[side]).intersection(sampled_quarters)

    def combine_day(test_day: date | None) -> MilkTest:
        """Return the worst test of the day, which is blank if a quarter could hide a positive."""
        dry_quarters = find_dry_quarters(tests, test_day)
        result = select_worst_test(tests_by_day[test_day], dry_quarters)
        covered = dry_quarters.union(*(test.quarters for test in tests_by_day[test_day]))
        is_incomplete = result.positive is False and not required_quarters <= covered
        return replace(result, positive=None) if is_incomplete else result

    day = get_day(time)
    if day and (test_days := [test_day for test_day in tests_by_day if test_day]):
        test_days.sort(key=lambda test_day: (abs(test_day - day), test_day))
        results = [
            combine_day(test_day) for test_day in test_days if abs(test_day - day).days <= days
        ]
        # The nearest conclusive result, or else the nearest blank.
        return min(results, key=lambda result: result.positive is None, default=None)
    results = [
        combine_day(test_day)
        for test_day, day_tests in tests_by_day.items()
        if any(test.positive is not None for test in day_tests)
    ]
    if len({result.positive for result in results}) > 1:  # no date selects one of the days
        return replace(results[0], positive=None)
    return select_worst_test(results) if results else None


def index_results_by_date(
    tests: TestsByCow, days: int
) -> dict[tuple[CowKey, str | None, str], bool]:
    """Return `History.tested`. A negative test does not apply to later days."""
    results = {}
    for cow, cow_tests in tests.items():
        test_days = {test.day for test in cow_tests if test.day}
        has_sides = any(test.side for test in cow_tests)
        for day in {day + timedelta(n) for day in test_days for n in range(-days, days + 1)}:
            whole = find_matching_test(cow_tests, None, day, days)
            for side in (None, "left", "right"):
                test = (
                    find_matching_test(cow_tests, side, day, days) if side and has_sides else whole
                )
                if test is None or test.positive is None or test.day is None:
                    continue
                if test.positive or day <= test.day:
                    results[cow, side, str(day)] = test.positive
    return results
