"""Joining a run's files to the stored files of the same visit, as a single run would have."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from sqlite3 import Connection

from mastiframe.domain.anatomy import View
from mastiframe.domain.clocks import align_times, compute_interval
from mastiframe.domain.identity import IdentitySource
from mastiframe.domain.milkings import milkings
from mastiframe.domain.observations import Observation, ObservationKey
from mastiframe.herd.captures import hash_capture
from mastiframe.herd.deduplication import MeasuredObservation
from mastiframe.herd.repository import queries, records

_MAX_ZONE_DIFFERENCE = timedelta(hours=3)
"""Between two cameras or manifests of one farm, as when the clocks change."""


def _get_joinable_time(observation: Observation) -> datetime | None:
    is_named_file = observation.is_known and observation.identity_source != IdentitySource.RFID
    is_joinable = (
        is_named_file and not observation.passage and observation.frames and observation.clock
    )
    if observation.view == View.REAR:
        return None
    return observation.time if is_joinable and isinstance(observation.time, datetime) else None


def plan_continued_visits(
    db: Connection,
    measured: Sequence[MeasuredObservation],
    span: timedelta,
    plan_files: Callable[[Sequence[Path]], Sequence[ObservationKey]],
) -> dict[int, Observation]:
    """Return, by index in `measured`, a planned observation that adds an earlier run's files.

    Those files must still exist unchanged. `plan_files` groups files by their names.
    """
    run_digests = {c.digest for _, captures in measured for c in captures}
    times = {index: time for index, m in enumerate(measured) if (time := _get_joinable_time(m[0]))}
    nearby_ids = {
        key
        for milking in milkings(measured[index][0] for index in times)
        for key in queries.find_near(db, milking, span + _MAX_ZONE_DIFFERENCE)
    }
    digests_by_id = queries.load_digests(db, nearby_ids)
    earlier_ids = [key for key, digests in digests_by_id.items() if digests.isdisjoint(run_digests)]
    stored_by_side = defaultdict(list)
    for key, old in records.load_observations(db, earlier_ids).items():
        stored_by_side[old.cow_key, old.side].append((key, old))
    plans, used_ids = {}, set()
    for index, time in times.items():
        new = measured[index][0]
        parts = [(time, new)]
        for key, old in stored_by_side[new.cow_key, new.side]:
            if key in used_ids or (old_time := _get_joinable_time(old)) is None:
                continue
            if any(compute_interval(old_time, other_time) > span for other_time, _ in parts):
                continue
            if digests_by_id[key] == {hash_capture(path).digest for path in old.files}:
                parts.append((old_time, old))
                used_ids.add(key)
        if len(parts) == 1:
            continue
        sort_times = align_times(part_time for part_time, _ in parts)
        ordered = [parts[i][1] for i in sorted(range(len(parts)), key=sort_times.__getitem__)]
        files = tuple(path for part in ordered for path in part.files)
        # `time` is only that of an observation's first file, so its later files are checked too.
        if new.identity_source == IdentitySource.MANIFEST or len(plan_files(files)) == 1:
            warnings = dict.fromkeys(text for part in ordered for text in part.context_warnings)
            plans[index] = replace(
                new, time=ordered[0].time, files=files, notes=(), context_warnings=tuple(warnings)
            )
    return plans
