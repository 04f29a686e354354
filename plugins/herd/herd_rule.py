"""The base class of the rules that estimate a milking's weather from its other cows."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from math import inf
from statistics import median

from mastiframe import Decision, History, Observation, Verdict
from mastiframe.sdk import (
    Basis,
    Comparison,
    CowKey,
    PeerReadings,
    View,
    describe_measurement,
    is_above_limit,
)

from .base_rule import MIN_PEER_COUNT, TemperatureRule, group_comparable
from .quantities import (
    SIDE_QUANTITIES,
    combine_comparisons,
    describe_difference,
    get_error_bounds,
    get_label,
    get_quarter,
    get_value,
    list_quantities,
)

_SPREAD_FACTOR = 3
"""A quarter is suspect only this many of the herd's standard deviations above its reference."""
_MAX_SPREAD_C = 0.5
"""A herd whose quarters vary more than this could hide an inflamed one, and clears none."""
_HERD_RISE_C = 1.0
"""A rise of the whole herd's udders beyond this is not assumed to be weather."""
_RECENT_MILKING_COUNT = 10


class MilkingLevel:
    """The level of `read_value` among `references`, excluding the compared cow."""

    def __init__(
        self, references: Sequence[Observation], read_value: Callable[[Observation], float | None]
    ) -> None:
        readings = defaultdict(list)
        for reference in references:
            if (value := read_value(reference)) is not None:
                readings[reference.method].append(((reference.cow_key, reference.side), value))
        self._pooled = PeerReadings(item for items in readings.values() for item in items)
        self._by_method = {
            method: PeerReadings(items) for method, items in readings.items() if len(readings) > 1
        }

    @cached_property
    def spread_c(self) -> float:
        """A robust standard deviation of the pooled values."""
        return self._pooled.estimate_spread()

    def count_peers(self, observation: Observation) -> int:
        return self._pooled.count_cows(observation.cow_key)

    def estimate_level(self, observation: Observation) -> float:
        """Return the lower of the pooled level and the level of `observation.method`.

        A model with a cold bias must not mask a rise, and suspects with corrected outlines must
        not be compared only with each other.
        """
        cow_key = observation.cow_key
        level = self._pooled.estimate_level(cow_key)
        peers = self._by_method.get(observation.method)
        if peers and peers.count_cows(cow_key) >= MIN_PEER_COUNT:
            return min(level, peers.estimate_level(cow_key))
        return level


@dataclass
class HerdRule(TemperatureRule):
    """Compares the side's maximum and each quarter, minus the eye if there is one."""

    min_cows: int
    threshold_c: float

    def compare_group(
        self,
        group: Sequence[Observation],
        quantity: str,
        references: Sequence[Observation],
        history: History,
    ) -> Iterator[tuple[Observation, Comparison]]:
        """Yield each member of `group` that has a reference for `quantity`, with the result."""
        raise NotImplementedError

    def decide(
        self, observations: Sequence[Observation], history: History
    ) -> list[Decision | None]:
        decisions: dict[int, Decision] = {}
        for group in group_comparable(observations):
            references = self._select_references(group)
            doubts = self._find_herd_doubts(references, history)
            for member, result in self._compare_members(group, references, history):
                quantity = "udder_c" if member.delta_c is None else "delta_c"
                value = member.features[quantity]
                for doubted_quantity, floor_c, doubt in doubts:
                    if doubted_quantity == quantity and is_above_limit(value, floor_c):
                        result = result.block_normal(f"{describe_measurement(member)} {doubt}")
                decisions[id(member)] = result
        return [decisions.get(id(observation)) for observation in observations]

    def _compare_members(
        self, group: Sequence[Observation], references: Sequence[Observation], history: History
    ) -> Iterator[tuple[Observation, Comparison]]:
        """Yield each member with the combined result of its quantities."""
        members_by_quantity = defaultdict(list)
        for member in group:
            for quantity in list_quantities(member):
                members_by_quantity[quantity].append(member)
        results: dict[int, list[Comparison]] = defaultdict(list)
        for quantity in sorted(members_by_quantity, key=lambda name: name not in SIDE_QUANTITIES):
            members = members_by_quantity[quantity]
            for member, result in self.compare_group(members, quantity, references, history):
                results[id(member)].append(result)
        for member in group:
            comparisons = results[id(member)]
            if comparisons and comparisons[0].quarter and member.view != View.REAR:
                # Without the side's maximum, a part of the side was not compared.
                comparisons = [c for c in comparisons if c.verdict == Verdict.SUSPECT]
            if comparisons := [c for c in comparisons if c.setting == comparisons[0].setting]:
                yield member, combine_comparisons(comparisons)

    def _select_references(self, group: Sequence[Observation]) -> list[Observation]:
        """Exclude doubted readings, and unidentified files, which may all show one cow."""
        usable = [o for o in group if o.is_known and not self.judge.is_doubtful(o)]
        warmest_c: dict[CowKey, float] = {}
        for observation in usable:
            key = observation.cow_key
            warmest_c[key] = max(observation.features["udder_c"], warmest_c.get(key, -inf))
        return [o for o in usable if not self.judge.is_wet_beside(o, warmest_c[o.cow_key])]

    def _find_herd_doubts(
        self, references: Sequence[Observation], history: History
    ) -> list[tuple[str, float, str]]:
        """Return (quantity, value above which it is not cleared, reason) for a herd-wide rise.

        Comparing cows with each other cannot reveal an outbreak in most of them.
        """
        if len({reference.cow_key for reference in references}) < MIN_PEER_COUNT:
            return []
        kind, methods = references[0].kind, {reference.method for reference in references}
        healthy_visits = (
            visit
            for visit in reversed(history.visits)
            if visit.kind == kind
            and visit.udder_c is not None
            and (visit.verdict == "normal" or history.get_test_result(visit) is False)
        )
        recent_visits = list(islice(healthy_visits, _RECENT_MILKING_COUNT * len(references)))
        udder_c = median(reference.features["udder_c"] for reference in references)
        deltas = [r.delta_c for r in references if r.delta_c is not None]
        advice = "or an outbreak. Test the milk of a few cows."

        def compute_rise(quantity: str, level: float, is_same_method: bool) -> float | None:
            visits = (v for v in recent_visits if not is_same_method or v.method in methods)
            values = [value for v in visits if (value := getattr(v, quantity)) is not None]
            return level - median(values) if len(values) >= self.min_cows else None

        doubts, rise_c = [], compute_rise("udder_c", udder_c, is_same_method=False)
        if deltas and is_above_limit(delta_c := median(deltas), self.threshold_c):  # noqa: SIM102
            if rise_c is None or rise_c > self.threshold_c / 2:
                reason = (
                    "Most udders of this milking are warmer than the eye, typically by "
                    f"{delta_c:.2f} °C. That may be wind on the eyes, {advice}"
                )
                doubts.append(("delta_c", self.threshold_c, reason))
        if rise_c is None and is_above_limit(udder_c, self.judge.fever_c - self.threshold_c):
            reason = (
                f"Most udders of this milking are hot, typically {udder_c:.1f} °C, and her eye "
                f"was not seen. That may be the weather, {advice}"
            )
            doubts.append(("udder_c", -inf, reason))
        # A change of model shifts a whole milking, so only visits of these methods count here.
        rise_c = compute_rise("udder_c", udder_c, is_same_method=True)
        if rise_c is not None and rise_c > _HERD_RISE_C:
            reason = (
                f"Most udders of this milking are warmer than usual, typically by {rise_c:.2f} °C. "
                f"That may be the weather, {advice}"
            )
            doubts.append(("udder_c", udder_c - rise_c, reason))
            delta_rise_c = compute_rise("delta_c", delta_c, is_same_method=True) if deltas else None
            if delta_rise_c is not None and delta_rise_c > self.threshold_c:
                doubts.append(("delta_c", delta_c - delta_rise_c, reason))
        return doubts

    def compare_value(
        self,
        observation: Observation,
        quantity: str,
        reference_c: float,
        reference_label: str,
        setting: str,
        reference_error: tuple[float, float],
        level: MilkingLevel | None = None,
    ) -> Comparison | None:
        """`reference_error` is added to the lower and upper bound of the difference.

        A quarter's reading depends on the cow's stance, so its bounds also allow for the spread
        of `level`. Return None if that is too wide to clear it, unless it is suspect.
        """
        value, quarter = get_value(observation, quantity), get_quarter(observation, quantity)
        difference, limit_c = value - reference_c, getattr(self, setting)
        errors = zip(get_error_bounds(observation, quantity), reference_error, strict=True)
        bounds = [difference + error + added for error, added in errors]
        spread_c = level.spread_c if level and quarter else 0
        bounds[0] -= max(_SPREAD_FACTOR * spread_c - limit_c, 0) if spread_c else 0
        label = get_label(observation, quantity)
        basis = Basis("history", label, value, "Expected from her earlier visits", reference_c)
        if setting == "milking_c":
            basis = Basis("herd", label, value, "Typical of her milking", reference_c)
        finding = describe_difference(observation, quantity, reference_c, reference_label)
        comparison = self.judge.compare(
            observation,
            difference,
            bounds,
            limit_c,
            finding,
            setting,
            conclusive=setting != "alone_c",
            basis=basis,
        )
        if spread_c > _MAX_SPREAD_C and comparison.verdict != Verdict.SUSPECT:
            return None
        return replace(comparison, quarter=quarter) if quarter else comparison
