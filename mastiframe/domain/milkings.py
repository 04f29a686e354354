"""Groups observations into milkings, within which the weather is assumed constant."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import groupby
from operator import itemgetter

from mastiframe.domain.clocks import align_times
from mastiframe.domain.observations import Observation

MAX_MILKING_PAUSE = timedelta(minutes=90)
MAX_MILKING_DURATION = timedelta(hours=8)
_BLOCK_HOURS = 6


def _split_at_pauses(
    timed: Sequence[tuple[datetime, Observation]],
) -> Iterator[list[Observation]]:
    times = align_times(time for time, _ in timed)
    runs: list[list[int]] = []
    for index in sorted(range(len(times)), key=times.__getitem__):
        if not runs or times[index] - times[runs[-1][-1]] > MAX_MILKING_PAUSE:
            runs.append([])
        runs[-1].append(index)
    for run in runs:
        start = times[run[0]]
        if times[run[-1]] - start <= MAX_MILKING_DURATION:
            yield [timed[index][1] for index in run]
            continue
        # Each time is read in the zone of the first, so that two cameras share their blocks.
        blocks = [(start + (times[index] - start)).hour // _BLOCK_HOURS for index in run]
        for _, block in groupby(zip(blocks, run, strict=True), itemgetter(0)):
            yield [timed[index][1] for _, index in block]


def milkings(observations: Iterable[Observation]) -> list[list[Observation]]:
    """Group `observations` by farm and milking, oldest first, omitting those with no `clock`.

    A pause ends a milking. Continuous milking, as with robots, is split into six-hour blocks.
    Observations that have only a date form one milking per date.
    """
    by_day: dict[tuple[str, date], list[Observation]] = defaultdict(list)
    timed_by_farm: dict[str, list[tuple[datetime, Observation]]] = defaultdict(list)
    for observation in observations:
        if (clock := observation.clock) is None:
            continue
        if isinstance(observation.time, datetime):
            timed_by_farm[observation.cow_key.farm].append((observation.time, observation))
        else:
            by_day[observation.cow_key.farm, clock].append(observation)
    groups = list(by_day.values())
    for timed in timed_by_farm.values():
        groups += _split_at_pauses(timed)
    return sorted(groups, key=lambda milking: str(milking[0].clock))
