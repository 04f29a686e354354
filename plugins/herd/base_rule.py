"""The base class of this plugin's rules, and the functions that they share."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import partial

from mastiframe import Judge, Observation, milkings
from mastiframe.sdk import validation

MIN_PEER_COUNT = 3
"""With fewer other cows, a single ill or wet one would set the level."""

_VALIDATORS: dict[str, Callable[..., float]] = {
    "min_cows": partial(validation.validate_integer, low=MIN_PEER_COUNT),
    "min_visits": partial(validation.validate_integer, low=1),
    "natural_c": partial(validation.validate_number, low=0),
    "pair_minutes": partial(validation.validate_number, low=0, high=480),
}


@dataclass
class TemperatureRule:
    """The fields of a subclass are its `rule.*` settings. Invalid values raise `UsageError`."""

    fever_c: float
    cold_udder_c: float

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            _VALIDATORS.get(name, validation.validate_number)(f"rule.{name}", getattr(self, name))
        self.judge = Judge(self.fever_c, self.cold_udder_c)


def group_comparable(observations: Sequence[Observation]) -> Iterator[list[Observation]]:
    """Yield the measured udders in groups of one farm, one milking and one `kind`."""
    for milking in milkings(o for o in observations if o.udder_c is not None):
        groups = defaultdict(list)
        for observation in milking:
            groups[observation.kind].append(observation)
        yield from groups.values()
