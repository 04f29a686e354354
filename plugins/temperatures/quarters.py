"""The temperature of each quarter: a robust statistic of its core."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from mastiframe import UDDER, Evidence, Frame, Mask
from mastiframe.sdk import BoolMask, Quarter, QuarterLayout, View, list_quarters
from mastiframe.sdk import quarter_geometry as geometry

from .quality import Celsius
from .readings import ClipReadings

_CORE_DEPTH_RATIO = 0.25
"""The core lies this fraction of the inradius inside a quarter: off the cleft, crease and teats."""
_MIN_CORE_PIXEL_COUNT = 9
_PERCENTILES = (40, 50, 60, 70, 80)
"""Their mean is the statistic. Dirt and hair lower the coldest pixels, and veins raise the top."""
_PEAK_PERCENTILE = 98
_MAX_DEFICIT_C = 8.0
"""A core that is further below the udder's maximum is not skin, but the floor or a rail."""
_VIDEO_FRAME_COUNT = 2


def resolve_head_direction(view: View | None, file: ClipReadings) -> int:
    """Return -1 if the cow's head is on the image's left, 1 if on its right, and 0 if unknown.

    Seen from her left, her head is on the left. A user's eye outline overrules that. A predicted
    eye or her walking direction cannot, since either may mislead, so a conflict gives 0.
    """
    expected = {View.LEFT: -1, View.RIGHT: 1}.get(view, 0) if view else 0
    if not expected or file.head_direction in (0, expected):
        return expected
    return file.head_direction if file.readings[UDDER].clip.trusted else 0


def _divide_udder(frame: Frame, mask: Mask, head_direction: int) -> QuarterLayout:
    """Return the layout of `frame` with the outline of each quarter that is in `mask`."""
    layout, udder = frame.layout, mask == UDDER
    if layout.outlines or not (head_direction and udder.any()):
        return replace(layout, outlines={q: r & udder for q, r in layout.outlines.items()})
    udder = geometry.select_main_udder(udder)
    divider = layout.divider or geometry.find_side_divider(udder)
    is_fore = geometry.compute_line_offsets(divider, udder.shape) * head_direction > 0
    fore, rear = list_quarters(layout.view)
    return QuarterLayout(layout.view, divider, {fore: udder & is_fore, rear: udder & ~is_fore})


def add_layout(evidence: Evidence, file: ClipReadings) -> Evidence:
    """Return `evidence`, a frame of `file`, with its quarters."""
    head_direction = resolve_head_direction(evidence.frame.layout.view, file)
    layout = file.layouts.get(int(file.readings[UDDER].hottest.frame_index))
    if layout is None and (evidence.mask[:, [0, -1]] == UDDER).any():
        head_direction = 0  # the frame cuts the udder off, so its middle is not the dividing line
    return replace(
        evidence, layout=layout or _divide_udder(evidence.frame, evidence.mask, head_direction)
    )


def _measure_core(celsius: Celsius, region: BoolMask) -> tuple[float, float] | None:
    """Return the statistic and the peak, or None if the core is too small or mostly NaN."""
    window = geometry.find_window(region)
    if not region[window].size:
        return None
    depth = geometry.compute_depth(region[window])
    core = celsius[window][depth > _CORE_DEPTH_RATIO * depth.max()]
    values = core[np.isfinite(core)]
    if values.size < max(_MIN_CORE_PIXEL_COUNT, core.size / 2):
        return None
    *percentiles, peak_c = np.percentile(values, (*_PERCENTILES, _PEAK_PERCENTILE))
    return float(np.mean(percentiles)), float(peak_c)


def _estimate_head_direction(celsius: Celsius, udder: BoolMask) -> float:
    """Return the direction of the head from -1 (left) to 1, by the picture alone.

    The hind legs are below and behind the udder, and its outline rises towards the belly.
    """
    rows, columns = window = geometry.find_window(udder)
    height, width = udder[window].shape
    start = max(columns.start - width * 7 // 10, 0)
    below = celsius[rows.stop : rows.stop + height, start : columns.stop + width * 7 // 10]
    skin_c, air_c = (
        np.nanmedian(celsius[window][udder[window]]),
        np.nanmin(celsius[::8, ::8], initial=np.inf),
    )
    warm_counts = (below > (skin_c + air_c) / 2).sum(axis=0)
    signs = np.sign(np.arange(len(warm_counts)) + start - (columns.start + columns.stop - 1) / 2)
    legs = warm_counts @ signs / (warm_counts.sum() + 0.05 * height * width)
    moments = cv2.moments(udder[window].view(np.uint8))
    slope = moments["mu11"] / max(np.sqrt(moments["mu20"] * moments["mu02"]), 1)
    return float(np.clip(-(legs + 2 * slope) / 2, -1, 1))


def _estimate_error(frame: Frame) -> float:
    """Compression noise averages out over a core, which leaves half of a picture's gray step."""
    low_c, high_c = frame.parameters.get("range_c") or (0, np.inf)
    return min(frame.error_c, (high_c - low_c) / 255 / 2)


def _select_frames(file: ClipReadings) -> list[int]:
    """Return the accepted frames with the largest udders, which are the least occluded."""
    track = file.readings[UDDER].tracks[0]
    is_hottest = track["frame_index"] == file.readings[UDDER].hottest.frame_index
    order = np.lexsort((is_hottest, track["area"]))[::-1][:_VIDEO_FRAME_COUNT]
    return track["frame_index"][order].astype(int).tolist()


def _measure_file(file: ClipReadings) -> dict[str, float]:
    samples: dict[Quarter, list[tuple[float, float]]] = defaultdict(list)
    features, error_c = dict[str, float](), 0.0
    for index in _select_frames(file):
        frame, mask = file.readings[UDDER].clip[index]
        head_direction = resolve_head_direction(frame.layout.view, file)
        file.layouts[index] = _divide_udder(frame, mask, head_direction)
        outlines = file.layouts[index].outlines
        for quarter, region in outlines.items():
            sample = _measure_core(frame.image, region)
            if sample and file.readings[UDDER].hottest.max_c - sample[0] <= _MAX_DEFICIT_C:
                samples[quarter].append(sample)
        error_c = _estimate_error(frame)
        if samples and outlines and not (frame.layout.outlines or file.head_direction or features):
            udder = np.any([*outlines.values()], axis=0)
            facing = head_direction * _estimate_head_direction(frame.image, udder)
            features["udder_facing"] = round(facing, 2)
    for quarter, quarter_samples in samples.items():
        values, peaks = zip(*quarter_samples, strict=True)
        features[quarter.feature], features[quarter.peak_feature] = (
            sum(values) / len(values),
            min(peaks),
        )
        if error_c or len(values) > 1:
            prefix = quarter.feature.removesuffix("_c")
            features[f"{prefix}_low_c"] = min(values) - error_c
            features[f"{prefix}_high_c"] = max(values) + error_c
    return features


def measure_quarters(files: Sequence[ClipReadings]) -> dict[str, float]:
    """Return the quarters' features. Of several files, each quarter takes the warmest.

    A side view with two candidate udders gives none. `udder_facing`, from -1 to 1, is how
    well the picture agrees with the end that was taken as the front, if only its side says so.
    """
    measured = [
        _measure_file(file)
        for file in files
        if file.has_layout and UDDER in file.readings
        if file.has_quarter_outlines or len(file.readings[UDDER].tracks) == 1
    ]
    features: dict[str, float] = {}
    for quarter in Quarter:
        if candidates := [row for row in measured if quarter.feature in row]:
            warmest = max(candidates, key=lambda row: row[quarter.feature])
            prefixes = quarter.feature.removesuffix("c"), "udder_facing"
            features |= {name: v for name, v in warmest.items() if name.startswith(prefixes)}
    return features
