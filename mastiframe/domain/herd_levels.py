"""The level of a milking: the typical value of its cows. Rules and trend charts share it."""

from bisect import bisect, bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter
from statistics import median_low
from typing import Any

from mastiframe.domain.history import Visit
from mastiframe.domain.identity import CowKey

SideKey = tuple[CowKey, str | None]

_CLUSTER_RADIUS_C = 0.8
_MAD_TO_SD = 1.48


def make_value_getter(quantity: str) -> Callable[[Any], float | None]:
    """Return a function that reads `quantity` from an `Observation` or a `Visit`.

    `quantity` is an attribute, or `fore_delta_c` or `rear_delta_c` for a quarter minus the eye.
    """
    get_value = attrgetter(quantity.replace("_delta", ""))

    def get_delta(reading: Any) -> float | None:
        value = get_value(reading)
        return None if value is None or reading.eye_c is None else value - reading.eye_c

    return get_delta if "_delta" in quantity else get_value


class PeerReadings:
    """One milking's values of one quantity. Repeated readings of a side count once."""

    def __init__(self, readings: Iterable[tuple[SideKey, float]]) -> None:
        values_by_side = defaultdict(list)
        for side_key, value in readings:
            values_by_side[side_key].append(value)
        self._values_by_cow: dict[CowKey | None, list[float]] = defaultdict(list)
        for (cow_key, _), values in values_by_side.items():
            self._values_by_cow[cow_key].append(median_low(values) if values[1:] else values[0])
        self._sorted_values = sorted(v for values in self._values_by_cow.values() for v in values)

    def count_cows(self, excluded_cow: CowKey | None = None) -> int:
        """Return the number of cows, not counting `excluded_cow`."""
        return len(self._values_by_cow) - (excluded_cow in self._values_by_cow)

    def estimate_level(self, excluded_cow: CowKey | None = None) -> float:
        """Return the median of the main cluster of values, without those of `excluded_cow`.

        A plain median would be biased when a third of the herd is ill.
        """
        values = self._sorted_values.copy()
        for value in self._values_by_cow.get(excluded_cow, ()):
            del values[bisect_left(values, value)]
        center = values[(len(values) - 1) // 2]
        for _ in range(3):
            start = bisect(values, center - _CLUSTER_RADIUS_C)
            center = values[(start + bisect(values, center + _CLUSTER_RADIUS_C) - 1) // 2]
        return center

    def estimate_spread(self) -> float:
        """Return a standard deviation from the values below the level, which are not inflamed."""
        values = self._sorted_values
        colder_count = bisect_left(values, level := self.estimate_level())
        return _MAD_TO_SD * (level - values[colder_count // 2])


def estimate_milking_levels(
    visits: Iterable[Visit], quantity: str, min_cows: int
) -> dict[str, float]:
    """Return the level of `quantity` (see `make_value_getter`) by `Visit.milking`.

    `visits` are of one farm and one `kind`. A milking needs more than `min_cows` cows.
    """
    readings, get_value = defaultdict(list), make_value_getter(quantity)
    for visit in visits:
        if (value := get_value(visit)) is not None:
            readings[visit.milking].append(((visit.cow_key, visit.side), value))
    return {
        milking: peers.estimate_level()
        for milking, items in readings.items()
        if (peers := PeerReadings(items)).count_cows() > min_cows
    }
