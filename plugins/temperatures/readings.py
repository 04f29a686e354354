"""One clip's eye and udder temperatures: the maxima over its accepted frames."""

from array import array
from dataclasses import dataclass, field
from functools import partial

import cv2
import numpy as np

from mastiframe import EYE, UDDER, Clip
from mastiframe.sdk import QuarterLayout

from .detections import Detection, detect_raw_maxima, detect_regions
from .quality import MIN_TRACK_LENGTH, MIN_VIDEO_FRAME_COUNT, Track, reject_outliers
from .tracking import (
    find_head_direction,
    link_detections,
    select_candidate_tracks,
    select_matching_eyes,
)

_DETECTION_DTYPE = np.dtype([(name, np.float32) for name in Detection._fields])


class Reading:
    """One region's maximum in `clip`. `tracks` are its candidate tracks, the main one first."""

    def __init__(self, clip: Clip, tracks: list[Track]) -> None:
        self.clip, self.tracks = clip, tracks
        self.hottest = Detection(*tracks[0][tracks[0]["max_c"].argmax()].tolist())
        # In a video the lower bound is the second hottest frame, so that no single one decides.
        index = -2 if _is_corroboration_required(clip) and len(tracks[0]) > 1 else -1
        self.low_c = min(float(np.sort(track["max_c"])[index]) for track in tracks)
        self.high_c = max(float(track["upper_c"].max()) for track in tracks)


@dataclass
class ClipReadings:
    readings: dict[int, Reading] = field(default_factory=dict)
    detected_frame_counts: dict[int, int] = field(default_factory=dict)
    """By label, the number of frames with a detection, accepted or not."""
    problem: str | None = None
    """Why some frames could not support a verdict."""
    has_unmatched_eye: bool = False
    has_more_udders_than_eyes: bool = False
    largest_mask_index: int = 0
    has_layout: bool = False
    """Whether the view or a quarter is known, without which no quarter can be named."""
    has_quarter_outlines: bool = False
    layouts: dict[int, QuarterLayout] = field(default_factory=dict)
    """By frame index, the quarters of the frames that have been divided."""
    head_direction: int = 0
    """-1 or 1 if the eye or the cow's motion shows her head on the image's left or right."""


def _is_corroboration_required(clip: Clip) -> bool:
    return len(clip) >= MIN_VIDEO_FRAME_COUNT and not clip.trusted


def read_clip(clip: Clip, is_raw: bool = False) -> ClipReadings:
    """Stream `clip` once, and return the reading of each region that has an accepted track.

    If `is_raw`, a reading is the maximum over the whole mask in every frame, with no rejection.
    """
    result, packed = ClipReadings(), array("f")
    frame_size = max_area = 0
    for index, (frame, mask) in enumerate(clip):
        frame_size = max(frame.shape)
        result.problem = result.problem or frame.problem
        result.has_quarter_outlines |= bool(frame.layout.outlines)
        result.has_layout |= bool(frame.layout.view or frame.layout.outlines)
        if (area := cv2.countNonZero(mask)) > max_area:
            max_area, result.largest_mask_index = area, index
        if frame.celsius is None:
            result.problem = result.problem or "The file holds no temperatures."
        elif area:
            detect = detect_raw_maxima if is_raw else partial(detect_regions, trusted=clip.trusted)
            for detection in detect(frame, mask, index):
                packed.extend(detection)

    all_detections = np.frombuffer(packed, _DETECTION_DTYPE)
    by_label = {label: all_detections[all_detections["label"] == label] for label in (EYE, UDDER)}
    for label, detections in by_label.items():
        result.detected_frame_counts[label] = len(np.unique(detections["frame_index"]))
        if is_raw and len(detections):
            result.readings[label] = Reading(clip, [detections[[detections["max_c"].argmax()]]])
            result.detected_frame_counts[label] = 1
    if not is_raw:
        _add_tracked_readings(result, clip, by_label, frame_size)
    return result


def _add_tracked_readings(
    result: ClipReadings, clip: Clip, by_label: dict[int, Track], frame_size: int
) -> None:
    tracks, min_length = {}, MIN_TRACK_LENGTH if _is_corroboration_required(clip) else 1
    is_isolated = getattr(clip, "is_isolated", False)  # its masks show one cow only
    for label, detections in by_label.items():
        linked = [detections] if clip.trusted else link_detections(detections, frame_size)
        accepted = (reject_outliers(track, clip.trusted, is_isolated) for track in linked)
        tracks[label] = [track for track in accepted if len(track) >= min_length]

    udders, eyes = select_candidate_tracks(tracks[UDDER]), tracks[EYE]
    if udders and not (clip.trusted or is_isolated):
        eyes = select_matching_eyes(eyes, udders[0], tracks[UDDER], frame_size)
        result.has_unmatched_eye = len(eyes) < len(tracks[EYE])
    for label, candidates in ((EYE, select_candidate_tracks(eyes)), (UDDER, udders)):
        if candidates:
            result.readings[label] = Reading(clip, candidates)
    if udders:
        eye_tracks = result.readings[EYE].tracks if EYE in result.readings else []
        result.head_direction = find_head_direction(udders[0], eye_tracks, frame_size)
    if len(udders) > 1 and not is_isolated and (eye := result.readings.get(EYE)):
        # Either udder could be the cow's, so the lower bound includes every eye.
        eye.low_c = min(eye.low_c, Reading(clip, tracks[EYE]).low_c)
        result.has_more_udders_than_eyes = len(tracks[EYE]) < len(udders)
