"""Rejection of faulty pixels and frames, which the paper's authors did manually."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Celsius = NDArray[np.float32]
Track = NDArray[Any]
"""The detections of one eye or udder in time order, as a structured array."""

MIN_VIDEO_FRAME_COUNT = 5
"""A shorter clip is too short for its frames to corroborate each other."""
MIN_TRACK_LENGTH = 3

_DEAD_STEP_C = 0.5
_MAX_DEAD_CLUSTER_SIZE = 4
_MIN_SHARPNESS = 0.33
_MAX_SPIKE_C = 0.3
_MAX_BACKGROUND_JUMP_C = 0.5
_MIN_AREA_RATIO, _MAX_AREA_RATIO = 0.5, 1.6
_COOL_EYE_C, _EYE_CONTRAST_C = 35.5, 1.5


def is_dead_pixel(celsius: Celsius, row: int, column: int) -> bool:
    """Whether this pixel, alone or with up to three others, is a step above its neighbors.

    The lens blurs a real warm spot, so its neighbors decrease gradually. The neighbors of a
    sensor fault are equal to each other and far below it.
    """
    window = celsius[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3]
    values = sorted(window[window <= np.inf].tolist(), reverse=True)
    min_size = values.index(float(celsius[row, column])) + 1
    return any(
        values[size - 1] - values[size] > max(_DEAD_STEP_C, 2.5 * (values[size] - values[size + 8]))
        for size in range(min_size, min(_MAX_DEAD_CLUSTER_SIZE + 1, len(values) - 8))
    )


def is_blurred(celsius: Celsius, frame_size: int) -> bool:
    """Test the ratio of the largest differences over 2 and over 8 pixels, on the worse axis.

    A sharp edge gives 1 and a linear ramp 0.25. Motion blurs only one axis.
    """
    step = max(round(frame_size / 320), 1)

    def find_max_difference(image: Celsius, span: int) -> float:
        return float(np.fmax.reduce(np.abs(image[span:] - image[:-span]), None, initial=1e-6))

    images = celsius[::step, ::step], celsius[::step, ::step].T
    return (
        min(find_max_difference(i, 2) / find_max_difference(i, 8) for i in images) < _MIN_SHARPNESS
    )


def is_coat(max_c: float, face: Celsius) -> bool:
    """Whether a predicted eye is only hair, or an ear that occludes it.

    A real eye is below `_COOL_EYE_C` only in cold air, where it contrasts with the `face`.
    """
    return bool(max_c < _COOL_EYE_C and max_c - np.nanpercentile(face, 80) < _EYE_CONTRAST_C)


def _compute_running_median(values: NDArray[Any], width: int) -> NDArray[Any]:
    """Near either end the window keeps its `width` and is no longer centered."""
    width = min(width, len(values))
    medians = np.median(sliding_window_view(values, width), axis=1)
    return np.pad(medians, (width // 2, (width - 1) // 2), mode="edge")


def reject_outliers(track: Track, trusted: bool, is_crowded: bool = False) -> Track:
    """Return the sharp detections of `track` that agree with their neighbors in time.

    If `is_crowded`, other cows may hide the cold background, so its jump counts only if the
    region's mean jumps with it.
    """
    track = track[track["is_blurred"] == 0]
    if len(track) >= MIN_TRACK_LENGTH:
        # A shutter, sunlight or an occlusion shifts the whole frame.
        jump_c = track["background_c"] - _compute_running_median(track["background_c"], 15)
        is_outlier = np.abs(jump_c) > _MAX_BACKGROUND_JUMP_C
        if is_crowded:
            shift_c = track["mean_c"] - _compute_running_median(track["mean_c"], 15)
            is_outlier &= shift_c * np.sign(jump_c) > _MAX_BACKGROUND_JUMP_C
        if not trusted:  # the mask is partly occluded, or includes a thigh
            area_ratio = track["area"] / _compute_running_median(track["area"], 15)
            is_outlier |= (area_ratio < _MIN_AREA_RATIO) | (area_ratio > _MAX_AREA_RATIO)
        track = track[~is_outlier]
    if len(track) >= MIN_TRACK_LENGTH:
        if len(track) < MIN_VIDEO_FRAME_COUNT:  # a rejected spike may be real, so it is a bound
            track["upper_c"] = track["upper_c"].max()
        track = track[track["max_c"] <= _compute_running_median(track["max_c"], 5) + _MAX_SPIKE_C]
    return track
