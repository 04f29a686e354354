"""Comparisons that a herd file should have allowed and does not. Each one blocks `normal`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from sqlite3 import Connection

from mastiframe.domain.anatomy import View
from mastiframe.domain.history import Visit
from mastiframe.domain.identity import make_cow_key
from mastiframe.domain.observations import Observation
from mastiframe.herd.deduplication import are_identities_compatible, are_rear_halves
from mastiframe.herd.repository import queries, records

UNIDENTIFIED_WARNING = (
    "The file names no cow, so her earlier visits in the herd file could not be used. Name her in "
    "a manifest."
)
UNDATED_WARNING = (
    "The file has no usable time, so her earlier visits in the herd file could not be used. State "
    "the time in a manifest."
)

_Series = tuple[str, str | None, str]
"""The normalized farm, the side and the kind of a cow's visits."""


class VisitIndex:
    """The milkings at which each cow had an undoubted reading."""

    def __init__(self, visits: Iterable[Visit], min_visits: int) -> None:
        self.min_visits = min_visits
        milkings_by_series = defaultdict(set)
        for visit in visits:
            if not visit.cautions:
                milkings_by_series[visit.cow, visit.farm, visit.side, visit.kind].add(visit.milking)
        self._series_by_cow: dict[str, dict[_Series, set[str]]] = defaultdict(dict)
        for (cow, farm, side, kind), milkings in milkings_by_series.items():
            key = make_cow_key(cow, farm)
            self._series_by_cow[key.cow].setdefault((key.farm, side, kind), set()).update(milkings)
        self.farms_with_baselines = {
            farm
            for series in self._series_by_cow.values()
            for (farm, _, _), milkings in series.items()
            if len(milkings) >= min_visits
        }

    def has_baseline(self, observation: Observation) -> bool:
        farm, cow = observation.cow_key
        series = self._series_by_cow.get(cow, {})
        return len(series.get((farm, observation.side, observation.kind), ())) >= self.min_visits

    def find_possible_baseline(self, observation: Observation) -> _Series | None:
        """Return a long enough series that may be this cow's: a blank farm or side matches any."""
        observed_farm, cow = observation.cow_key
        for (farm, side, kind), milkings in self._series_by_cow.get(cow, {}).items():
            is_farm_possible = farm == observed_farm or not (farm and observed_farm)
            is_side_possible = side == observation.side or not (side and observation.side)
            if is_farm_possible and is_side_possible and len(milkings) >= self.min_visits:
                return farm, side, kind
        return None


def describe_unusable_history(observation: Observation, index: VisitIndex) -> str | None:
    """Return why the visits of `index`, which precede her milking, give her no baseline."""
    if not observation.is_known:
        return UNIDENTIFIED_WARNING if index.farms_with_baselines else None
    if index.has_baseline(observation):
        return None
    if (series := index.find_possible_baseline(observation)) is None:
        return None
    farm, side, kind = series
    if kind.endswith(" rear") != (observation.view == View.REAR):
        cause = "were taken from " + ("the side" if observation.view == View.REAR else "behind")
    elif kind != observation.kind:
        cause = (
            f"were taken with another camera or emissivity ({kind.strip()}, now "
            f"{observation.kind.strip()})"
        )
    elif farm != observation.cow_key.farm:
        cause = "state a farm and this one does not" if farm else "state no farm and this one does"
    else:
        cause = "state a side and this one does not" if side else "state no side and this one does"
    return (
        f"Her earlier visits {cause}, so her baseline could not be used. A new one needs "
        f"{index.min_visits} milkings; until then, test her milk if in doubt."
    )


def describe_displaced_history(observation: Observation, index: VisitIndex) -> str | None:
    """Return a warning if she may have a baseline in `index`, which her time excludes."""
    if not observation.is_known:
        return UNIDENTIFIED_WARNING if index.farms_with_baselines else None
    if index.find_possible_baseline(observation) is None:
        return None
    if observation.clock is None:
        return None if observation.time else UNDATED_WARNING  # `add_clock_warning` names the time
    return (
        f"This visit is dated {observation.clock.isoformat()[:10]}, and her stored visits from "
        "much earlier or from later days do not clear her. Do a milk test, and check the camera's "
        "clock; if it was wrong, state the time in a manifest and add herd.replace=true."
    )


def describe_identity_conflicts(
    db: Connection, observations: Mapping[int, Observation]
) -> dict[int, str]:
    """Return a warning for each observation whose capture is also stored as another cow or side."""
    named_ids = [key for key, record in observations.items() if record.is_known and record.frames]
    pairs = queries.find_shared_captures(db, named_ids)
    others = records.load_observations(db, {other_id for _, other_id in pairs})
    warnings = {}
    for key, other_id in pairs:
        record, other = observations[key], others[other_id]
        # One picture of her eye may be copied for both of her sides.
        shares_only_eye = record.cow_key == other.cow_key and record.udder_c != other.udder_c
        if are_rear_halves(record, other):
            continue
        if other.frames and not shares_only_eye and not are_identities_compatible(record, other):
            name = " ".join(filter(None, (other.farm, other.cow, other.side)))
            warnings[key] = (
                f"The same capture is also stored as {name}, so one of the two names is wrong. "
                "Screen the file under the right name with herd.replace=true."
            )
    return warnings
