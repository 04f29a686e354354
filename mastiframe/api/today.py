"""A day's work list, with its ticks and CMT results."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from mastiframe.api.watch import watch
from mastiframe.api.workspace import Workspace
from mastiframe.domain.identity import CowKey, make_cow_key
from mastiframe.domain.observations import Observation
from mastiframe.domain.work_list import WorkList
from mastiframe.errors import ConflictError
from mastiframe.herd import milk
from mastiframe.herd.repository import milk_tests, records, ticks
from mastiframe.herd.work_list import load_work_list

_MAX_UNDETERMINED = 50


@dataclass(frozen=True)
class DaySummary:
    work_list: WorkList
    day: date
    """The day of its ticks and CMT results: today, if no observation has a time."""
    ticked_cows: set[CowKey]
    undetermined: dict[int, Observation]
    """The latest of the day's undetermined observations, by id."""
    undetermined_count: int


def load_day(workspace: Workspace, day: date | None = None) -> DaySummary:
    """Return the summary of `day`, or else of the latest day that has observations."""
    with workspace.open_herd() as herd, herd.open_transaction() as db:
        work_list = load_work_list(herd, day)
        ids = ticks.find_undetermined_ids(db, work_list.day, include_undated=day is None)
        return DaySummary(
            work_list,
            list_day := work_list.day or date.today(),
            ticks.load_ticked_cows(db, list_day),
            records.load_observations(db, ids[:_MAX_UNDETERMINED]),
            len(ids),
        )


def tick_cow(
    workspace: Workspace, cow: str, day: date, is_ticked: bool = True, farm: str = ""
) -> None:
    """Tick `cow` off the work list of `day`, or put her back on it."""
    with workspace.open_herd() as herd, herd.open_transaction(write=True) as db:
        ticks.set_tick(db, day, farm, cow, is_ticked)


def record_cmt(
    workspace: Workspace,
    cow: str,
    day: date,
    quarter: str,
    grade: str | None,
    farm: str = "",
    previous: str | None = None,
) -> None:
    """Store one quarter's CMT `grade` (`N`, `T`, `1`, `2` or `3`), or clear it with None.

    Args:
        previous: the grade that the user saw, or "" for none. None skips that check.

    Raises:
        ConflictError: if someone else has entered another grade since.
    """
    with workspace.open_herd() as herd, herd.open_transaction(write=True) as db:
        key = make_cow_key(cow, farm)
        tests = milk_tests.load_tests(db, day, day, [key.cow]).get(key, ())
        stored = {test.quarter: test.text for test in tests if test.is_cmt_result}.get(quarter, "")
        if previous is not None and stored not in (previous, grade or ""):
            raise ConflictError(
                f"Someone else has just entered {stored or 'nothing'} for {quarter} of cow {cow}. "
                "Tap your result again to replace it."
            )
        milk.set_cmt(herd, cow, farm, day, quarter, grade)


def watch_directory(workspace: Workspace, directory: str, **options: Any) -> None:
    """Run `watch` on `directory` with the model in use, until the process ends."""
    watch(
        directory,
        workspace.herd_path,
        workspace.directory / "report",
        model=workspace.get_active_model(),
        overrides=workspace.overrides,
        **options,
    )
