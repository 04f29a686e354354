"""Adding milk tests to a herd file, and what they say of its cows and alerts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from sqlite3 import Connection

from mastiframe.config.schema import Config
from mastiframe.domain.anatomy import Quarter
from mastiframe.domain.identity import normalize_farm_id
from mastiframe.domain.milk_tests import CMT_SCORES, MilkTest, get_latest_test_day
from mastiframe.domain.validation import validate_choice
from mastiframe.errors import InputError, UsageError
from mastiframe.herd import alert_metrics
from mastiframe.herd.cows import resolve_cow
from mastiframe.herd.milk_status import STATUSES, MilkStatus, compute_status
from mastiframe.herd.repository import events, milk_tests, queries, records
from mastiframe.herd.service import Herd
from mastiframe.io.tables import read_table
from mastiframe.io.tables.milk_sheet import read_milk_tests

_EARLIEST_TEST_DAY = date(1980, 1, 1)
"""Spreadsheets show an empty date as 1899, 1900 or 1970."""

log = logging.getLogger("mastiframe")


@dataclass(frozen=True)
class MilkReport:
    added: int
    """Results that were new to the herd file."""
    cows: list[MilkStatus]
    unseen: list[str]
    """Tested cows that have no observation in the days scored."""
    match_days: int
    score: alert_metrics.Score | None
    budget: float
    fit: alert_metrics.ThresholdFit | None
    simulated: bool
    errors: list[InputError]

    @property
    def has_farms(self) -> bool:
        """Whether the tested cows are from several farms."""
        return len({normalize_farm_id(cow.farm) for cow in self.cows} - {""}) > 1


def _find_defect(test: MilkTest) -> str | None:
    """Return why the herd file cannot take `test`, or None if it can."""
    if not test.cow:
        return "has a result but no cow; fill it in, or set data.group"
    if test.day is None:
        return f"the test of cow {test.cow} has no date; add one, or set herd.test_day=YYYY-MM-DD"
    if test.day > get_latest_test_day():
        return f"the test of cow {test.cow} is dated {test.day}, in the future; correct the date"
    if test.day < _EARLIEST_TEST_DAY:
        return f"the test of cow {test.cow} is dated {test.day}; correct the date"
    return None


def read_results(path: Path, config: Config, default_day: date | None) -> list[MilkTest]:
    """Return the results and dry quarters in a sheet. Raise `InputError` for an invalid one."""
    sheet = read_table(path, options=config.sheet)
    if {"Quarter", "Why", "CMT LF"} <= set(sheet.names):
        # In a work list, `Quarter` is the one to check, and not the one that a result is of.
        sheet = replace(sheet, columns={k: v for k, v in sheet.columns.items() if k != "Quarter"})
    tests = read_milk_tests(sheet, config.data)
    # In columns such as CMT1 to CMT4, a blank may be the quarter that was positive before.
    incomplete = {(t.line, t.side) for t in tests if t.positive is None and not t.quarter}
    results = [
        replace(test, day=test.day or default_day)
        for test in tests
        if test.positive
        or test.marks_dry_quarter
        or (test.positive is False and (test.line, test.side) not in incomplete)
    ]
    if not results:
        raise InputError(path, "holds no results; fill them in, or name them with data.label")
    for test in results:
        if defect := _find_defect(test):
            raise InputError(path, f"line {test.line}: {defect}")
    if len(farms := {test.cow_key.farm for test in results}) > 2 and "" in farms:
        line = next(test.line for test in results if not test.farm)
        raise InputError(path, f"line {line}: has no farm, and the sheet has several; fill it in")
    if skipped := [t for t in tests if t.positive is None and t.text and not t.marks_dry_quarter]:
        message = "%s: %d cells hold no result, such as %r in line %s"
        log.warning(message, path, len(skipped), skipped[0].text, skipped[0].line)
    return results


def _check_farms(db: Connection, tests: Sequence[MilkTest]) -> None:
    """Raise `UsageError` if `tests` cannot be assigned to the cows in the herd file."""
    new_farms, observed_farms = {test.cow_key.farm for test in tests}, records.list_farms(db)
    named_farms = (new_farms | observed_farms | records.list_table_farms(db, "milk_tests")) - {""}
    if len(named_farms) < 2:
        return
    listing = ", ".join(sorted(named_farms))
    if "" in new_farms:
        raise UsageError(
            f"the herd file and sheets hold {len(named_farms)} farms ({listing}), whose cows may "
            "share numbers; give every sheet a farm column"
        )
    if observed_farms == {""}:
        raise UsageError(
            f"the milk tests are from {len(named_farms)} farms ({listing}), and the observations "
            "name none; give one farm's rows, or set data.farm=none"
        )


def add_milk_tests(herd: Herd, tests: Sequence[MilkTest], replace: bool) -> int:
    """Store `tests`, and return how many results are new. See `store_tests` for `replace`."""
    with herd.open_transaction(write=True) as db:
        _check_farms(db, tests)
        return milk_tests.store_tests(db, tests, replace)


def set_cmt(herd: Herd, cow: str, farm: str, day: date, quarter: str, text: str | None) -> None:
    """Set one quarter's CMT result of `day` to `text`, one of `CMT_SCORES`, or clear it if None.

    Raises `UsageError` for another `text` or `quarter`, or for a `day` in the future.
    """
    side = Quarter(validate_choice("quarter", quarter, list(map(str, Quarter)))).side
    test = MilkTest(cow, side, day, None, farm=farm, quarter=quarter)
    if defect := _find_defect(test):
        raise UsageError(defect)
    with herd.open_transaction(write=True) as db:
        milk_tests.clear_cmt(db, resolve_cow(db, cow, farm), day, quarter)
        if text is not None:
            grade = min(CMT_SCORES.index(validate_choice("CMT", text, CMT_SCORES)), 3)
            is_positive = grade >= (1 if herd.config.data.trace == "positive" else 2)
            add_milk_tests(
                herd, [replace(test, positive=is_positive, grade=grade, text=text)], True
            )


def build_milk_report(herd: Herd, added_count: int, errors: list[InputError]) -> MilkReport:
    """Score the last `herd.score_days`, and fit thresholds to `herd.alert_budget`."""
    budget = herd.config.herd.alert_budget
    with herd.open_transaction() as db:
        tests = milk_tests.load_tests(db)
        rows, limits = alert_metrics.load_scored_observations(db, tests, herd.config)
        is_simulated, sold_cows = queries.is_simulated(db), events.list_sold_cows(db)
    tests = {cow: cow_tests for cow, cow_tests in tests.items() if cow not in sold_cows}
    # The keys of a cow who was observed with and without her farm share one list.
    tests_by_id = {id(cow_tests): cow_tests for cow_tests in tests.values()}
    observed_ids = {id(tests[cow]) for cow in tests.keys() & {row.cow for row in rows}}
    unseen = sorted(tests_by_id[key][0].cow for key in tests_by_id.keys() - observed_ids)
    statuses = filter(None, map(compute_status, tests_by_id.values()))
    return MilkReport(
        added=added_count,
        cows=sorted(statuses, key=lambda status: STATUSES.index(status.status)),
        unseen=unseen if rows else [],
        match_days=int(herd.config.data.match_days),
        score=alert_metrics.compute_score(rows) if rows else None,
        budget=budget,
        fit=alert_metrics.fit_thresholds(rows, limits, budget) if rows else None,
        simulated=is_simulated,
        errors=errors,
    )
