"""A cow's udder health status from her milk tests, tracked for each quarter."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby

from mastiframe.domain.anatomy import Quarter
from mastiframe.domain.milk_tests import (
    SIDE_QUARTERS,
    MilkTest,
    find_dry_quarters,
    select_worst_test,
)
from mastiframe.io.tables.cell_counts import CENSORING_SIGNS, is_band

STATUSES = ("new", "chronic", "first high", "cured", "low")
"""In the order of the reports."""
_SEVERITIES = {"low": 0, "cured": 1, "first high": 2, "new": 3, "chronic": 4}
_MIN_CHRONIC_DURATION = timedelta(days=14)
_MAX_TEST_GAP = timedelta(days=180)
"""Longer than a dry period plus a missed recording on either side of it."""


def _format_value(test: MilkTest) -> str:
    if test.scc is None or is_band(test.text):
        return f"{'positive' if test.positive else 'negative'} ({test.text})"
    censoring = CENSORING_SIGNS.get(test.text[:1], 0)
    count = test.scc * (2 if censoring < 0 else 1)
    return f"{test.text[0] if censoring else ''}{count:,.0f} cells/mL"


def format_result(test: MilkTest) -> str:
    """Return the result with the quarter or side that it is of."""
    location = f"{Quarter(test.quarter).label} ({test.quarter})" if test.quarter else test.side
    return f"{_format_value(test)}, {location}" if location else _format_value(test)


@dataclass(frozen=True)
class MilkStatus:
    cow: str
    status: str
    """One of `STATUSES`: that of the worst quarter."""
    last: MilkTest
    """The last result of that quarter."""
    farm: str = ""

    @property
    def is_high(self) -> bool:
        return self.status not in ("cured", "low")

    @property
    def result(self) -> str:
        return format_result(self.last)


def _track_quarter(tests: Sequence[MilkTest]) -> tuple[str, MilkTest]:
    """Return the status and last result of the quarter that all `tests` (oldest first) sampled."""
    status, case_start, previous_day = "", None, date.min
    for day, day_tests in groupby(tests, lambda test: test.day or date.min):
        result = select_worst_test(list(day_tests))
        if day - previous_day > _MAX_TEST_GAP:
            case_start = None
        if not result.positive:
            status, case_start = "cured" if case_start else "low", None
        elif case_start is None:
            status, case_start = "new" if status else "first high", day
        elif day - case_start >= _MIN_CHRONIC_DURATION:
            status = "chronic"
        previous_day = day
    return status, result


def compute_status(tests: Sequence[MilkTest], side: str | None = None) -> MilkStatus | None:
    """Return the worst status among the quarters of `side`, or of the whole udder.

    `tests` are one cow's, oldest first. A quarter stays high until its own milk is tested again.
    A quarter that is marked dry does not count. The result is None if no other has a result.
    """
    dry_quarters = find_dry_quarters(tests)
    tests = [test for test in tests if test.positive is not None]
    histories = {
        tuple(test for test in tests if quarter in test.quarters): None
        for quarter in SIDE_QUARTERS[side]
        if quarter not in dry_quarters
    }
    tracked = [_track_quarter(history) for history in histories if history]
    if not tracked:
        return None
    status = max((status for status, _ in tracked), key=_SEVERITIES.__getitem__)
    results = [result for quarter_status, result in tracked if quarter_status == status]
    last_day = max(result.day or date.min for result in results)
    last = select_worst_test([result for result in results if (result.day or date.min) == last_day])
    return MilkStatus(tests[-1].cow, status, last, tests[-1].farm)
