"""The `same_milking` rule: compares a cow with the other cows of her milking."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mastiframe import History, Observation
from mastiframe.sdk import Comparison

from .base_rule import MIN_PEER_COUNT
from .herd_rule import HerdRule, MilkingLevel
from .quantities import VALUE_GETTERS, describe_difference

_LEVEL_ERROR_C = 1.0
"""Two standard errors of a level from one cow. `milking_c` allows for that of `min_cows`."""


@dataclass
class SameMilking(HerdRule):
    """With fewer than `min_cows` peers, it applies only to udders without an eye."""

    milking_c: float
    uses_peers = True

    def compare_group(
        self,
        group: Sequence[Observation],
        quantity: str,
        references: Sequence[Observation],
        history: History,
    ) -> Iterator[tuple[Observation, Comparison]]:
        level = MilkingLevel(references, VALUE_GETTERS[quantity])
        required_count = self.min_cows if "delta" in quantity else MIN_PEER_COUNT
        has_eyes, sides = any(r.eye_c is not None for r in references), defaultdict(set)
        for reference in references:
            sides[reference.cow_key].add(reference.side)
        for observation in group:
            if (peer_count := level.count_peers(observation)) < required_count:
                continue
            level_c = level.estimate_level(observation)
            label = f"the {level_c:.2f} °C that is typical of {peer_count} cows milked with her"
            error_c = _LEVEL_ERROR_C * max(peer_count**-0.5 - self.min_cows**-0.5, 0)
            comparison = self.compare_value(
                observation, quantity, level_c, label, "milking_c", (-error_c, error_c), level
            )
            if comparison is None:
                continue
            # An imprecise level clears a single side only if no reference has an eye.
            if peer_count < self.min_cows and has_eyes and len(sides[observation.cow_key]) < 2:
                comparison = comparison.withhold_normal(
                    f"{describe_difference(observation, quantity, level_c, label)}. So few cows "
                    "cannot clear her without her eye or her other side."
                )
            yield observation, comparison
