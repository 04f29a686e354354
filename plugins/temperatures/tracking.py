"""Tracks eyes and udders through a clip, and assigns eyes to the main udder."""

from collections.abc import Sequence

import numpy as np

from .quality import Track

_MAX_GAP_FRAME_COUNT = 30
_MIN_CANDIDATE_AREA_RATIO = 0.2
"""The minimum summed area of a candidate track, relative to the largest track."""
_MIN_EYE_DISTANCE = 2.0
"""The minimum distance from an udder to the same cow's eye, in udder sizes."""


def link_detections(detections: Track, frame_size: int) -> list[Track]:
    """Append each detection to the track with the nearest predicted position, or start a track."""
    frames, positions = detections["frame_index"], detections["x"] + 1j * detections["y"]
    tracks: list[list[int]] = []
    active: list[list[int]] = []

    def compute_cost(track: list[int], index: int) -> float:
        """Return the prediction error as a fraction of the tolerance."""
        last, earlier = track[-1], track[max(len(track) - 8, 0)]
        gap = frames[index] - frames[last]
        velocity = (positions[last] - positions[earlier]) / max(frames[last] - frames[earlier], 1)
        tolerance = np.sqrt(detections["area"][last]) + frame_size * min(0.08 + 0.015 * gap, 0.25)
        error = abs(positions[index] - positions[last] - velocity * gap)
        return error / tolerance if gap else np.inf

    for index in range(len(detections)):
        active = [t for t in active if frames[index] - frames[t[-1]] <= _MAX_GAP_FRAME_COUNT]
        costs = [compute_cost(track, index) for track in active]
        if costs and min(costs) < 1:
            active[int(np.argmin(costs))].append(index)
        else:
            tracks.append([index])
            active.append(tracks[-1])
    return [detections[track] for track in tracks]


def select_candidate_tracks(tracks: Sequence[Track]) -> list[Track]:
    """Return the track with the largest summed area, then those that could be the cow's instead."""
    ranked = sorted(tracks, key=lambda track: -track["area"].sum())
    ratio = _MIN_CANDIDATE_AREA_RATIO
    return [track for track in ranked if track["area"].sum() >= ratio * ranked[0]["area"].sum()]


def _estimate_velocity(track: Track) -> float:
    """Return the horizontal velocity in pixels per frame, positive to the right."""
    return float(np.polyfit(track["frame_index"], track["x"], 1)[0]) if len(track) > 1 else 0.0


def _is_walking(udder: Track, frame_size: int) -> bool:
    return abs(_estimate_velocity(udder)) * np.ptp(udder["frame_index"]) >= 0.15 * frame_size


def find_head_direction(udder: Track, eyes: Sequence[Track], frame_size: int) -> int:
    """Return the sign of the x offset of the main eye, else of the udder's motion, else 0."""
    for eye in eyes[:1]:
        _, i, j = np.intersect1d(eye["frame_index"], udder["frame_index"], return_indices=True)
        if len(i):
            return int(np.sign(np.median(eye["x"][i] - udder["x"][j])))
    return int(np.sign(_estimate_velocity(udder))) if _is_walking(udder, frame_size) else 0


def select_matching_eyes(
    eyes: Sequence[Track], udder: Track, udders: Sequence[Track], frame_size: int
) -> list[Track]:
    """Return those of `eyes` that could belong to the same cow as `udder`."""
    min_distance = _MIN_EYE_DISTANCE * np.sqrt(udder["area"].max())
    velocity = _estimate_velocity(udder)
    start_x = np.median(udder["x"] - velocity * udder["frame_index"])

    def compute_offset(track: Track) -> float:
        return float(np.median(track["x"] - velocity * track["frame_index"]) - start_x)

    if not _is_walking(udder, frame_size):
        y = np.median(udder["y"])
        return [
            e for e in eyes if np.hypot(compute_offset(e), np.median(e["y"]) - y) > min_distance
        ]

    def compute_lead(track: Track) -> float:
        """Return the distance ahead of `udder`. A track at another speed is in another lane."""
        is_same_lane = 0.5 < _estimate_velocity(track) / velocity < 2
        return compute_offset(track) * np.sign(velocity) if is_same_lane else -np.inf

    max_lead = min((x for x in map(compute_lead, udders) if x > min_distance), default=np.inf)
    return [eye for eye in eyes if min_distance < compute_lead(eye) < max_lead]
