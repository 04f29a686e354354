"""The `left_right` rule: compares each quarter, and the side's maximum, with its opposite."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import chain, permutations
from statistics import median

from mastiframe import Decision, History, Observation, Verdict, Visit
from mastiframe.sdk import (
    OPPOSITE_SIDE,
    WET_ADVICE,
    Basis,
    Comparison,
    Quarter,
    View,
    block_on_wet_reference,
    compute_interval,
    format_temperature_difference,
)

from .base_rule import TemperatureRule, group_comparable
from .quantities import VALUE_GETTERS, combine_comparisons, get_error_bounds

_MIN_NEGATIVE_VISIT_COUNT = 2
_WET_FACTOR = 2.5
_MIN_ASYMMETRY_C = 0.4
"""A smaller median difference between the sides is treated as noise."""
_MIN_FACING = 0.25
_MIN_CROSSED_GAIN_C = 0.5
_HOT_SPOT_FACTOR = 2
"""From behind, a peak this many thresholds above the opposite peak blocks `normal`."""

_SYMMETRY_REASON = "That alone cannot clear her, since both sides may be inflamed."
_SAME_DIRECTION_REASON = (
    "She faces the same way in both pictures, so this one is mirrored or named for the wrong "
    "side: test both of its quarters."
)


def _get_quantity(quarter: Quarter) -> str:
    return "fore_c" if quarter.is_fore else "rear_c"


def _is_facing_same_way(observation: Observation, other: Observation) -> bool:
    """Whether one side view is mirrored, so that its fore and rear quarter are exchanged."""
    first, second = (o.features.get("udder_facing", 0) for o in (observation, other))
    if first * second >= 0 or len(observation.quarters) + len(other.quarters) < 4:
        return False
    (fore_c, rear_c), values = observation.quarters.values(), [*other.quarters.values()]
    straight_c, crossed_c = (abs(fore_c - a) + abs(rear_c - b) for a, b in (values, values[::-1]))
    is_evident = min(abs(first), abs(second)) >= _MIN_FACING
    return is_evident or straight_c - crossed_c > _MIN_CROSSED_GAIN_C


def _is_mirrored(observation: Observation, other: Observation) -> bool:
    return observation.features.get("udder_facing", 0) < 0 and _is_facing_same_way(
        observation, other
    )


@dataclass
class _Pair:
    """A side, its opposite, and the cow's earlier visits."""

    observation: Observation
    other: Observation
    visits: Sequence[Visit]
    history: History


@dataclass
class LeftRight(TemperatureRule):
    """A bilateral infection is symmetric, so this rule never gives `normal`."""

    left_right_c: float
    pair_minutes: float
    rear_pair_c: float = 0.75
    uses_peers = True

    def decide(
        self, observations: Sequence[Observation], history: History
    ) -> list[Decision | None]:
        pairs = [*self._find_pairs(observations), *self._find_rear_pairs(observations)]
        visits_by_cow = defaultdict(list)
        for visit in history.visits if pairs and history.tested else ():
            visits_by_cow[visit.cow_key].append(visit)
        decisions = {}
        for observation, other in pairs:
            visits = visits_by_cow[observation.cow_key] if observation.is_known else []
            if comparisons := list(self._compare_pair(_Pair(observation, other, visits, history))):
                decision = combine_comparisons(comparisons)
                if _is_mirrored(observation, other):
                    reason = f" {_SAME_DIRECTION_REASON}" * (decision.verdict == Verdict.SUSPECT)
                    decision = replace(
                        decision, reason=decision.reason + reason, is_quarter_known=False
                    )
                decisions[id(observation)] = decision
        return [decisions.get(id(observation)) for observation in observations]

    def _find_rear_pairs(
        self, observations: Sequence[Observation]
    ) -> Iterator[tuple[Observation, ...]]:
        """Yield the two sides of one picture, which need neither a cow's name nor a time."""
        by_files = defaultdict(list)
        for observation in observations:
            if observation.view == View.REAR and observation.files and observation.quarters:
                by_files[observation.files].append(observation)
        for sides in by_files.values():
            yield from (pair for pair in permutations(sides, 2) if pair[0].side != pair[1].side)

    def _find_pairs(self, observations: Sequence[Observation]) -> Iterator[tuple[Observation, ...]]:
        """Yield each side with the opposite side's nearest reading, a non-doubtful one first."""
        max_interval, is_doubtful = timedelta(minutes=self.pair_minutes), self.judge.is_doubtful
        for group in group_comparable(observations):
            sides = defaultdict(list)
            for observation in group:
                if observation.side and observation.is_known:
                    sides[observation.cow_key].append(observation)
            for observation in chain.from_iterable(sides.values()):
                candidates = [
                    (is_doubtful(other), interval, other.udder_c, index, other)
                    for index, other in enumerate(sides[observation.cow_key])
                    if other.side != observation.side and observation.time and other.time
                    if (interval := compute_interval(observation.time, other.time)) <= max_interval
                ]
                if candidates:
                    yield observation, min(candidates)[-1]

    def _compare_pair(self, pair: _Pair) -> Iterator[Comparison]:
        observation, other = pair.observation, pair.other
        udder_c, other_c = observation.features["udder_c"], other.features["udder_c"]
        is_doubtful = self.judge.is_doubtful(other)
        label = f"her other side's {other_c:.1f} °C"
        finding = f"The udder reads {udder_c:.1f} °C, "
        finding += format_temperature_difference(udder_c - other_c, label)
        if -(other.delta_c or 0) > self.cold_udder_c:
            return
        if self.judge.is_wet_beside(other, udder_c - self._get_wet_margin(observation)):
            # With a `reference` the block is dropped if the herd shows that side to be wet. A
            # herd that is warm today could show that falsely, so it must be very cold as well.
            is_very_cold = other_c < self.fever_c - _WET_FACTOR * self.cold_udder_c
            if not is_doubtful:
                comparison = block_on_wet_reference(f"{finding}.")
                yield replace(comparison, reference=other) if is_very_cold else comparison
            return
        # A blind quarter lowers its side's maximum, and from behind the maximum is a crease.
        has_blind_quarter = observation.cow_key in pair.history.blind_quarters
        if not (is_doubtful or has_blind_quarter or observation.view == View.REAR):
            basis = Basis("opposite", "This side", udder_c, "Her other side", other_c)
            yield self._test_difference(pair, ("udder_c", "udder_c"), finding, basis)
        # A quarter's statistic ignores cold patches, and a fever warms both sides alike, so a
        # doubtful side still serves here.
        is_crossed = _is_facing_same_way(observation, other)
        opposites = (
            [*other.quarters][::-1] if is_crossed else [q.opposite for q in observation.quarters]
        )
        for quarter, opposite in zip(observation.quarters, opposites, strict=True):
            if opposite in other.quarters:
                yield self._compare_quarters(pair, quarter, opposite)

    def _compare_quarters(self, pair: _Pair, quarter: Quarter, opposite: Quarter) -> Comparison:
        observation, other = pair.observation, pair.other
        value_c, other_c = observation.quarters[quarter], other.quarters[opposite]
        is_mirrored = _is_mirrored(observation, other)
        subject, reference = (f"{q.label} quarter" for q in (quarter, quarter.opposite))
        if is_mirrored:
            subject, reference = f"{quarter.side} quarter", "opposite quarter"
        finding = f"{'One' if is_mirrored else 'Her'} {subject} reads {value_c:.1f} °C, "
        label = f"the {reference} at {other_c:.1f} °C"
        finding += format_temperature_difference(value_c - other_c, label)
        if self._is_wet_quarter(pair, value_c, other_c):
            return block_on_wet_reference(f"{finding}.")
        basis = Basis("opposite", subject.capitalize(), value_c, reference.capitalize(), other_c)
        quantities = _get_quantity(quarter), _get_quantity(opposite)
        comparison = self._test_difference(pair, quantities, finding, basis)
        peak_c = observation.features.get(quarter.peak_feature, value_c)
        excess_c = peak_c - other.features.get(opposite.peak_feature, other_c)
        is_hot_spot = (
            observation.view == View.REAR and excess_c > _HOT_SPOT_FACTOR * self.rear_pair_c
        )
        if is_hot_spot and comparison.verdict != Verdict.SUSPECT:
            reason = (
                f"{finding}, but a spot of it is {excess_c:.2f} °C warmer than any there. "
                "Retake, or do a milk test."
            )
            comparison = replace(comparison, reason=reason, is_blocked=True)
        # The policy drops a comparison whose `reference` is doubted, even for a fever.
        reference_side = None if self.judge.is_doubtful(other) else other
        return replace(
            comparison, quarter=None if is_mirrored else quarter, reference=reference_side
        )

    def _get_wet_margin(self, observation: Observation) -> float:
        """Water rarely reaches only one rear quarter, so that needs a larger difference."""
        return self.cold_udder_c / 2 if observation.view == View.REAR else 0

    def _is_wet_quarter(self, pair: _Pair, value_c: float, other_c: float) -> bool:
        """Whether the opposite quarter is far colder although this side has no warmer maximum."""
        excess_c = pair.observation.features["udder_c"] - pair.other.features["udder_c"]
        cold_c = self.fever_c - 2 * self.cold_udder_c
        # If this quarter is cold too, the water has reached both, and unevenly.
        margin_c = self._get_wet_margin(pair.observation) if value_c >= cold_c else 0
        is_far_colder = value_c - other_c > self.cold_udder_c + margin_c
        return other_c < cold_c and is_far_colder and excess_c <= self.left_right_c

    def _estimate_asymmetry(self, pair: _Pair, quantity: str) -> float | None:
        """Return this side's median excess over the other at its negative milk tests, or None."""
        observation, get_value = pair.observation, VALUE_GETTERS[quantity]
        readings = {
            (visit.milking, visit.side): (visit, value_c)
            for visit in pair.visits
            if visit.kind == observation.kind and (value_c := get_value(visit)) is not None
            if not self.judge.is_doubtful(visit)
        }
        differences = [
            value_c - other[1]
            for (milking, side), (visit, value_c) in readings.items()
            if side == observation.side
            and pair.history.get_test_result(visit) is False
            and (other := readings.get((milking, OPPOSITE_SIDE.get(side))))
        ]
        return median(differences) if len(differences) >= _MIN_NEGATIVE_VISIT_COUNT else None

    def _test_difference(
        self, pair: _Pair, quantities: tuple[str, str], finding: str, basis: Basis
    ) -> Comparison:
        observation, other = pair.observation, pair.other
        difference = basis.value_c - basis.reference_c
        if difference > _MIN_ASYMMETRY_C:
            # Visits from before quarters were measured have only the sides' maxima.
            estimates = (self._estimate_asymmetry(pair, q) for q in (quantities[0], "udder_c"))
            asymmetry_c = next((value for value in estimates if value is not None), 0)
            if asymmetry_c > _MIN_ASYMMETRY_C:
                difference -= asymmetry_c
                basis = basis._replace(
                    reference=f"{basis.reference}, plus her usual difference",
                    reference_c=basis.reference_c + asymmetry_c,
                )
                finding += (
                    f". It was {asymmetry_c:.2f} °C warmer while her milk was clean, which leaves "
                    f"{difference:+.2f} °C"
                )
        (low, high), (other_low, other_high) = map(
            get_error_bounds, (observation, other), quantities
        )
        is_one_picture = observation.view == View.REAR and observation.files == other.files
        setting = "rear_pair_c" if is_one_picture else "left_right_c"
        comparison = self.judge.compare(
            observation,
            difference,
            (difference + low - other_high, difference + high - other_low),
            getattr(self, setting),
            finding,
            setting,
            conclusive=False,
            reference=other,
            basis=basis,
        )
        if self.judge.is_wet_beside(observation, other.features["udder_c"]):
            return comparison.withhold_normal(f"{finding}, so {WET_ADVICE}")
        return comparison.withhold_normal(f"{finding}. {_SYMMETRY_REASON}")
