"""Estimates each side's baseline from earlier visits, excluding those that may show an illness."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from statistics import median
from typing import NamedTuple

from mastiframe import History, Judge, Visit
from mastiframe.sdk import OPPOSITE_SIDE, SideKey, estimate_milking_levels, make_value_getter

_ANCHOR_VISIT_COUNT = 10


class Baseline(NamedTuple):
    value_c: float
    visit_count: int


class BaselineLearner:
    """Baselines of the quantity `field`, from the non-doubtful visits of one `kind`."""

    def __init__(
        self, history: History, kind: str, judge: Judge, min_visits: int, min_cows: int, field: str
    ) -> None:
        self._get_value, self._min_visits = make_value_getter(field), min_visits
        get_value, is_doubtful = self._get_value, judge.is_doubtful
        visits = [
            visit
            for visit in history.visits
            if visit.kind == kind and get_value(visit) is not None and not is_doubtful(visit)
        ]
        self.unsuspected: list[Visit] = []
        """Visits that neither a rule nor a milk test suspects."""
        self.test_negative: list[Visit] = []
        """Visits with a negative milk test, whatever their verdicts."""
        for visit in visits:
            is_positive = history.get_test_result(visit) if history.tested else None
            if is_positive is False:
                self.test_negative.append(visit)
            if is_positive is False or (is_positive is None and visit.verdict != "suspect"):
                self.unsuspected.append(visit)
        self._levels = levels = estimate_milking_levels(visits, field, min_cows)
        self.sides_without_level = {(v.cow_key, v.side) for v in visits if v.milking not in levels}
        """Sides with a visit in a milking of no more than `min_cows` cows."""

    @cached_property
    def cleared(self) -> list[Visit]:
        """Visits that a rule or a milk test cleared."""
        test_negative = set(self.test_negative)
        return [v for v in self.unsuspected if v.verdict == "normal" or v in test_negative]

    def learn_baselines(
        self, visits: Iterable[Visit], levels: Mapping[str, float] | None = None
    ) -> dict[SideKey, Baseline]:
        """Return each side's baseline, relative to `levels` by milking if they are given."""
        series: dict[SideKey, dict[str, float]] = defaultdict(dict)
        for visit in visits:
            level = 0 if levels is None else levels.get(visit.milking)
            if level is not None and (value := self._get_value(visit)) is not None:
                values, value = series[visit.cow_key, visit.side], value - level
                # Of several readings in one milking the coldest counts, whatever their order.
                if values.setdefault(visit.milking, value) > value:
                    values[visit.milking] = value
        baselines = {}
        for side_key, values_by_milking in series.items():
            if len(samples := list(values_by_milking.values())) >= self._min_visits:
                # The median would follow a slow rise, so the oldest visits bound it.
                value_c = min(median(samples), median(samples[:_ANCHOR_VISIT_COUNT]))
                baselines[side_key] = Baseline(value_c, len(samples))
        return baselines

    def learn_within_herd(self, natural_c: float) -> dict[SideKey, Baseline]:
        """Return each side's baseline relative to the levels of its milkings."""
        baselines = self.learn_baselines(self.unsuspected, self._levels)
        negative_baselines = self.learn_baselines(self.test_negative, self._levels)
        # An illness may predate the first visit, so a baseline is capped at `natural_c` unless
        # negative milk tests confirm a higher one.
        capped = {}
        for (cow_key, side), baseline in baselines.items():
            other_side = baselines.get((cow_key, OPPOSITE_SIDE.get(side)), baseline)
            ceiling_c = min(0, other_side.value_c) + natural_c
            if negative_baseline := negative_baselines.get((cow_key, side)):
                ceiling_c = max(ceiling_c, negative_baseline.value_c)
            capped[cow_key, side] = Baseline(min(baseline.value_c, ceiling_c), baseline.visit_count)
        return capped
