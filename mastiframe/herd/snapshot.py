"""What a report shows from the herd file, beyond the observations themselves."""

import time
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import date, timedelta
from sqlite3 import Connection

from mastiframe.domain.clocks import shift_day
from mastiframe.domain.history import Visit
from mastiframe.domain.identity import CowKey
from mastiframe.domain.milk_tests import TestsByCow
from mastiframe.domain.observations import Observation, Verdict, sort_by_urgency
from mastiframe.domain.view_merging import merge_views
from mastiframe.domain.work_list import WorkList, find_latest_day
from mastiframe.herd.milk_status import MilkStatus, compute_status
from mastiframe.herd.rejudging import VisitWindow
from mastiframe.herd.repository import events, milk_tests, queries, records
from mastiframe.herd.service import DAY_S, Herd
from mastiframe.herd.work_list import load_work_list


@dataclass(frozen=True)
class HerdSnapshot:
    work_list: WorkList
    observations: Sequence[Observation]
    """The run's records, and the suspect cows' others of the list's day, with pictures."""
    visits: Sequence[Visit]
    """The stored visits of the `herd.history_days` up to the list's day."""
    tests: TestsByCow
    sold_cows: Set[CowKey]

    def compute_milk_status(self, observation: Observation) -> MilkStatus | None:
        """Return the status of the observation's side, or None if it has no test."""
        tests = self.tests.get(observation.cow_key) if observation.is_known else None
        return compute_status(tests, observation.side) if tests else None


def _load_suspects_day(
    db: Connection, stored: Mapping[int, Observation], day: date
) -> dict[int, Observation]:
    """Return the records of `day`, beyond `stored`, of the cows that either makes suspect."""
    suspects = records.load_as_judged(
        db, set(queries.find_suspects_on_day(db, day)) - stored.keys()
    )
    cows = {
        record.cow_key
        for record in (*stored.values(), *suspects.values())
        if record.is_known and record.verdict == Verdict.SUSPECT
    }
    keys = set(queries.find_cows_on_day(db, {cow.cow for cow in cows}, day)) - stored.keys()
    others = records.load_as_judged(db, keys).items()
    return suspects | {key: o for key, o in others if o.is_known and o.cow_key in cows}


def load_snapshot(
    herd: Herd, stored: Mapping[int, Observation], window: VisitWindow | None = None
) -> tuple[list[Observation], HerdSnapshot]:
    """Return `stored`, sorted and with pictures, and its context. `window` saves a query."""
    day = find_latest_day(stored.values())
    last_day = day or date.today()
    since, end = (
        str(shift_day(last_day, -herd.config.herd.history_days)),
        str(shift_day(last_day, 1)),
    )
    with herd.open_transaction() as db:
        others = _load_suspects_day(db, stored, last_day) if day else {}
        observations = records.attach_pictures(db, {**stored, **others})
        work_list = load_work_list(herd, day, {**stored, **others})
        if not (window and window.since == since and window.before <= end):
            window = VisitWindow(since, since, ())
        visits = [*window.visits, *records.load_visits(db, window.before, end)]
        tests, sold_cows = milk_tests.load_tests(db), events.list_sold_cows(db)
    max_interval = timedelta(minutes=herd.config.join_minutes)
    results = merge_views(sort_by_urgency(observations[: len(stored)]), max_interval)
    return results, HerdSnapshot(work_list, observations, visits, tests, sold_cows)


def load_current_observations(herd: Herd) -> dict[int, Observation]:
    """Return the latest day's observations, and each side's last to arrive within 24 hours.

    The second kind keeps a file with a wrong clock, or none, from going unseen.
    """
    with herd.open_transaction() as db:
        keys = queries.find_current(db, queries.find_latest_day(db), time.time() - DAY_S)
        return records.load_as_judged(db, keys)
