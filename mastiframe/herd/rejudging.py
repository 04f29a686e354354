"""Judging stored observations by whole milkings, each against the history before it."""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from datetime import date
from functools import partial
from sqlite3 import Connection
from typing import Any, NamedTuple

from mastiframe.config.schema import Config
from mastiframe.domain.clocks import shift_day
from mastiframe.domain.events import CowStatus, EventKind, compute_cow_status
from mastiframe.domain.history import History, Visit
from mastiframe.domain.identity import CowKey
from mastiframe.domain.milk_tests import get_day, index_results_by_date
from mastiframe.domain.milkings import MAX_MILKING_DURATION, MAX_MILKING_PAUSE, milkings
from mastiframe.domain.observations import (
    Observation,
    Verdict,
    add_clock_warning,
    add_context_warning,
)
from mastiframe.herd.context import (
    VisitIndex,
    describe_displaced_history,
    describe_identity_conflicts,
    describe_unusable_history,
)
from mastiframe.herd.repository import events, milk_tests, queries, records
from mastiframe.pipeline.decision import decide_verdicts
from mastiframe.sdk.protocols import Rule
from mastiframe.sdk.temperature_rules import OPPOSITE_SIDE

_MAX_LOGGED_WARNINGS = 3
TREATMENT_DAYS = 7
"""For how long after a treatment a cow's visits are no part of her baseline."""
_MAX_PLAUSIBLE_GAP_DAYS = 240
"""A longer gap to her stored visits is more likely a wrong year than a dry period."""

log = logging.getLogger("mastiframe")


class VisitWindow(NamedTuple):
    """The bounds and the result of a query for history, which takes seconds for a large herd."""

    since: str
    before: str
    visits: Sequence[Visit]


class _Milking(NamedTuple):
    """One farm's milking, or else observations with no usable time, which have no `start`."""

    observations: Mapping[int, Observation]
    start: date | None
    farm: str
    visits: Sequence[Visit]
    """The history before `start`, of every farm."""
    statuses: Mapping[CowKey, CowStatus]
    """On the day of `start`, of those cows in `observations` that have events."""


def _drop_earlier_lactations(
    visits: Sequence[Visit], statuses: Mapping[CowKey, CowStatus]
) -> Sequence[Visit]:
    first_day = visits[0].milking if visits else None
    starts = {cow: str(status.baseline_start) for cow, status in statuses.items()}
    if not (starts := {cow: start for cow, start in starts.items() if start > (first_day or "")}):
        return visits
    return [visit for visit in visits if (visit.milking or "9") >= starts.get(visit.cow_key, "")]


def _select_missing_sides(
    milking: Iterable[Observation], undated: Iterable[Observation]
) -> list[Observation]:
    """Return those of `undated` that may be the missing side of a cow in `milking`."""
    sides = {(record.cow_key, record.side) for record in milking}
    return [
        record
        for record in undated
        if (record.cow_key, record.side) not in sides
        and (record.cow_key, OPPOSITE_SIDE.get(record.side)) in sides
    ]


def _find_nearby(db: Connection, observations: Iterable[Observation]) -> set[int]:
    """Return the records that may share a milking with one of `observations`."""
    margin = MAX_MILKING_DURATION + MAX_MILKING_PAUSE
    return {key for group in milkings(observations) for key in queries.find_near(db, group, margin)}


def _group_milkings(stored: Mapping[int, Observation]) -> list[dict[int, Observation]]:
    id_by_object = {id(record): key for key, record in stored.items()}
    return [{id_by_object[id(o)]: o for o in milking} for milking in milkings(stored.values())]


def load_whole_milkings(db: Connection, keys: Sequence[int]) -> list[dict[int, Observation]]:
    """Return the milkings that the records `keys` of one `MilkingKey` now form, with any others."""
    members = records.load_observations(db, keys)
    if not (nearby_ids := _find_nearby(db, members.values())):
        return [members] if members else []
    is_table = bool(members[keys[0]].line)
    others = records.load_observations(db, nearby_ids - members.keys()).items()
    stored = members | {key: o for key, o in others if bool(o.line) == is_table}
    return [group for group in _group_milkings(stored) if not group.keys().isdisjoint(members)]


class MilkingJudge:
    """Gives the verdicts of one transaction, and stores `settings` with them."""

    def __init__(
        self, db: Connection, rules: Mapping[str, Rule], settings: Mapping[str, Any], config: Config
    ) -> None:
        self.db, self.settings_id = db, records.store_settings(db, settings)
        self.min_visits: int | None = settings["rule"].get("min_visits")
        """How many milkings make a baseline, or None if no rule uses one."""
        self.history_days, self.match_days = config.herd.history_days, int(config.data.match_days)
        self._decide = partial(decide_verdicts, rules, join_minutes=config.join_minutes)
        self.events = events.load_events(db)
        self.last_window: VisitWindow | None = None

    def judge_milkings(
        self,
        incoming: Mapping[int, Observation],
        related: Mapping[int, Observation],
        related_labels: Iterable[str | None],
    ) -> dict[int, Observation]:
        """Judge the milkings of `incoming` and `related`; return `incoming` and new suspects.

        `related` may have been replaced, so `related_labels` gives their `milking` columns.
        """
        recent_undated, partners = self._find_undated_pairs(incoming)
        related = {**related, **partners}
        related_labels = [*related_labels, *queries.load_milking_labels(self.db, partners).values()]
        # A table's rows and a camera's observations have different rules.
        is_table = any(record.line for record in incoming.values())
        other_ids = _find_nearby(self.db, [*incoming.values(), *related.values()]) | related.keys()
        others = records.load_observations(self.db, other_ids - incoming.keys()).items()
        stored = {key: o for key, o in others if bool(o.line) == is_table} | dict(incoming)
        undated = {key: record for key, record in stored.items() if record.clock is None}
        incoming_undated = [record for key, record in undated.items() if key in incoming]
        decided = self._judge_milking(undated, []) if undated else {}
        for milking in self._select_changed_milkings(stored, incoming.keys(), related_labels):
            missing_sides = _select_missing_sides(milking.values(), recent_undated)
            decided |= self._judge_milking(milking, incoming_undated + missing_sides)
        results = {
            key: record
            for key, record in decided.items()
            if key in incoming or record.verdict == Verdict.SUSPECT != stored[key].verdict
        }
        counts = Counter(text for record in results.values() for text in record.context_warnings)
        for text, count in counts.most_common(_MAX_LOGGED_WARNINGS):
            log.warning("%d of the observations cannot be normal: %s", count, text)
        return results

    def judge_again(self, milking: Mapping[int, Observation], first: float, last: float) -> None:
        """Judge one result of `load_whole_milkings`, which was added from `first` to `last`."""
        undated_ids = queries.find_undated(self.db, first - MAX_MILKING_PAUSE.total_seconds(), last)
        undated = records.load_observations(self.db, set(undated_ids) - milking.keys()).values()
        self._judge_milking(milking, _select_missing_sides(milking.values(), undated))

    def _find_undated_pairs(
        self, incoming: Mapping[int, Observation]
    ) -> tuple[list[Observation], dict[int, Observation]]:
        """Return recent runs' undated records, and the dated other sides of those in `incoming`."""
        since = time.time() - MAX_MILKING_PAUSE.total_seconds()
        undated_ids = set(queries.find_undated(self.db, since)) - incoming.keys()
        partner_ids = {
            key
            for record in incoming.values()
            if record.is_known and record.clock is None and record.side in OPPOSITE_SIDE
            for key in queries.find_last_added(
                self.db, record.cow_key, OPPOSITE_SIDE[record.side], since
            )
        }
        undated = list(records.load_observations(self.db, undated_ids).values())
        return undated, records.load_observations(self.db, partner_ids - incoming.keys())

    def _select_changed_milkings(
        self,
        stored: Mapping[int, Observation],
        new_ids: Set[int],
        related_labels: Iterable[str | None],
    ) -> list[dict[int, Observation]]:
        """Return the milkings that gain or lose a record, or that such a milking is split into."""
        groups = _group_milkings(stored)
        labels = queries.load_milking_labels(self.db, stored)
        new_labels = (labels[key] for group in groups if new_ids & group.keys() for key in group)
        changed_labels = {*new_labels, *related_labels} - {None}
        changed_ids = new_ids | {key for key, label in labels.items() if label in changed_labels}
        return [group for group in groups if not changed_ids.isdisjoint(group)]

    def _judge_milking(
        self, stored: Mapping[int, Observation], undated: Sequence[Observation]
    ) -> dict[int, Observation]:
        """Judge and update the records of a `_Milking`."""
        start = min((record.clock for record in stored.values() if record.clock), default=None)
        farm, label, visits = next(iter(stored.values())).cow_key.farm, None, []
        if start:
            since, label = str(shift_day(start, -self.history_days)), start.isoformat()
            visits = records.load_visits(self.db, since, label)
            self.last_window = VisitWindow(since, label, visits)
        day = get_day(start) or date.today()
        cows = self.events.keys() & {
            record.cow_key for record in stored.values() if record.is_known
        }
        statuses = {cow: compute_cow_status(self.events[cow], day) for cow in cows}
        milking = _Milking(
            stored, start, farm, _drop_earlier_lactations(visits, statuses), statuses
        )
        conflicts = describe_identity_conflicts(self.db, stored)
        warnings = self._describe_lost_history(milking) | conflicts
        warned = {key: add_context_warning(stored[key], text) for key, text in warnings.items()}
        observations = list(map(add_clock_warning, {**stored, **warned}.values()))
        history = self._build_history(milking, start, milking.visits)
        results = self._decide(observations, history, undated=undated)
        decided = dict(zip(stored, results, strict=True))
        records.set_verdicts(self.db, decided, label, self.settings_id, conflicts.keys())
        return decided

    def _build_history(
        self, milking: _Milking, end: date | None, visits: Sequence[Visit]
    ) -> History:
        """Return `visits`, with the milk tests and treatments up to the day `end`."""
        blind = {c: s.blind_quarters for c, s in milking.statuses.items() if s.blind_quarters}
        if end is None:
            return History(blind_quarters=blind)
        since, until = shift_day(end, -self.history_days - self.match_days), shift_day(end, 0)
        tested = index_results_by_date(
            milk_tests.load_tests(self.db, since, until), self.match_days
        )
        # A treated cow was ill, so those days count as if her milk had tested positive.
        tested |= {
            (cow, side, str(shift_day(event.day, offset))): True
            for cow in milking.statuses
            for event in self.events[cow]
            if event.kind == EventKind.TREATED and since <= event.day <= until
            for offset in range(-self.match_days, TREATMENT_DAYS + 1)
            for side in (None, *OPPOSITE_SIDE)
        }
        if records.list_farms(self.db) != {milking.farm}:
            visits = [visit for visit in visits if visit.cow_key.farm == milking.farm]
        return History(visits, tested, blind_quarters=blind)

    def _describe_lost_history(self, milking: _Milking) -> dict[int, str]:
        if not self.min_visits:
            return {}
        stored, index = milking.observations, VisitIndex(milking.visits, self.min_visits)
        warnings = {key: describe_unusable_history(record, index) for key, record in stored.items()}
        # No comparison is lost if another view of the same side has a baseline.
        compared = {(o.cow_key, o.side) for o in stored.values() if index.has_baseline(o)}
        warnings |= {key: None for key, o in stored.items() if (o.cow_key, o.side) in compared}
        has_baselines = milking.farm in index.farms_with_baselines
        for keys, displaced in self._find_displaced_visits(milking, has_baselines):
            displaced = _drop_earlier_lactations(displaced, milking.statuses)
            index = VisitIndex(displaced, self.min_visits)
            unaffected = self._find_unaffected(milking, displaced)
            for key in keys:
                if not (key in unaffected and index.has_baseline(stored[key])):
                    warnings[key] = warnings[key] or describe_displaced_history(stored[key], index)
        return {key: warning for key, warning in warnings.items() if warning}

    def _find_unaffected(self, milking: _Milking, displaced: Sequence[Visit]) -> set[int]:
        """Return the ids whose verdict is no worse with the history `displaced`.

        A dry period or a late upload then clears them, and a wrong clock still hides nothing.
        """
        stored, start, _, visits, _ = milking
        displaced = [visit for visit in displaced if visit.milking]  # others are not judged yet
        if not (start and displaced):
            return set()
        last_day = date.fromisoformat(displaced[-1].milking[:10])
        if abs(start.toordinal() - last_day.toordinal()) > _MAX_PLAUSIBLE_GAP_DAYS:
            return set()
        observations = list(stored.values())
        actuals = self._decide(observations, self._build_history(milking, start, visits))
        others = self._decide(observations, self._build_history(milking, last_day, displaced))
        return {
            key
            for key, actual, other in zip(stored, actuals, others, strict=True)
            if other.verdict in (actual.verdict, Verdict.NORMAL)
            or actual.verdict == Verdict.SUSPECT
        }

    def _find_displaced_visits(
        self, milking: _Milking, has_baselines: bool
    ) -> Iterator[tuple[Iterable[int], Sequence[Visit]]]:
        """Yield ids, and visits that would be their history if their clock were wrong.

        Those are the visits beyond a gap longer than `history_days`, unless the farm
        `has_baselines`, and later visits that were stored before them.
        """
        (stored, start, farm, visits, _), db, days = milking, self.db, self.history_days
        farm_visits = (visit for visit in visits if visit.cow_key.farm == farm)
        first_day = next((date.fromisoformat(v.milking[:10]) for v in farm_visits), start)
        since = str(shift_day(start, -days)) if start else str(date.max)
        previous_day = queries.find_last_visit_day(db, since, farm if start else None)
        is_gap = previous_day and (not first_day or previous_day < shift_day(first_day, -days))
        if previous_day and is_gap and not has_baselines:
            bounds = str(shift_day(previous_day, -days)), str(shift_day(previous_day, 1))
            yield stored, records.load_visits(db, *bounds)
        if start is None:
            return
        end = max(record.clock.isoformat() for record in stored.values() if record.clock)
        if (following := queries.find_next_visit(db, end, farm)) is None:
            return
        next_day, next_added = following
        is_far = next_day > shift_day(start, days) and not has_baselines
        keys = list(stored) if is_far else queries.select_added_after(db, stored, next_added)
        if keys:
            later_visits = records.load_visits(db, str(next_day), str(shift_day(next_day, days)))
            yield keys, [*visits, *later_visits]
