"""Rasterize temperatures and class labels onto a frame, with coordinates in metres."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mastiframe import BACKGROUND, Mask

WIDTH, HEIGHT = 320, 240
Field = NDArray[Any]
"""One float32 value per pixel."""
Points = NDArray[np.float64]
Pair = tuple[float, float]

_TILE = 256
_SUBPIXEL_BITS = 4


@cache
def _make_noise_tile(smoothness: float) -> Field:
    """Seamless noise of unit variance whose amplitude falls as frequency ** -smoothness."""
    frequency = np.hypot(np.fft.fftfreq(_TILE)[:, None], np.fft.rfftfreq(_TILE))
    gain = (frequency + 0.015) ** -smoothness * np.exp(-((frequency / 0.25) ** 2))
    white = np.random.default_rng(round(smoothness * 10)).standard_normal((_TILE, _TILE))
    tile = np.fft.irfft2(np.fft.rfft2(white) * gain)
    return ((tile - tile.mean()) / tile.std()).astype(np.float32)


def make_affine(origin: ArrayLike, angle: float = 0.0, scale: Pair = (1.0, 1.0)) -> Points:
    """Return the 3x3 matrix that scales, then rotates counterclockwise, then translates."""
    cos, sin = np.cos(angle), np.sin(angle)
    (x, y), (sx, sy) = np.asarray(origin), scale
    return np.array([[cos * sx, -sin * sy, x], [sin * sx, cos * sy, y], [0, 0, 1]])


def map_points(matrix: Points, points: ArrayLike) -> Points:
    return np.asarray(points, float) @ matrix[:2, :2].T + matrix[:2, 2]


def cut_corners(corners: ArrayLike, passes: int = 2) -> Points:
    """Smooth a closed outline by Chaikin's corner cutting."""
    points = np.asarray(corners, float)
    for _ in range(passes):
        step = (np.concatenate([points[1:], points[:1]]) - points) / 4
        points = np.concatenate([points + step, points + 3 * step], axis=1).reshape(-1, 2)
    return points


def smooth_polyline(vertices: ArrayLike) -> Points:
    """Corner cutting for an open polyline, which keeps both end points."""
    points = np.asarray(vertices, float)
    return cut_corners(np.concatenate([points[:1], points, points[-1:]]))[:-6]


def make_limb(joints: ArrayLike, radii: ArrayLike) -> Points:
    """The outline of a jointed tube with round ends."""
    spine, radius = np.asarray(joints, float), np.asarray(radii, float).reshape(-1, 1)
    tangent = np.concatenate([spine[1:], spine[-1:]]) - np.concatenate([spine[:1], spine[:-1]])
    tangent *= radius / (np.linalg.norm(tangent, axis=1, keepdims=True) + 1e-9)
    normal = tangent[:, ::-1] * (1, -1)
    tip, root = spine[-1:] + tangent[-1:], spine[:1] - tangent[:1]
    return cut_corners(np.concatenate([spine + normal, tip, (spine - normal)[::-1], root]))


def make_ellipse(center: ArrayLike, radii: Pair, angle: float = 0.0) -> Points:
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    return map_points(make_affine(center, angle, radii), np.c_[np.cos(angles), np.sin(angles)])


def make_box(center: ArrayLike, size: Pair, angle: float = 0.0) -> Points:
    corners = [(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)]
    return map_points(make_affine(center, angle, size), corners)


@dataclass(frozen=True)
class Pen:
    """A frame, its mask and a coordinate system on them. Later strokes hide earlier ones."""

    celsius: Field
    mask: Mask
    to_pixels: Points

    @classmethod
    def from_camera(
        cls, center_m: ArrayLike, width_m: float, roll: float = 0.0, mirrored: bool = False
    ) -> Self:
        """An empty frame that spans `width_m` around `center_m`, with y pointing up."""
        scale = WIDTH / width_m
        camera = make_affine((WIDTH / 2, HEIGHT / 2), roll, (-scale if mirrored else scale, -scale))
        mask = np.zeros((HEIGHT, WIDTH), np.uint8)
        return cls(mask.astype(np.float32), mask, camera @ make_affine(-np.asarray(center_m)))

    def apply_affine(self, local: Points) -> Self:
        """Return a pen on the same frame whose coordinates are mapped by the matrix `local`."""
        return replace(self, to_pixels=self.to_pixels @ local)

    def make_child(self, origin: ArrayLike, angle: float = 0.0, scale: Pair = (1.0, 1.0)) -> Self:
        """Return a pen on the same frame whose coordinates are scaled, rotated and translated."""
        return self.apply_affine(make_affine(origin, angle, scale))

    def copy(self) -> Self:
        return replace(self, celsius=self.celsius.copy(), mask=self.mask.copy())

    def render_noise(self, seed: int, period_m: Pair, smoothness: float, angle: float = 0) -> Field:
        """A frame of unit-variance texture that moves with these coordinates."""
        texel_m = (period_m[0] / _TILE, period_m[1] / _TILE)
        tile = make_affine((0, 0), angle, texel_m) @ make_affine(divmod(seed % _TILE**2, _TILE))
        # Warping is the costly step, and smooth or magnified noise needs few samples.
        matrix = (self.to_pixels @ tile)[:2]
        texel_px = np.linalg.norm(matrix[:, :2], axis=0).min()
        step = 4 if texel_px * smoothness >= 4 else 2 if texel_px * smoothness >= 0.6 else 1
        size, wrap = (WIDTH // step, HEIGHT // step), cv2.BORDER_WRAP
        coarse = cv2.warpAffine(_make_noise_tile(smoothness), matrix / step, size, borderMode=wrap)
        return cv2.resize(coarse, (WIDTH, HEIGHT))

    @property
    def pixels_per_m(self) -> float:
        return float(np.hypot(*self.to_pixels[:2, 0]))

    def get_coordinates(self, axis: int) -> Field:
        """Each pixel's local x (`axis` 0) or y (`axis` 1)."""
        return _compute_coordinates(self.to_pixels, (slice(0, HEIGHT), slice(0, WIDTH)), axis)

    def rasterize_shapes(
        self, shapes: Sequence[ArrayLike], blur_m: float, line_width_m: float | None = None
    ) -> Field:
        """Blurred coverage, 0 to 1, of polygons, or of polylines if `line_width_m` is given."""
        blur_px = blur_m * self.pixels_per_m
        step = 8 if blur_px > 12 else 4 if blur_px > 4 else 2 if blur_px > 1.2 else 1
        canvas = np.zeros((HEIGHT // step, WIDTH // step), np.uint8)
        line_width_px = (line_width_m or 0) * self.pixels_per_m / step
        for shape in shapes:
            pixels = (map_points(self.to_pixels, shape) + 0.5) / step - 0.5
            vertices = [(pixels * 2**_SUBPIXEL_BITS).astype(np.int32)]
            if line_width_m is None:
                cv2.fillPoly(canvas, vertices, (255,), cv2.LINE_AA, _SUBPIXEL_BITS)
            else:
                color, thickness = (255 * min(line_width_px, 1),), max(round(line_width_px), 1)
                cv2.polylines(
                    canvas, vertices, False, color, thickness, cv2.LINE_AA, _SUBPIXEL_BITS
                )
        coverage = cv2.GaussianBlur(canvas * np.float32(1 / 255), (0, 0), blur_px / step)
        return cv2.resize(coverage, (WIDTH, HEIGHT))

    def blend_temperature(self, celsius: float | Field, weight: Field) -> None:
        """Move each pixel towards `celsius` by `weight`, which is clipped to 0 to 1."""
        self.celsius[...] += np.clip(weight, 0, 1) * (np.float32(celsius) - self.celsius)

    def is_visible(self, outline: ArrayLike) -> bool:
        return _find_window(map_points(self.to_pixels, outline)) is not None

    def fill_path(
        self,
        outline: ArrayLike,
        celsius: float | Field,
        label: int = BACKGROUND,
        *,
        rim_c: float = 0.0,
        rim_m: float = 0.03,
        ramp_c: tuple[Pair, Pair] | None = None,
        fade_y: Pair | None = None,
    ) -> None:
        """Paint a solid shape.

        `rim_c` cools its edge, as a surface seen at a grazing angle reads low. `ramp_c` adds a
        temperature that runs between two (y, °C) pairs. `fade_y` is the y where it is still
        opaque and the y where it has merged into what lies beneath.
        """
        pixels = map_points(self.to_pixels, outline)
        if (window := _find_window(pixels)) is None:
            return
        target = self.celsius[window]
        cover = np.zeros(target.shape, np.uint8)
        corners = (pixels - (window[1].start, window[0].start)) * 2**_SUBPIXEL_BITS
        cv2.fillPoly(cover, [corners.astype(np.int32)], (255,), cv2.LINE_AA, _SUBPIXEL_BITS)
        opacity: Field = cover * np.float32(1 / 255)
        paint: Any = celsius[window] if isinstance(celsius, np.ndarray) else np.float32(celsius)
        if rim_c:
            kernel_px = 2 * min(int(rim_m * np.hypot(*self.to_pixels[:2, 0])), 30) + 3
            inside = cv2.blur(opacity, (kernel_px, kernel_px), borderType=cv2.BORDER_REPLICATE)
            paint = paint - np.float32(4 * rim_c) * np.minimum(1 - inside, 0.5) ** 2
        if ramp_c:
            (y0, c0), (y1, c1) = ramp_c
            paint = paint + np.float32(c0) + np.float32(c1 - c0) * self._get_ramp(window, y0, y1)
        if fade_y:
            opacity *= 1 - self._get_ramp(window, *fade_y)
        target += opacity * (paint - target)
        self.mask[window][opacity > 0.5] = label

    def fill_box(self, center: ArrayLike, size: Pair, *args: Any, **style: Any) -> None:
        self.fill_path(make_box(center, size), *args, **style)

    def fill_ellipse(self, center: ArrayLike, radii: Pair, *args: Any, **style: Any) -> None:
        self.fill_path(make_ellipse(center, radii), *args, **style)

    def fill_limb(self, joints: ArrayLike, radii: ArrayLike, *args: Any, **style: Any) -> None:
        self.fill_path(make_limb(joints, radii), *args, **style)

    def add_spot(
        self,
        center: ArrayLike,
        radii: Pair,
        celsius: float,
        angle: float = 0.0,
        *,
        strength: float = 1.0,
        where: NDArray[np.bool_] | None = None,
    ) -> None:
        """Blend temperatures towards `celsius` in a soft ellipse, never past it.

        A `strength` above 1 gives a plateau. `where` confines the effect to some pixels.
        """
        matrix = self.to_pixels @ make_affine(center, angle, radii)
        if (window := _find_window(map_points(matrix, make_box((0, 0), (4.4, 4.4))))) is None:
            return
        x, y = (_compute_coordinates(matrix, window, axis) for axis in (0, 1))
        weight = np.minimum(np.float32(strength) * np.exp(-np.minimum(x * x + y * y, 20)), 1)
        if where is not None:
            weight *= where[window]
        self.celsius[window] += weight * (np.float32(celsius) - self.celsius[window])

    def _get_ramp(self, window: tuple[slice, slice], y0: float, y1: float) -> Field:
        matrix = self.to_pixels @ make_affine((0, y0), scale=(1, y1 - y0))
        return np.clip(_compute_coordinates(matrix, window, 1), 0, 1)


def _find_window(pixels: Points) -> tuple[slice, slice] | None:
    """The rows and columns that a shape touches, or None if it is out of view."""
    (left, top), (right, bottom) = pixels.min(axis=0) - 3, pixels.max(axis=0) + 4
    rows = slice(max(int(top), 0), min(int(bottom), HEIGHT))
    columns = slice(max(int(left), 0), min(int(right), WIDTH))
    return (rows, columns) if rows.start < rows.stop and columns.start < columns.stop else None


def _compute_coordinates(to_pixels: Points, window: tuple[slice, slice], axis: int) -> Field:
    """Each pixel's local x (axis 0) or y (axis 1)."""
    per_column, per_row, offset = np.linalg.inv(to_pixels)[axis].astype(np.float32)
    rows, columns = (np.arange(span.start, span.stop, dtype=np.float32) for span in window)
    return (per_row * rows + offset)[:, None] + per_column * columns
