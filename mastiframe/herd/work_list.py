"""The work list of a herd file: a day's suspects, with what the file knows of each cow."""

import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import date

from mastiframe.domain.clocks import shift_day
from mastiframe.domain.events import compute_cow_status
from mastiframe.domain.milk_tests import get_day
from mastiframe.domain.observations import Observation
from mastiframe.domain.work_list import (
    REPEAT_DAYS,
    WorkItem,
    WorkList,
    build_work_list,
    find_earlier_alert,
    group_results_by_cow,
)
from mastiframe.herd.repository import cows, events, milk_tests, queries, records
from mastiframe.herd.service import DAY_S, Herd


def load_work_list(
    herd: Herd, day: date | None = None, included: Mapping[int, Observation] | None = None
) -> WorkList:
    """Return the cows that were suspect on `day`, by default the latest, in any run.

    `included` are stored observations by id, whose current suspects are listed whatever their
    day. Without it those are, for the latest day, the suspects added within 24 hours.
    """
    with herd.open_transaction() as db:
        if included is None:
            latest_day = queries.find_latest_day(db)
            day, included = day or latest_day, {}
            if day == latest_day:
                recent_ids = queries.find_recent_suspects(db, day, time.time() - DAY_S)
                included = records.load_as_judged(db, recent_ids)
        keys = queries.find_suspects_on_day(db, day) if day else []
        stored = {**records.load_as_judged(db, set(keys) - included.keys()), **included}
        id_by_object = {id(record): key for key, record in stored.items()}
        items = build_work_list(group_results_by_cow(stored.values())).items
        test_day = day or date.today()
        cow_ids = {item.cow_key.cow for item in items}
        events_by_cow = events.load_events(db, cow_ids)
        tests_by_cow = milk_tests.load_tests(db, test_day, test_day, cow_ids)
        has_farms = len(cows.list_named_farms(db)) > 1

        def complete_item(item: WorkItem) -> WorkItem:
            key = item.cow_key
            tests = tests_by_cow.get(key, ())
            cmt = {t.quarter: t.text for t in tests if t.quarter and t.is_cmt_result}
            record_ids = [id_by_object[id(record)] for record in item.suspects]
            item = replace(item, cmt=cmt, record_ids=record_ids)
            if not item.observation.is_known:
                return item
            cow_events = events_by_cow.get(key, ())
            # The list is worked today, so only the days in milk are those of its own day.
            status = compute_cow_status(cow_events, date.max)
            days_in_milk = compute_cow_status(cow_events, test_day).days_in_milk
            alert_day = get_day(item.observation.clock) or test_day
            cow = cows.CowFilter(key.cow, key.farm if has_farms else None)
            alert_days = cows.load_alert_days(db, cow, shift_day(alert_day, -REPEAT_DAYS))
            return replace(
                item,
                since=find_earlier_alert(item.suspects, alert_days),
                has_history=item.observation.clock is not None,
                status=replace(status, days_in_milk=days_in_milk),
            )

        items = list(map(complete_item, items))
    sold = [item for item in items if item.status.is_sold]
    return WorkList(day, [item for item in items if not item.status.is_sold], sold)
