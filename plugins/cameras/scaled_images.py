"""Approximate temperatures from an image's gray levels or colors, on a stated scale."""

__lazy_modules__ = ["cv2", "mastiframe.sdk"]

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe import Frame, UsageError
from mastiframe.sdk import palettes, validation

from .decoding import stretch_contrast

_GRAY_PALETTES = ("grey", "black_hot")
_ALIASES = {"gray": "grey", "white_hot": "grey"}
# How far a grey picture's channels may differ, in 255ths. No pixel may be truly coloured, since
# alarm palettes colour only the hottest ones.
_MAX_TINT, _MEAN_TINT = 12, 3
_OUTLIER_DISTANCE, _MAX_OUTLIER_FRACTION = 60, 0.15
"""A colour this far from the palette is print or an alarm, of which a picture has only so much."""
_MAX_MEDIAN_DISTANCE = 3
_JET_STEPS, _JET_DISTANCE = 9, 17
"""Matplotlib's jet and OpenCV's differ by up to this, along the palette and across it."""

_NO_SCALE = (
    "the file holds no temperatures; use the camera's radiometric file or, if black and white "
    "stand for fixed temperatures, state them, as in source.range_c=[20,40]"
)
_NO_PALETTE = (
    "the file holds no temperatures; use the camera's radiometric file or, if it has a standard "
    "palette on a fixed scale, state both, as in source.palette=inferno source.range_c=[20,40]"
)


def make_picture_frame(pixels: NDArray[Any], problem: str | None) -> Frame:
    pixels = _collapse_gray_channels(pixels)
    return Frame(
        picture=pixels if pixels.dtype == np.uint8 else stretch_contrast(pixels), problem=problem
    )


class ScaledImageSource:
    """The base of the sources of ordinary pictures. `range_c` gives the palette's two ends."""

    priority = -100

    def __init__(
        self, *, range_c: Iterable[float] | None = None, palette: str | None = None
    ) -> None:
        self._range_c = None if range_c is None else _validate_range(range_c)
        self._palette = _validate_palette("grey" if palette is None else palette)

    def convert_pixels(self, pixels: NDArray[Any], loss_steps: float) -> Frame:
        """Return the frame for `pixels`. `loss_steps` is the compression error in gray levels."""
        pixels = _collapse_gray_channels(pixels)
        is_gray = pixels.ndim == 2
        if self._range_c is None or (self._palette in _GRAY_PALETTES and not is_gray):
            frame = make_picture_frame(pixels, _NO_SCALE if is_gray else _NO_PALETTE)
            # `intensity` detects a color palette, but cannot tell black-hot from white-hot.
            is_inverted = is_gray and self._palette == "black_hot"
            return replace(frame, parameters={"palette": "black_hot"}) if is_inverted else frame
        if self._palette in _GRAY_PALETTES:
            levels = ~pixels if self._palette == "black_hot" else pixels
            return self._apply_scale(pixels, levels, loss_steps)
        return (
            self._make_mismatch_frame(pixels)
            if is_gray
            else self._convert_colors(pixels, loss_steps)
        )

    def _convert_colors(self, rgb: NDArray[np.uint8], loss_steps: float) -> Frame:
        palette, (colors, indices) = palettes.get_palette(self._palette), palettes.index_colors(rgb)
        levels, distances = (
            values.take(indices) for values in palettes.match_colors(colors, palette)
        )
        is_outlier = distances > _OUTLIER_DISTANCE
        if is_outlier.mean() > _MAX_OUTLIER_FRACTION:
            return self._make_mismatch_frame(rgb)
        # Palettes that are nearly alike at their cold end, where most pixels are, part at the top.
        is_warm = ~is_outlier & (levels >= np.percentile(levels[~is_outlier], 95))
        median, tail = np.percentile(distances[is_warm], (50, 99))
        is_jet = self._palette == "jet"
        if median > _MAX_MEDIAN_DISTANCE + 1.3 * loss_steps + _JET_DISTANCE * is_jet:
            return self._make_mismatch_frame(rgb)
        # What moved colours off the palette has moved them along it too, by about as much.
        step_length = float(np.median(np.linalg.norm(palette[8:] - palette[:-8], axis=1))) / 8
        loss_steps += tail / step_length + _JET_STEPS * is_jet
        frame = self._apply_scale(rgb, levels.astype(np.uint8), loss_steps)
        assert frame.celsius is not None
        frame.celsius[is_outlier] = np.nan
        return frame

    def _make_mismatch_frame(self, pixels: NDArray[Any]) -> Frame:
        cause = f"its colours are not those of the {self._palette} palette"
        return make_picture_frame(
            pixels, f"{cause}; correct source.palette, or use a radiometric file"
        )

    def _apply_scale(self, pixels: NDArray[Any], levels: NDArray[Any], loss_steps: float) -> Frame:
        assert self._range_c is not None
        low, high = self._range_c
        max_level = np.iinfo(levels.dtype).max
        return replace(
            make_picture_frame(pixels, None),
            celsius=_look_up_celsius(levels, low, high),
            parameters={"range_c": [low, high], "palette": self._palette},
            # As float32, so that the palette's ends compare as being at the ends.
            valid_range_c=(float(np.float32(low)), float(np.float32(high))),
            error_c=float(0.5 + loss_steps) * (high - low) / max_level,
            approximate=True,
        )


@cache
def _build_table(low_c: float, high_c: float, level_count: int) -> NDArray[np.float32]:
    return np.linspace(low_c, high_c, level_count, dtype=np.float32)


def _look_up_celsius(levels: NDArray[Any], low_c: float, high_c: float) -> NDArray[Any]:
    table = _build_table(low_c, high_c, np.iinfo(levels.dtype).max + 1)
    return cv2.LUT(levels, table) if levels.dtype == np.uint8 else table.take(levels)


def _validate_range(range_c: object) -> tuple[float, float]:
    if isinstance(range_c, Iterable) and not isinstance(range_c, bytes | Mapping):
        ends = [validation.validate_number("source.range_c", end, -273, 9999) for end in range_c]
        if len(ends) == 2 and ends[0] < ends[1]:
            return ends[0], ends[1]
    raise UsageError(
        "source.range_c must be two increasing temperatures in °C, for the palette's two ends, "
        f"such as [20,40]; got {range_c!r}"
    )


def _validate_palette(palette: object) -> str:
    name = str(palette).lower().replace("-", "_")
    name = _ALIASES.get(name, name)
    if name in _GRAY_PALETTES or name in palettes.STANDARD_PALETTES:
        return name
    names = (*_GRAY_PALETTES, *palettes.STANDARD_PALETTES)
    raise UsageError(
        f"source.palette must be one of {', '.join(names)}, not {palette!r}; palettes such as "
        "iron and rainbow differ by maker, so they give outlines with no setting, and no degrees"
    )


def _collapse_gray_channels(pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.ndim == 2:
        return pixels
    red, green, blue = cv2.split(pixels)
    tint = cv2.max(cv2.max(blue, green), red) - cv2.min(cv2.min(blue, green), red)
    if tint.max() <= _MAX_TINT and cv2.mean(tint)[0] <= _MEAN_TINT:
        return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return pixels
