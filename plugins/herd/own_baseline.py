"""The `own_baseline` rule: compares a side with its earlier visits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from mastiframe import History, Observation
from mastiframe.sdk import (
    Comparison,
    SideKey,
    format_temperature_difference,
    is_above_limit,
)

from .base_rule import MIN_PEER_COUNT
from .baselines import Baseline, BaselineLearner
from .herd_rule import HerdRule, MilkingLevel
from .quantities import VALUE_GETTERS, get_value

_MODEL_ERROR_C = 0.5
"""The assumed cold bias of another model, where no peers measure it."""


def _compute_residual_level(
    references: Sequence[Observation],
    quantity: str,
    baselines: Mapping[SideKey, Baseline],
    default: Baseline | None = None,
) -> MilkingLevel:
    """Return the level of `references` above their baselines, or above `default` if none."""

    def compute_residual(reference: Observation) -> float | None:
        baseline = baselines.get((reference.cow_key, reference.side), default)
        value = VALUE_GETTERS[quantity](reference)
        return None if baseline is None or value is None else value - baseline.value_c

    return MilkingLevel(references, compute_residual)


def _describe_expected(expected_c: float, source: str) -> str:
    return f"the {expected_c:.2f} °C expected from {source}"


@dataclass
class OwnBaseline(HerdRule):
    baseline_c: float
    alone_c: float
    natural_c: float
    min_visits: int

    def compare_group(
        self,
        group: Sequence[Observation],
        quantity: str,
        references: Sequence[Observation],
        history: History,
    ) -> Iterator[tuple[Observation, Comparison]]:
        identified = [observation for observation in group if observation.is_known]
        if not (identified and history.visits):
            return
        create_learner = partial(
            BaselineLearner, history, group[0].kind, self.judge, self.min_visits, self.min_cows
        )
        learner = create_learner(quantity)
        baselines = learner.learn_within_herd(self.natural_c)
        level = _compute_residual_level(references, quantity, baselines, Baseline(0, 0))
        remaining = []
        for observation in identified:
            baseline = baselines.get(side_key := (observation.cow_key, observation.side))
            peer_count = level.count_peers(observation)
            if baseline and peer_count >= self.min_cows:
                source = f"{baseline.visit_count} earlier visits and {peer_count} other cows"
                expected_c = level.estimate_level(observation) + baseline.value_c
                label = _describe_expected(expected_c, source)
                arguments = quantity, expected_c, label, "baseline_c", (0, 0), level
                if comparison := self.compare_value(observation, *arguments):
                    yield observation, comparison
            elif peer_count < self.min_cows or side_key in learner.sides_without_level:
                remaining.append(observation)
        if not remaining:
            return
        udder_baselines = {}
        if baselines and quantity == "delta_c":
            udder_learner = create_learner("udder_c")
            udder_baselines = udder_learner.learn_baselines(udder_learner.unsuspected)
        results = self._compare_without_herd(remaining, quantity, references, learner, baselines)
        for observation, comparison in results:
            # Without peers, a warm eye could cancel a rise of the udder.
            side_key, udder_c = (observation.cow_key, observation.side), observation.udder_c or 0
            baseline = udder_baselines.get(side_key) if side_key in baselines else None
            if baseline and is_above_limit(rise_c := udder_c - baseline.value_c, self.baseline_c):
                comparison = comparison.block_normal(
                    f"The udder reads {udder_c:.1f} °C, "
                    f"{format_temperature_difference(rise_c, 'usual')}, and too few cows were "
                    "filmed with her to show the weather. Check the camera's clock, or do a milk "
                    "test."
                )
            yield observation, comparison

    def _compare_without_herd(
        self,
        group: Sequence[Observation],
        quantity: str,
        references: Sequence[Observation],
        learner: BaselineLearner,
        herd_baselines: Mapping[SideKey, Baseline],
    ) -> Iterator[tuple[Observation, Comparison]]:
        """With too few peers, now or earlier, weather is uncorrected and `alone_c` applies."""

        @cache
        def get_baselines(
            visit_set: str, method: str | None
        ) -> tuple[dict[SideKey, Baseline], MilkingLevel]:
            visits = (v for v in getattr(learner, visit_set) if method in (None, v.method))
            baselines = learner.learn_baselines(visits)
            return baselines, _compute_residual_level(references, quantity, baselines)

        for observation in group:
            side_key, method = (observation.cow_key, observation.side), observation.method
            choices = [(s, m) for s in ("cleared", "unsuspected") for m in (method, None)]
            choice = next((c for c in choices if side_key in get_baselines(*c)[0]), None)
            if choice is None:
                continue
            (baselines, level), is_other_method = get_baselines(*choice), choice[1] is None
            baseline, shift_c, error_c = baselines[side_key], 0.0, 0.0
            source = f"{baseline.visit_count} earlier visits"
            if (peer_count := level.count_peers(observation)) >= MIN_PEER_COUNT:
                # The peers' rise is subtracted only where a change of model explains it.
                shift_c = level.estimate_level(observation)
                if not is_other_method and peer_count < self.min_cows:
                    shift_c = min(shift_c, 0)
            elif is_other_method:
                source, error_c = f"{source} that another model measured", _MODEL_ERROR_C
                if peer_count:  # too few to correct the reading, but they widen its bounds
                    error_c = max(error_c, -level.estimate_level(observation))
            if side_key in herd_baselines:  # missing peers must not raise the effective threshold
                error_c = max(error_c, self.alone_c - self.baseline_c)
            source += f" and {peer_count} other cows" if shift_c else ", whatever the weather"
            label = _describe_expected(expected_c := baseline.value_c + shift_c, source)
            comparison = self.compare_value(
                observation, quantity, expected_c, label, "alone_c", (0, error_c)
            )
            assert comparison is not None
            if choice[0] != "cleared":
                comparison = comparison.withhold_normal(
                    f"{comparison.reason} But nothing shows that she was healthy then: film her "
                    "eye too, or add a milk test."
                )
            elif negative := get_baselines("test_negative", choice[1])[0].get(side_key):
                # A baseline from negative milk tests takes precedence over fixed limits.
                rise_c = get_value(observation, quantity) - shift_c - negative.value_c
                comparison = replace(comparison, conclusive=rise_c <= self.natural_c)
            yield observation, comparison
