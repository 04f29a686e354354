"""FLIR's model of what a detector counts: the object, its reflection, the air and a window."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

ZERO_C_IN_KELVIN = 273.15


class Conditions(NamedTuple):
    """The measuring conditions. The names are those of the `source.` settings."""

    emissivity: float
    distance_m: float
    air_c: float
    reflected_c: float
    humidity: float
    window_c: float
    window_transmission: float


class Calibration(NamedTuple):
    """The camera's constants: Planck's curve, then the air's absorption."""

    r1: float
    r2: float
    b: float
    f: float
    o: int
    alpha1: float
    alpha2: float
    beta1: float
    beta2: float
    x: float

    def compute_signal(self, celsius: ArrayLike) -> NDArray[np.float64]:
        """Return the counts of a black body at `celsius`."""
        kelvin = np.asarray(celsius, np.float64) + ZERO_C_IN_KELVIN
        return self.r1 / (self.r2 * (np.exp(self.b / kelvin) - self.f)) - self.o

    def compute_air_transmission(self, scene: Conditions) -> float:
        """Return the transmission over the full distance in one step, as FLIR's exports use it."""
        saturation = np.exp(np.polyval((6.8455e-7, -2.7816e-4, 0.06939, 1.5587), scene.air_c))
        vapor, path = np.sqrt(scene.humidity * saturation), np.sqrt(scene.distance_m)
        first = np.exp(-path * (self.alpha1 + self.beta1 * vapor))
        second = np.exp(-path * (self.alpha2 + self.beta2 * vapor))
        return self.x * first + (1 - self.x) * second

    def convert_to_celsius(self, counts: ArrayLike, scene: Conditions) -> NDArray[np.float32]:
        """Return the temperature of each count, or NaN for a count below the curve."""
        with np.errstate(all="ignore"):
            gain, offset = self._compute_gain_and_offset(scene)
            signal = np.asarray(counts, np.float64) - (offset - gain * self.o)
            kelvin = self.b / np.log(gain * self.r1 / self.r2 / signal + self.f)
            celsius = (kelvin - ZERO_C_IN_KELVIN).astype(np.float32)
            celsius[~((signal > 0) & (kelvin > 0) & np.isfinite(celsius) & (gain > 0))] = np.nan
        return celsius

    def convert_to_counts(self, celsius: ArrayLike, scene: Conditions) -> NDArray[np.uint16]:
        """Return the counts that the camera would store for `celsius`. NaN becomes 0."""
        gain, offset = self._compute_gain_and_offset(scene)
        counts = gain * self.compute_signal(celsius) + offset
        return np.fmin(np.fmax(np.rint(counts), 0), 2**16 - 1).astype(np.uint16)

    def compute_skin_c_per_count(self, scene: Conditions) -> float:
        """Return the degrees per count at 30 °C, an upper bound for live skin."""
        with np.errstate(all="ignore"):
            gain, _ = self._compute_gain_and_offset(scene)
            return float(1 / (gain * np.ptp(self.compute_signal([30, 31]))))

    def _compute_gain_and_offset(self, scene: Conditions) -> tuple[float, float]:
        """Return the linear map from the object's black-body counts to the stored counts."""
        air, window = self.compute_air_transmission(scene), scene.window_transmission
        offset = (1 - air) * self.compute_signal(scene.air_c)
        offset += (1 - scene.emissivity) * air * self.compute_signal(scene.reflected_c)
        if window != 1:
            offset = window * offset + (1 - window) * self.compute_signal(scene.window_c)
        return scene.emissivity * air * window, float(offset)
