"""Eye and udder maxima of one observation, with their bounds, problems and cautions."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from mastiframe import REGIONS, Clip, Evidence, Extraction, Frame
from mastiframe.sdk import validation

from .quarters import add_layout, measure_quarters
from .readings import ClipReadings, Reading, read_clip

# Compression blends colors at a region's boundary, so only missing pixels beyond this margin count.
_EDGE_KERNEL = np.ones((7, 7), np.uint8)
_MAX_MISSING_PIXEL_COUNT = 4
_BOTTOM_ROW_COUNT = 3
_MAX_EYE_SPREAD_C = 0.5
"""Files of one visit whose eyes differ by more may show two cows."""
_VIDEO_RANGE_GAIN = 255 / 219
"""How much a difference is overstated if full-range video was decoded as limited-range."""
_TRUSTED_TOLERANCE_C = 7.0, 2.0
"""How far below and above the live range a region that a user outlined can still be suspect."""

_TWO_COWS_CAUTION = (
    "More udders than eyes are in view, so the eye may be another cow's. Retake her alone."
)


def _describe_implausible(name: str, value_c: float) -> str:
    return (
        f"The {name} reads {value_c:.1f} °C, which is not plausible for a clean, dry, live cow; "
        "check the outline, and the camera's calibration and settings."
    )


def _collect_evidence(hottest: dict[str, Reading]) -> dict[str, Evidence]:
    """Return each region's evidence. Regions that peak in the same frame share one object."""
    keys = {name: (id(r.clip), int(r.hottest.frame_index)) for name, r in hottest.items()}
    points = {name: (int(r.hottest.row), int(r.hottest.column)) for name, r in hottest.items()}
    by_frame = {}
    for name, key in keys.items():
        if key not in by_frame:
            frame_points = {other: points[other] for other in keys if keys[other] == key}
            by_frame[key] = Evidence(*hottest[name].clip[key[1]], frame_points)
    return {name: by_frame[key] for name, key in keys.items()}


def _describe_missing(name: str, files: Sequence[ClipReadings]) -> str:
    if name == "eye" and any(file.has_unmatched_eye for file in files):
        return "The only eye in view is not where hers would be, and may be a neighbour's."
    if any(file.detected_frame_counts[REGIONS[name]] for file in files):
        return f"The {name} is blurred, blocked or too briefly in view."
    return f"No {name} was found."


def _describe_reading(name: str, reading: Reading, files: Sequence[ClipReadings]) -> Iterator[str]:
    label = REGIONS[name]
    frame_count = sum(file.detected_frame_counts[label] for file in files)
    used_count = sum(len(f.readings[label].tracks[0]) for f in files if label in f.readings)
    if used_count < frame_count:
        yield f"Set aside {frame_count - used_count} of {frame_count} frames that show an {name}."
    if reading.hottest.dead_pixel_count:
        yield f"Ignored {reading.hottest.dead_pixel_count:.0f} faulty pixels in the {name}."
    if reading.tracks[1:]:
        yield f"More than one {name} could be hers; the verdict holds for each."


def _get_pixel_error(frame: Frame) -> float:
    """Return `error_c` without `range_error_c`, which only stretches all of a video's readings."""
    return frame.error_c - frame.parameters.get("range_error_c", 0)


def _compare_with_scale(frame: Frame, value_c: float) -> int:
    """Return 1 at or above the top of `valid_range_c`, -1 at or below its bottom, else 0."""
    if frame.valid_range_c is None:
        return 0
    low, high = frame.valid_range_c
    error_c = _get_pixel_error(frame)
    return (value_c >= high - error_c) - (value_c <= low + error_c)


def _count_missing_pixels(name: str, evidence: Evidence) -> int:
    """Return the number of NaN pixels in the eroded region `name`."""
    interior = cv2.erode((evidence.mask == REGIONS[name]).view(np.uint8), _EDGE_KERNEL)
    return int(np.isnan(evidence.frame.image[interior > 0]).sum())


def _find_masked_deltas(files: Sequence[ClipReadings], eye_c: float) -> Iterator[float]:
    """Yield udder minus eye of each file whose eye is much colder than the joined `eye_c`."""
    for file in files:
        eye, udder = (file.readings.get(REGIONS[name]) for name in ("eye", "udder"))
        if eye and udder and eye_c - eye.hottest.max_c > _MAX_EYE_SPREAD_C:
            yield udder.hottest.max_c - eye.hottest.max_c


class RegionTemperatures:
    """The `region_temperatures` extractor. The parameters are its `extractor.*` settings."""

    def __init__(
        self, live_min_c: float, live_max_c: float, patchy_c: float, raw_maximum: bool = False
    ) -> None:
        self.live_min_c = validation.validate_number("extractor.live_min_c", live_min_c)
        self.live_max_c = validation.validate_number("extractor.live_max_c", live_max_c)
        self.patchy_c = validation.validate_number("extractor.patchy_c", patchy_c, 0)
        self.raw_maximum = validation.validate_bool("extractor.raw_maximum", raw_maximum)

    def _find_problems(self, name: str, reading: Reading, evidence: Evidence) -> Iterator[str]:
        value, frame = reading.hottest.max_c, evidence.frame
        below_c, above_c = _TRUSTED_TOLERANCE_C if reading.clip.trusted else (0, 0)
        if not self.live_min_c - below_c <= value <= self.live_max_c + above_c:
            yield _describe_implausible(name, value)
        # An udder above the scale is at least that warm, which can still be suspect.
        elif _compare_with_scale(frame, value) in ((-1, 1) if name == "eye" else (-1,)):
            yield f"The {name} is at the end of the file's temperature scale; use a wider one."
        if frame.approximate and _count_missing_pixels(name, evidence):
            yield (
                f"Part of the {name} has colours that are not in the palette; export the picture "
                "without text, markers or alarm colours."
            )

    def _find_cautions(self, udder: Reading, evidence: Evidence) -> Iterator[str]:
        if (pixel_count := _count_missing_pixels("udder", evidence)) > _MAX_MISSING_PIXEL_COUNT:
            yield (
                f"{pixel_count} pixels of the udder have no temperature, and could hide a warm "
                "spot; retake with a wider temperature range."
            )
        if _compare_with_scale(evidence.frame, udder.high_c) > 0:
            yield "The udder is at the top of the file's temperature scale; use a wider one."
        row_count = evidence.frame.parameters.get("sensor_rows")
        if row_count and (evidence.mask[-_BOTTOM_ROW_COUNT:] == REGIONS["udder"]).any():
            yield (
                f"The udder runs off the bottom of a file that has {len(evidence.mask)} rows, not "
                f"{row_count}, so it is cropped or cut off. Export the whole picture again."
            )
        deficit_c = udder.hottest.max_c - udder.hottest.mean_c
        if deficit_c > self.patchy_c and not udder.clip.trusted:
            yield (
                f"On average the udder is {deficit_c:.1f} °C colder than its warmest point, so it "
                "may be wet or dirty. Clean and dry it, wait a few minutes and retake."
            )

    def extract(self, clips: Sequence[Clip]) -> Extraction:
        files = [read_clip(clip, self.raw_maximum) for clip in clips]
        # A photograph without temperatures does not invalidate another file's readings.
        measured_files = [file for file in files if file.readings] or files
        problems = list(dict.fromkeys(file.problem for file in measured_files if file.problem))
        readings = {
            name: region_readings
            for name, label in reversed(REGIONS.items())
            if (region_readings := [f.readings[label] for f in files if label in f.readings])
        }
        hottest = {name: max(readings[name], key=lambda r: r.hottest.max_c) for name in readings}
        evidence = _collect_evidence(hottest)

        features = {f"{name}_c": reading.hottest.max_c for name, reading in hottest.items()}
        notes: list[str] = []
        cautions: list[str] = []
        low, high = {}, {}
        for name, reading in hottest.items():
            error_c = _get_pixel_error(evidence[name].frame)
            low[name] = max(other.low_c for other in readings[name]) - error_c
            high[name] = max(other.high_c for other in readings[name]) + error_c
            problems += self._find_problems(name, reading, evidence[name])
            notes += _describe_reading(name, reading, files)
        if errors_c := [e.frame.error_c for e in evidence.values() if e.frame.approximate]:
            notes.append(
                "Temperatures are approximate: they were read from the picture's shades, to about "
                f"±{max(errors_c):.2f} °C."
            )
        if udder := hottest.get("udder"):
            features["udder_low_c"], features["udder_high_c"] = low["udder"], high["udder"]
            features["udder_mean_c"] = udder.hottest.mean_c
            cautions += self._find_cautions(udder, evidence["udder"])
        elif "eye" in hottest:  # `share_eyes` may apply it to another file's udder
            features["eye_low_c"], features["eye_high_c"] = low["eye"], high["eye"]
        if any(file.has_more_udders_than_eyes for file in files):
            cautions.append(_TWO_COWS_CAUTION)
        for name, reading in hottest.items():
            if not self.live_min_c <= reading.hottest.max_c <= self.live_max_c:
                caution = _describe_implausible(name, reading.hottest.max_c)
                cautions += [] if caution in problems else [caution]
        if len(hottest) == len(REGIONS):
            features["delta_c"] = features["udder_c"] - features["eye_c"]
            features["delta_low_c"] = low["udder"] - high["eye"]
            masked_deltas = _find_masked_deltas(files, features["eye_c"])
            features["delta_high_c"] = max([high["udder"] - low["eye"], *masked_deltas])
            if "range_error_c" in evidence["udder"].frame.parameters:
                for key, select in (("delta_low_c", min), ("delta_high_c", max)):
                    features[key] = select(features[key], features[key] / _VIDEO_RANGE_GAIN)

        missing = [_describe_missing(name, files) for name in REGIONS if name not in hottest]
        problems.sort(key=lambda problem: not problem.startswith("The udder reads"))
        frames = tuple(dict.fromkeys(evidence.values()))
        if udder and not self.raw_maximum:
            features |= measure_quarters(files)
            [file] = (file for file in files if file.readings.get(REGIONS["udder"]) is udder)
            frames = tuple(add_layout(e, file) if e is evidence["udder"] else e for e in frames)
        if not frames:
            frames = (Evidence(*clips[0][files[0].largest_mask_index]),)
            missing = missing if frames[0].frame.celsius is not None else []
        return Extraction(features, frames, *map(tuple, (missing, problems, cautions, notes)))
