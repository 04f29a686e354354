"""Links detections into tracks as frames stream by. A track may pause, reverse and re-enter."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot

import numpy as np

from mastiframe.pipeline.lane.detections import Detection

MAX_ABSENCE_S = 10.0
"""How long an eye or udder may be out of view and still continue its track."""
_MIN_TRAVEL = 0.15
"""A track that moves less, in frame widths, is a lamp or a cow outside the lane."""

# A track ends after both of these without a detection, or after a jump of the clock.
_MAX_GAP_S, _MAX_GAP_FRAMES, _MAX_CLOCK_JUMP_S = 0.7, 3, 3.0
_VELOCITY_WINDOW = 4
_LINK_TOLERANCE, _FIRST_STEP_TOLERANCE = 0.08, 0.28
_REENTRY_TOLERANCE, _MAX_TRAFFIC = 0.25, 0.35
_EDGE_WIDTH, _MAX_SIZE_RATIO = 0.2, 1.5
_MIN_DETECTIONS = 3
# A standing cow's further frames add nothing, and would take memory without limit.
_MAX_STATIONARY_DETECTIONS, _STATIONARY_RADIUS = 150, 0.05
# Another cow close behind makes both sides alike, so only a clear difference counts.
_MIN_FACING_RATIO, _MIN_FACING_C = 2.0, 2.0


@dataclass(eq=False)
class Track:
    """The detections of one eye or udder, in time order."""

    detections: list[Detection]
    stationary_from: int = 0
    """The index in `detections` since which it has not moved."""

    @property
    def first(self) -> Detection:
        return self.detections[0]

    @property
    def last(self) -> Detection:
        return self.detections[-1]

    @property
    def positions(self) -> list[float]:
        return [detection.x for detection in self.detections]

    @property
    def travel(self) -> float:
        return max(self.positions) - min(self.positions)

    @property
    def is_moving(self) -> bool:
        # An object that is being hidden and revealed seems to move by up to its size.
        min_travel = min(max(_MIN_TRAVEL, 1.1 * self.size), 0.5)
        return len(self.detections) >= _MIN_DETECTIONS and self.travel >= min_travel

    @property
    def direction(self) -> int:
        """1 if it first moved to the right, and -1 if to the left."""
        steps = [x - self.first.x for x in self.positions]
        step = next((step for step in steps if abs(step) >= _MIN_TRAVEL), max(steps, key=abs))
        return 1 if step > 0 else -1

    @property
    def facing(self) -> int:
        """For an udder, 1 if the body lies to its right, -1 if to its left, and 0 if unclear."""
        sides = np.array([detection.flank_mismatch for detection in self.detections]).T
        visible = [side[~np.isnan(side)] for side in sides]
        if not all(map(len, visible)):
            return 0
        left, right = (float(np.median(side)) for side in visible)
        margin_c = _MIN_FACING_RATIO * min(left, right) + _MIN_FACING_C
        return int(np.sign(left - right)) if abs(left - right) > margin_c else 0

    @property
    def size(self) -> float:
        """Its size where it is least occluded."""
        return sorted(d.size for d in self.detections)[int(0.8 * len(self.detections))]

    @property
    def support(self) -> float:
        """Its area integrated over distance, so that standing still adds nothing."""
        areas = {round(detection.x * 10): detection.area for detection in self.detections}
        return sum(areas.values())

    def has_expired(self, index: int, time_s: float) -> bool:
        is_missed = index - self.last.scan_index > _MAX_GAP_FRAMES
        return time_s - self.last.time_s > (_MAX_GAP_S if is_missed else _MAX_CLOCK_JUMP_S)

    def append_detection(self, detection: Detection) -> None:
        if abs(detection.x - self.detections[self.stationary_from].x) > _STATIONARY_RADIUS:
            self.stationary_from = len(self.detections)
        elif len(self.detections) - self.stationary_from > _MAX_STATIONARY_DETECTIONS:
            self.detections.pop()
        self.detections.append(detection)

    def compute_link_cost(self, detection: Detection) -> float:
        """Return the distance from the predicted path, as a fraction of the tolerance."""
        last, earlier = self.last, self.detections[-min(_VELOCITY_WINDOW, len(self.detections))]
        if detection.label != last.label:
            return np.inf
        velocity = (last.x - earlier.x) / max(last.time_s - earlier.time_s, 1e-6)
        # She may have stopped anywhere between her last position and the extrapolated one.
        low, high = sorted((last.x, last.x + velocity * (detection.time_s - last.time_s)))
        dx = max(low - detection.x, detection.x - high, 0)
        size = max(last.size, detection.size) / 2
        tolerance = _FIRST_STEP_TOLERANCE if earlier is last else _LINK_TOLERANCE
        return hypot(dx / (tolerance + size), (detection.y - last.y) / max(_LINK_TOLERANCE, size))

    def compute_displacement(self, start_s: float, end_s: float) -> float:
        times = [detection.time_s for detection in self.detections]
        start_x, end_x = np.interp((start_s, end_s), times, self.positions)
        return float(end_x - start_x)


class Tracker:
    def __init__(self) -> None:
        self.active: list[Track] = []
        self.ended: list[Track] = []
        """The caller removes those that it has used."""

    def add_frame(self, detections: Sequence[Detection], index: int, time_s: float) -> bool:
        """Link the `detections` of one frame. Return whether any track ended."""
        expired = [track for track in self.active if track.has_expired(index, time_s)]
        self.end_tracks(expired)
        unlinked = list(self.active)
        for detection in detections:
            costs = [track.compute_link_cost(detection) for track in unlinked]
            if costs and min(costs) < 1:
                unlinked.pop(costs.index(min(costs))).append_detection(detection)
            else:
                self.active.append(Track([detection]))
        return bool(expired)

    def end_tracks(self, tracks: Sequence[Track]) -> None:
        for track in sorted(tracks, key=lambda track: track.first.scan_index):
            self.active.remove(track)
            previous = [other for other in self.ended if self._is_continuation(other, track)]
            if previous:
                max(
                    previous, key=lambda other: other.last.scan_index
                ).detections += track.detections
            else:
                self.ended.append(track)

    def _is_continuation(self, old: Track, new: Track) -> bool:
        """Whether `new` is `old` again, after an occlusion or after she backed into view."""
        start, end = old.last, new.first
        is_near = hypot(end.x - start.x, 2 * (end.y - start.y)) < _REENTRY_TOLERANCE
        if not (is_near and start.label == end.label and start.time_s < end.time_s):
            return False
        if end.time_s - start.time_s > MAX_ABSENCE_S or old.facing * new.facing < 0:
            return False
        # Something warm in the background comes and goes as cows hide it, and does not move.
        is_at_edge = not _EDGE_WIDTH < end.x < 1 - _EDGE_WIDTH
        is_alike = max(old.size, new.size) < _MAX_SIZE_RATIO * min(old.size, new.size)
        if not (old.is_moving and new.is_moving) and (is_at_edge or not is_alike):
            return False
        # If she is back where she was, so is the rest of her: nothing can have passed through.
        others = (t for t in (*self.ended, *self.active) if t is not old)
        shifts = [track.compute_displacement(start.time_s, end.time_s) for track in others]
        return max(map(abs, shifts), default=0) < _MAX_TRAFFIC
