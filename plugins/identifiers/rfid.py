"""The `rfid` identifier: names passages from a tag reader's log."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

import numpy as np

from mastiframe.sdk import (
    Identification,
    IdentityInputs,
    IdentitySource,
    Observation,
    TagRead,
    TagReport,
    milkings,
    normalize_cow_id,
    read_tag_list,
    read_tag_log,
    validation,
)

from .matching import MAX_OFFSET_S, Intervals, estimate_offset, match_reads

# Further reads of a tag within this time are of the same passage.
_REPEAT_WINDOW_S = 600
# A stated offset leaves open how far the antenna is from the camera.
_MAX_ANTENNA_LAG_S, _UNKNOWN_LAG_SCALE_S = 4.0, 1.5
_MARGIN_S = 10.0
"""Reads this far outside a milking's passages can still be theirs."""
_UNSEEN_MARGIN_S = 600.0
"""Reads this far outside them are expected to have a passage."""


def _to_seconds(time: datetime, zone: tzinfo | None = None) -> float:
    """Return the wall time as a number, in `zone` if both it and `time` have one."""
    return (time.astimezone(zone) if zone and time.tzinfo else time).replace(tzinfo=UTC).timestamp()


def _drop_repeats(reads: Sequence[TagRead], zone: tzinfo | None) -> Iterator[tuple[float, TagRead]]:
    latest_s: dict[str, float] = {}
    for time_s, read in sorted(((_to_seconds(r.time, zone), r) for r in reads), key=lambda p: p[0]):
        cow = normalize_cow_id(read.cow)
        if time_s - latest_s.get(cow, -np.inf) > _REPEAT_WINDOW_S:
            latest_s[cow] = time_s
            yield time_s, read


def _compute_median(values: np.ndarray) -> float:
    return float(np.median(valid)) if len(valid := values[~np.isnan(values)]) else 0.0


def _build_intervals(observations: Sequence[Observation]) -> np.ndarray:
    """Return rows of low, center and high: when the middle of each cow passed the camera.

    The antenna may be anywhere along the view, so time that she spent there beyond the usual
    widens her interval.
    """
    rows = []
    for o in observations:
        p = o.passage
        times = (p.start_time, p.eye_time, p.udder_time, p.end_time) if p else (o.time,) * 4
        rows.append([_to_seconds(t) if isinstance(t, datetime) else np.nan for t in times])
    start, eye, udder, end = np.array(rows).T
    half_lead_s = _compute_median(udder - eye) / 2
    center = (eye + udder) / 2
    for fallback in (udder - half_lead_s, eye + half_lead_s, (start + end) / 2):
        center = np.where(np.isnan(center), fallback, center)
    before, after = (np.maximum(s - _compute_median(s), 0) for s in (center - start, end - center))
    return np.c_[center - before, center, center + after]


def _is_nameable(observation: Observation) -> bool:
    passage = observation.passage
    return not passage or bool(
        not passage.is_ambiguous and (passage.eye_time or passage.udder_time)
    )


@dataclass
class _MilkingMatch:
    offset_s: float | None
    reads_by_id: dict[int, TagRead]
    """By the `id` of the observation."""
    expected: list[TagRead]
    """The reads during and around the recording."""


def _split_by_camera(observations: Sequence[Observation]) -> list[list[Observation]]:
    """Each camera has its own clock, and cameras on two sides see the same cow."""
    groups = defaultdict(list)
    for o in observations:
        if isinstance(o.time, datetime) and o.frames and not (o.errors and not o.features):
            groups[o.kind, o.passage and o.passage.side].append(o)
    return sorted((m for g in groups.values() for m in milkings(g)), key=lambda m: str(m[-1].clock))


def _describe_offset(offset_s: float | None, is_estimated: bool) -> str:
    if offset_s is None:
        return (
            "The tag reads do not show how far the reader's clock is from the camera's, so they "
            "name no cow. Check that the log is of this milking, or state the difference with "
            "identifier.clock_offset_s."
        )
    direction = "behind" if offset_s < 0 else "ahead of"
    origin = "estimated" if is_estimated else "as stated"
    return f"The tag reader's clock is {abs(offset_s):.1f} s {direction} the camera's ({origin})."


class TagLogIdentifier:
    """`clock_offset_s` is the reader's clock minus the camera's, or None to estimate it."""

    source = IdentitySource.RFID

    def __init__(self, clock_offset_s: float | None = None) -> None:
        if clock_offset_s is not None:
            validation.validate_number("identifier.clock_offset_s", clock_offset_s)
        self.clock_offset_s = clock_offset_s

    def _match_milking(self, milking: list[Observation], log: Sequence[TagRead]) -> _MilkingMatch:
        intervals = _build_intervals(milking)
        order = np.argsort(intervals[:, 1], kind="stable")
        passages = Intervals(*intervals[order].T)
        firsts = list(_drop_repeats(log, getattr(milking[0].time, "tzinfo", None)))
        times = np.array([time_s for time_s, _ in firsts]) - (self.clock_offset_s or 0)
        is_stated = self.clock_offset_s is not None
        shift_s = estimate_offset(
            passages.center, times, _MAX_ANTENNA_LAG_S if is_stated else MAX_OFFSET_S
        )
        if shift_s is None and not is_stated:
            return _MilkingMatch(None, {}, [])
        times -= shift_s or 0
        near = (times > passages.low.min() - _MARGIN_S) & (times < passages.high.max() + _MARGIN_S)
        reads = [firsts[index][1] for index in np.flatnonzero(near)]
        outside_s = abs(times - times.clip(passages.center[0], passages.center[-1]))
        expected = [firsts[index][1] for index in np.flatnonzero(outside_s < _UNSEEN_MARGIN_S)]
        scale = {"min_scale_s": _UNKNOWN_LAG_SCALE_S} if shift_s is None else {}
        matches = zip(order, match_reads(passages, times[near], **scale), strict=True)
        reads_by_id = {
            id(milking[row]): reads[column]
            for row, column in matches
            if column is not None and _is_nameable(milking[row])
        }
        return _MilkingMatch(self.clock_offset_s if is_stated else shift_s, reads_by_id, expected)

    def identify_passages(
        self, observations: Sequence[Observation], inputs: IdentityInputs
    ) -> Identification | None:
        if inputs.rfid is None:
            return None
        cows_by_tag = read_tag_list(inputs.tags, inputs.sheet) if inputs.tags else {}
        days = {observation.time for observation in observations if observation.time}
        log = read_tag_log(inputs.rfid, inputs.sheet, cows_by_tag, days, inputs.is_growing)
        matches = [self._match_milking(milking, log) for milking in _split_by_camera(observations)]
        named = {key: read for match in matches for key, read in match.reads_by_id.items()}
        expected = dict.fromkeys(read for match in matches for read in match.expected)
        used = set(named.values())
        unseen = tuple(read for read in expected if read not in used)
        offsets = [match.offset_s for match in matches if match.offset_s is not None]
        offset_s, is_estimated = offsets[-1] if offsets else None, self.clock_offset_s is None
        summary = _describe_offset(offset_s, is_estimated)
        if offset_s is not None:
            summary += f" Tags name {len(named)} of {len(observations)} passages."
        elif observations and not matches:
            summary = "The recordings state no usable time, so the tag reads name no cow."
        report = TagReport(offset_s, is_estimated, unseen, len(named), len(observations), summary)
        return Identification([named.get(id(observation)) for observation in observations], report)
