"""Decides which eye and udder tracks are one cow. Distances are in udder sizes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from mastiframe.domain.frames import EYE, UDDER
from mastiframe.pipeline.lane.detections import Detection
from mastiframe.pipeline.lane.tracking import Track

# Her eye leads her udder by about 2 m, and that of the cow ahead by at least 4.5 m.
# Up to the certain lead an eye could be hers whatever other cows measure, and whatever is between.
_MIN_EYE_LEAD, _CERTAIN_EYE_LEAD, _MAX_EYE_LEAD = 1.8, 4.4, 5.3
_MAX_PEER_RATIO, _MAX_PEER_EYE_LEAD = 1.5, 10.0
# Two cows in single file cannot be closer. Nearer than `_MAX_SAME_UDDER` they are one object.
_MIN_UDDER_SPACING, _MAX_SAME_UDDER = 2.8, 0.8
_MAX_LEAD_DRIFT = 1.0
# Udders further apart than this fraction of the view are never in it together.
_MAX_OVERLAP_WIDTHS = 0.9
# Her chest and face, which can be mistaken for an udder, lie within this lead.
_MAX_BODY_LEAD = 4.0
# A track with less than this fraction of a neighbor's support is a false detection.
_MIN_SUPPORT_RATIO = 0.3
# An eye with no udder is a cow only if it crossed this much of the view.
_MIN_LONE_EYE_TRAVEL = 0.4
_UDDER_SIZES_PER_EYE = 5.0


@dataclass(eq=False)
class CowTracks:
    """The tracks of one passage. The first of each list has the most support."""

    udders: list[Track] = field(default_factory=list)
    eyes: list[Track] = field(default_factory=list)
    is_ambiguous: bool = False
    eye_lead: float | None = None
    """The lead of the nearest plausible eye, in frame widths."""

    @property
    def main(self) -> Track:
        return (self.udders or self.eyes)[0]

    @property
    def detections(self) -> list[Detection]:
        """Those to measure, in frame order."""
        return sorted(d for track in (*self.udders, *self.eyes) for d in track.detections)

    @property
    def first(self) -> Detection:
        return min(track.first for track in (*self.udders, *self.eyes))

    @property
    def last(self) -> Detection:
        return max(track.last for track in (*self.udders, *self.eyes))


def _estimate_speed(track: Track) -> float:
    """Return frame widths per second while it moves, ignoring pauses and jitter."""
    x, time_s = np.array([(d.x, d.time_s) for d in track.detections]).T
    bins = np.flatnonzero(np.r_[True, np.diff(np.floor(x * 8)) != 0])
    steps = np.abs(np.diff(x[bins]))
    speeds = (steps / np.maximum(np.diff(time_s[bins]), 1e-6))[steps > 1 / 16]
    return float(np.median(speeds)) if len(speeds) else 0.0


def _measure_leads(track: Track, reference: Track) -> list[float]:
    """Return how far `track` is ahead of `reference`, in frame widths, in each shared frame.

    Without a shared frame, one value is extrapolated across the shortest gap.
    """
    direction = reference.direction
    positions = {detection.scan_index: detection.x for detection in reference.detections}
    if shared := [d for d in track.detections if d.scan_index in positions]:
        return [direction * (d.x - positions[d.scan_index]) for d in shared]
    times = [[d.time_s for d in tracked.detections] for tracked in (track, reference)]
    gaps = np.abs(np.subtract.outer(*times))
    row, column = np.unravel_index(gaps.argmin(), gaps.shape)
    ahead, behind = track.detections[row], reference.detections[column]
    speed = max(_estimate_speed(track), _estimate_speed(reference))
    return [direction * (ahead.x - behind.x) + speed * (behind.motion_s - ahead.motion_s)]


def _measure_lead(track: Track, reference: Track, unit: float) -> float:
    return float(np.median(_measure_leads(track, reference))) / unit


def _group_udders(udders: Sequence[Track]) -> list[CowTracks]:
    cows: list[CowTracks] = []
    for udder in sorted(udders, key=lambda track: -track.support):
        for cow in cows:
            lead = _measure_lead(udder, cow.main, cow.main.size)
            if abs(lead) < _MAX_SAME_UDDER and udder.direction == cow.main.direction:
                cow.udders.append(udder)
                break
            is_weak = udder.support < _MIN_SUPPORT_RATIO * cow.main.support
            if is_weak and -_MIN_UDDER_SPACING < lead < _MAX_BODY_LEAD:
                break
        else:
            cows.append(CowTracks([udder]))
    for first, second in combinations(cows, 2):
        is_abreast = first.main.direction == second.main.direction or not (
            first.last < second.first or second.last < first.first
        )
        spacing = abs(_measure_lead(second.main, first.main, first.main.size))
        if is_abreast and spacing < min(_MIN_UDDER_SPACING, _MAX_OVERLAP_WIDTHS / first.main.size):
            first.is_ambiguous = second.is_ambiguous = True
    return cows


def _measure_eye_lead(eye: Track, udder: Track) -> float:
    """Return the lead of `eye`, or infinity if it does not move as one body with `udder`."""
    if eye.direction != udder.direction or udder.facing == -udder.direction:
        return np.inf
    low, median, high = np.percentile(_measure_leads(eye, udder), (10, 50, 90)) / udder.size
    return float(median) if high - low < _MAX_LEAD_DRIFT else np.inf


def _compute_lead_limit(cow: CowTracks, peer_leads: Sequence[float]) -> float:
    """Udders vary in size more than cows in length, so other cows are the better yardstick."""
    if not peer_leads:
        return _MAX_EYE_LEAD
    limit = _MAX_PEER_RATIO * float(np.median(peer_leads)) / cow.main.size
    return float(np.clip(limit, _CERTAIN_EYE_LEAD, _MAX_PEER_EYE_LEAD))


def _assign_eyes(
    cows: Sequence[CowTracks], eyes: Sequence[Track], earlier_leads: Sequence[float]
) -> list[Track]:
    """Give each eye to the nearest udder behind it. Return the eyes that are on no cow."""
    leads = {eye: {cow: _measure_eye_lead(eye, cow.main) for cow in cows} for eye in eyes}
    for cow in cows:
        plausible = [v for eye in eyes if _MIN_EYE_LEAD < (v := leads[eye][cow]) < _MAX_EYE_LEAD]
        cow.eye_lead = min(plausible) * cow.main.size if plausible else None
    limits = {}
    for cow in cows:
        peer_leads = [peer.eye_lead for peer in cows if peer.eye_lead and peer is not cow]
        limits[cow] = _compute_lead_limit(cow, [*earlier_leads, *peer_leads])
    unassigned, contests = [], []
    for eye, by_cow in leads.items():
        owners = [cow for cow in cows if _MIN_EYE_LEAD < by_cow[cow] < limits[cow]]
        owners.sort(key=lambda cow: by_cow[cow] * cow.main.size)
        if owners:
            owners[0].eyes.append(eye)
            contests += [(owners[0], cow) for cow in owners[1:] if by_cow[cow] < _CERTAIN_EYE_LEAD]
        elif not any(-0.5 < lead <= _MIN_EYE_LEAD for lead in by_cow.values()):
            unassigned.append(eye)
    for owner, rival in contests:
        if not rival.eyes:
            owner.is_ambiguous = rival.is_ambiguous = True
    return unassigned


def _group_lone_eyes(eyes: Sequence[Track]) -> list[CowTracks]:
    """Return a passage for each cow whose udder was not found."""
    cows: list[CowTracks] = []
    for eye in eyes:
        for cow in cows:
            unit = _UDDER_SIZES_PER_EYE * cow.main.size
            is_near = abs(_measure_lead(eye, cow.main, unit)) < _MIN_UDDER_SPACING
            if is_near and eye.direction == cow.main.direction:
                cow.eyes.append(eye)
                break
        else:
            if eye.travel >= _MIN_LONE_EYE_TRAVEL:
                cows.append(CowTracks(eyes=[eye]))
    return cows


def associate_tracks(tracks: Sequence[Track], earlier_leads: Sequence[float]) -> list[CowTracks]:
    """Return the cows that the moving `tracks` show, in the order in which they came into view.

    `earlier_leads` holds the `eye_lead` of cows that passed before.
    """
    moving = sorted((track for track in tracks if track.is_moving), key=lambda t: -t.support)
    cows = _group_udders([track for track in moving if track.first.label == UDDER])
    lone_eyes = _assign_eyes(
        cows, [track for track in moving if track.first.label == EYE], earlier_leads
    )
    for cow in cows:
        # No eye is compared with an udder that may be another cow's.
        limit = np.inf if cow.is_ambiguous else _MIN_SUPPORT_RATIO
        cow.eyes = [eye for eye in cow.eyes if eye.support >= limit * cow.eyes[0].support]
    return sorted(cows + _group_lone_eyes(lone_eyes), key=lambda cow: cow.first)
