"""Conversion of a matrix of unitless numbers to degrees Celsius."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mastiframe import Frame
from mastiframe.sdk import validation

from .decoding import stretch_contrast
from .radiometry import ZERO_C_IN_KELVIN

_TO_CELSIUS = {"C": (1.0, 0.0), "F": (5 / 9, -160 / 9), "K": (1.0, -ZERO_C_IN_KELVIN)}
_SCENE_C = (-50, 60)
"""The range of the median of any scene with a cow."""
_SKIN_F, _MAX_OUTLIER_FRACTION = (75, 110), 0.001
_MIN_COUNT = 500
_MIN_READING, _MAX_READING = -460, 1e6
_FINE_STEP_C = 0.1
"""Rounding to this is within a camera's own noise, and is not counted as an error."""
_SAMPLE_SIDE = 48
_MIN_PLATEAU_PIXELS, _PLATEAU_RATIO, _LOWER_LEVEL_COUNT = 8, 2, 3
_PLATEAU_DEPTH_C = 1.01
_NO_SCALE = (
    "it holds counts, not temperatures, and does not state their scale; export temperatures "
    "instead or, if the counts are linear, give the kelvin in one count, as in source.scale=0.04"
)


def _is_reading(values: NDArray[Any], lowest: float) -> NDArray[np.bool_]:
    """Programs mark pixels that have no reading with NaN, or with values such as -9999."""
    return (values > np.float32(lowest)) & (values < np.float32(_MAX_READING))


def _sample_readings(values: NDArray[Any]) -> NDArray[Any]:
    """Return a sorted, regular subsample of the valid readings."""
    rows, columns = (max(side // _SAMPLE_SIDE, 1) for side in values.shape)
    subsample = values[::rows, ::columns]
    sample = np.sort(subsample, axis=None)
    if (
        values.dtype.kind == "f"
        and not _MIN_READING < float(sample[0]) <= float(sample[-1]) < _MAX_READING
    ):
        return np.sort(values[_is_reading(values, _MIN_READING)])
    return sample


def _get_median(sample: NDArray[Any]) -> float:
    return float(sample[len(sample) // 2])


def _is_plausible_scene(median_c: float) -> bool:
    return _SCENE_C[0] <= median_c <= _SCENE_C[1]


def _is_plausible_celsius(sample: NDArray[Any]) -> bool:
    """Return False for Fahrenheit, even in a frosty barn, and for values normalized to 1."""
    below, above = sample.searchsorted(_SKIN_F)
    is_normalized = sample[0] >= -1 and sample[-1] <= 1
    has_fahrenheit_skin = above - below > _MAX_OUTLIER_FRACTION * len(sample)
    return _is_plausible_scene(_get_median(sample)) and not (has_fahrenheit_skin or is_normalized)


def _convert_values(values: NDArray[Any], gain: float, offset_c: float) -> NDArray[np.float32]:
    with np.errstate(all="ignore"):
        is_identity = (gain, offset_c) == (1, 0)
        celsius = values.astype(np.float32, "C", copy=not (is_identity and values.flags.writeable))
        if not is_identity:
            celsius *= np.float32(gain)
            celsius += np.float32(offset_c)
    low_c, high_c = -ZERO_C_IN_KELVIN, _MAX_READING
    if values.dtype.kind != "u" and not low_c < celsius.min() <= celsius.max() < high_c:
        celsius[~_is_reading(celsius, -ZERO_C_IN_KELVIN)] = np.nan
    return celsius


def _find_clipped_range(celsius: NDArray[np.float32]) -> tuple[float, float] | None:
    """Return a valid range that ends at the maximum of `celsius`, if that is a plateau.

    Rounding also repeats a peak's value, but then the next lower values are as frequent.
    """
    top_c = np.fmax.reduce(celsius, axis=None)
    if (top_count := np.count_nonzero(celsius == top_c)) < _MIN_PLATEAU_PIXELS:
        return None
    counts = np.unique_counts(celsius[celsius >= top_c - _PLATEAU_DEPTH_C])
    lower_counts = counts.counts[counts.values.argsort()][-1 - _LOWER_LEVEL_COUNT : -1]
    is_plateau = top_count > _PLATEAU_RATIO * lower_counts.max(initial=0)
    return (-ZERO_C_IN_KELVIN, float(top_c)) if is_plateau else None


def _make_thermal_frame(values: NDArray[Any], gain: float, offset_c: float, step: float) -> Frame:
    """Return `values * gain + offset_c`. `step` is the resolution of `values`, or 0."""
    celsius = _convert_values(values, gain, offset_c)
    valid_range_c = _find_clipped_range(celsius)
    if values.dtype.kind != "f":
        ends = np.iinfo(values.dtype)
        low_c, high_c = (end * gain + offset_c for end in (ends.min + 0.5, ends.max - 0.5))
        valid_range_c = low_c, min(high_c, valid_range_c[1]) if valid_range_c else high_c
    error_c = step * gain / 2 if step * gain > _FINE_STEP_C else 0.0
    return Frame(celsius=celsius, valid_range_c=valid_range_c, error_c=error_c)


def make_unscaled_frame(values: NDArray[Any], problem: str) -> Frame:
    return Frame(picture=stretch_contrast(values), problem=problem)


class Units:
    """The `source.unit`, `scale` and `offset_c` settings, for files that state no unit."""

    def __init__(self, unit: Any = None, scale: Any = None, offset_c: Any = None) -> None:
        if unit is not None:
            unit = str(unit).removeprefix("°").upper()
            validation.validate_choice("source.unit", unit, _TO_CELSIUS)
        if scale is not None:
            scale = validation.validate_number("source.scale", scale, 1e-6, 10)
        offset_c = -ZERO_C_IN_KELVIN if offset_c is None else offset_c
        self.offset_c = validation.validate_number("source.offset_c", offset_c, -1000, 1000)
        self.unit, self.scale = unit, scale

    def make_frame(self, values: NDArray[Any], unit: str | None = None, step: float = 0) -> Frame:
        """`unit` is the one that the file names, and `step` the resolution of `values`."""
        if not (sample := _sample_readings(values)).size:
            return make_unscaled_frame(values, "none of its values is a number; export it again")
        median = _get_median(sample)
        if values.dtype.kind != "f" or (median > _MIN_COUNT and not (sample % 1).any()):
            return self.apply_stated_scale(values)
        if unit in (None, "C"):  # a title may name °C only for the air temperature
            unit = (unit or self.unit or "C") if _is_plausible_celsius(sample) else self.unit
        value_range = f"its values run from {sample[0]:.5g} to {sample[-1]:.5g}"
        if unit is None:
            cause = f"{value_range}, which is not plausible in °C; state their unit"
            return make_unscaled_frame(values, f"{cause} with source.unit=F, K or C")
        gain, offset_c = _TO_CELSIUS[unit]
        if unit != "C" and not _is_plausible_scene(median * gain + offset_c):
            cause = f"{value_range}, which is not plausible in the unit {unit}"
            return make_unscaled_frame(values, f"{cause}; check the file and source.unit")
        is_too_cold = unit == "F" and np.fmax.reduce(values, axis=None) < _SKIN_F[0]
        problem = f"{value_range}, too cold for a cow in °F; check whether it is in °C"
        frame = _make_thermal_frame(values, gain, offset_c, step)
        return replace(frame, parameters={"unit": unit}, problem=problem if is_too_cold else None)

    def scale_counts(self, counts: NDArray[Any]) -> Frame:
        """Return `counts` on the linear scale, or without temperatures if those are implausible."""
        median_c = _get_median(_sample_readings(counts)) * self.scale + self.offset_c
        if _is_plausible_scene(median_c):
            return _make_thermal_frame(counts, self.scale, self.offset_c, 1)
        cause = f"at {self.scale:g} degrees a count the scene would be about {median_c:.0f} °C"
        advice = "check source.scale and source.offset_c"
        return make_unscaled_frame(counts, f"{cause}, which is not plausible; {advice}")

    def apply_stated_scale(self, counts: NDArray[Any]) -> Frame:
        """Like `scale_counts`, and record the settings or report that `scale` is missing."""
        if self.scale is None:
            return make_unscaled_frame(counts, _NO_SCALE)
        parameters = {"scale": self.scale, "offset_c": self.offset_c}
        return replace(self.scale_counts(counts), parameters=parameters)
