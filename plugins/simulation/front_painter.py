"""Paint a cow from the front. She stands on y = 0 with her midline at x = 0; lengths are metres."""

import numpy as np

from .cow import paint_eye
from .drawing import (
    Field,
    Pair,
    Pen,
    cut_corners,
    make_box,
    make_ellipse,
    make_limb,
    smooth_polyline,
)
from .surfaces import Surfaces

# Elliptical cross-sections from the poll down: y, half width, half depth, distance forwards.
_HEAD_SECTIONS = np.array([
    (0.03, 0.04, 0.04, 0.0), (0.0, 0.10, 0.08, 0.0), (-0.09, 0.112, 0.12, 0.01),
    (-0.17, 0.128, 0.15, 0.03), (-0.26, 0.10, 0.14, 0.08), (-0.37, 0.068, 0.09, 0.17),
    (-0.45, 0.086, 0.085, 0.23), (-0.51, 0.075, 0.07, 0.24), (-0.54, 0.04, 0.04, 0.22),
])  # fmt: skip
_EAR = [
    (0, 0.02), (0.07, 0.055), (0.15, 0.045), (0.22, 0), (0.14, -0.055), (0.06, -0.05), (0, -0.02),
]  # fmt: skip
# Each joint from the shoulder down: y, radius.
_FORELEG = np.array([
    (1.1, 0.12), (0.8, 0.105), (0.62, 0.07), (0.48, 0.046), (0.41, 0.064), (0.33, 0.04),
    (0.19, 0.035), (0.13, 0.053), (0.08, 0.042), (0.03, 0.062),
])  # fmt: skip
_MAX_YAW_WITH_BOTH_EYES = 0.45


class FrontPainter:
    def __init__(self, pen: Pen, rng: np.random.Generator, surfaces: Surfaces) -> None:
        self.pen, self.rng, self.surfaces = pen, rng, surfaces
        self.skin = surfaces.skin_c + surfaces.skin_detail

    def paint_body(self, poll: Pair) -> None:
        """Paint all but the head. `poll` is the position of the top of the head."""
        pen, rng, surfaces = self.pen, self.rng, self.surfaces
        coat, contrast_c = surfaces.coat, surfaces.contrast_c
        offset_m, width_m = rng.normal(0, 0.2), rng.uniform(0.22, 0.32)
        for side in (-1, 1):
            self._paint_leg(offset_m + side * rng.uniform(0.1, 0.2), 0.8, 0.15)
        barrel = make_ellipse((0.7 * offset_m, 1.03), (width_m + rng.uniform(0.03, 0.16), 0.38))
        pen.fill_path(barrel, coat, rim_c=1.5 * contrast_c, rim_m=0.06)
        half = np.array([(0.06, 1.48), (0.7 * width_m, 1.3), (1.1 * width_m, 1), (width_m, 0.75)])
        chest = np.concatenate([half, [(0, 0.62)], half[::-1] * (-1, 1)])
        chest += rng.normal(0, 0.015, chest.shape)
        pen.fill_path(cut_corners(chest, 3), coat, rim_c=contrast_c)
        # The brisket is round, warm and between two legs, like an udder.
        radii = (rng.uniform(0.08, 0.17), rng.uniform(0.14, 0.24))
        brisket = make_ellipse((rng.normal(0, 0.02), rng.uniform(0.68, 0.8)), radii)
        brisket_skin = self._mix_skin(rng.uniform(0.2, 1))
        pen.fill_path(brisket, brisket_skin, rim_c=rng.uniform(-0.8, 1.2), fade_y=(0.75, 1))
        for side in (-1, 1):
            x = side * width_m * rng.uniform(0.6, 0.85)
            self._paint_leg(x, rng.uniform(0.9, 1.2), 0)
            axilla = (x - side * 0.09, rng.uniform(0.7, 0.78))
            pen.add_spot(axilla, (0.025, 0.08), surfaces.core_c, -0.2 * side, strength=rng.random())
        self._paint_neck(poll)

    def paint_head(self, poll: Pair) -> None:
        rng, surfaces = self.rng, self.surfaces
        size = rng.uniform(0.9, 1.2)
        scale = (size * rng.uniform(0.9, 1.15), size * rng.uniform(0.72, 1.05))
        pen = self.pen.make_child(poll, rng.normal(0, 0.14), scale)
        if not pen.is_visible(make_box((0, -0.15), (0.9, 0.9))):
            return
        yaw = float(np.clip(rng.normal(0, 0.35), -1, 1))
        cos, sin = np.cos(yaw), np.sin(yaw)
        face = np.minimum(self._mix_skin(rng.uniform(0, 0.8)), surfaces.core_c - 1)
        self._paint_ears_and_horns(pen, face, cos)
        y, half_width, half_depth, forward = _HEAD_SECTIONS.T
        extent = np.hypot(half_width * cos, half_depth * sin) * rng.normal(1, 0.04, y.size)
        left, right = np.c_[forward * sin - extent, y], np.c_[forward * sin + extent, y]
        rim_c = surfaces.contrast_c * rng.uniform(0.5, 2) * rng.choice([1, 1, -0.5])
        pen.fill_path(cut_corners(np.r_[left, right[::-1]]), face, rim_c=rim_c, rim_m=0.02)
        # Thick hair cools the forehead and the bridge of the nose.
        joints = [(0.06 * sin, -0.05), (0.15 * sin, -0.17), (0.24 * sin, -0.37)]
        blaze = pen.rasterize_shapes([make_limb(joints, [0.075, 0.06, 0.025])], 0.015)
        cooling_c = surfaces.contrast_c * rng.uniform(0.3, 3)
        pen.celsius[...] -= cooling_c * blaze * (1 + 0.3 * surfaces.hair)
        self._paint_muzzle(pen.make_child((0.27 * sin, -0.465), scale=(0.5 + cos / 2, 1)))
        for side in (-1, 1):
            if side * yaw < _MAX_YAW_WITH_BOTH_EYES:
                center = (side * 0.1 * cos + 0.07 * sin, -0.165)
                foreshortening = np.clip(0.56 - 0.55 * side * yaw, 0.35, 1)
                eye_scale = (-side * foreshortening, rng.uniform(0.65, 0.95))
                eye_pen = pen.make_child(center, side * rng.uniform(0.2, 0.7), eye_scale)
                paint_eye(eye_pen, surfaces.core_c, rng.uniform(0.7, 2.2), surfaces.hair)

    def _mix_skin(self, skin_fraction: float) -> Field:
        return self.surfaces.coat + skin_fraction * (self.skin - self.surfaces.coat)

    def _paint_leg(self, x: float, girth: float, lift_m: float) -> None:
        rng, surfaces = self.rng, self.surfaces
        if not self.pen.is_visible(make_box((x, 0.6), (0.5, 1.3))):
            return
        y, radius = _FORELEG.T
        joints = np.c_[x + rng.normal(0, 0.04) * (1.1 - y), y + lift_m * (1.1 - y)]
        self.pen.fill_limb(
            joints,
            radius * girth,
            surfaces.coat,
            rim_c=surfaces.contrast_c * rng.uniform(0.3, 1.3),
            ramp_c=((0.05, -surfaces.coat_above_air_c * rng.uniform(0.05, 0.4)), (0.75, 0)),
            fade_y=(0.75, 1.05),
        )

    def _paint_neck(self, poll: Pair) -> None:
        """The neck, and the dewlap with its folds."""
        pen, rng, surfaces = self.pen, self.rng, self.surfaces
        throat = np.array(poll) - (0, 0.18)
        neck = make_limb([(0, 1.15), np.add(throat, (0, 1.15)) / 2, throat], [0.19, 0.15, 0.115])
        pen.fill_path(neck, surfaces.coat, rim_c=surfaces.contrast_c * rng.uniform(-1, 1))
        weight = np.maximum(2 * pen.rasterize_shapes([neck], 0.05) - 1, 0)
        pen.blend_temperature(self.skin, rng.random() * weight)
        spine = np.linspace(throat, (0, rng.uniform(0.52, 0.8)), 5)
        spine[:, 0] += rng.normal(0, 0.018, 5)
        radii = np.array([0.07, 0.06, 0.06, 0.07, 0.04]) * rng.uniform(0.5, 1.6)
        dewlap = self._mix_skin(rng.uniform(0, 1))
        pen.fill_limb(spine, radii, dewlap, rim_c=rng.uniform(-1.2, 1.2), rim_m=0.015)
        folds = [
            smooth_polyline(spine[start:][:3] + rng.normal((x, 0), 0.015, (3, 2)))
            for x, start in zip(rng.normal(0, 0.06, 6), rng.integers(3, size=6), strict=True)
        ]
        weight = rng.uniform(0.1, 1) * pen.rasterize_shapes(folds, 0.007, 0.009)
        pen.blend_temperature(surfaces.core_c - 0.4, weight)

    def _paint_ears_and_horns(self, pen: Pen, face: Field, cos_yaw: float) -> None:
        rng, surfaces = self.rng, self.surfaces
        droop, length, width = rng.uniform((-1.1, 0.8, 0.8), (0.5, 1.35, 1.25))
        ear = face - surfaces.coat_above_air_c * rng.uniform(-0.03, 0.4)
        horn_m = rng.uniform(0.05, 0.25) * (rng.random() < 0.25)
        has_tags = rng.random() < 0.5
        for side in (-1, 1):
            half = pen.make_child((0, 0), scale=(side * cos_yaw, 1))
            if horn_m:
                joints = [(0.07, -0.01), (0.1 + horn_m / 2, 0.02), (0.1 + 0.6 * horn_m, horn_m)]
                cooling = ((0.0, 0.0), (horn_m, -0.7 * surfaces.coat_above_air_c))
                half.fill_limb(joints, [0.028, 0.02, 0.006], face, ramp_c=cooling)
            angle = droop + rng.normal(0, 0.2)
            ear_pen = half.make_child((0.095, -0.07), angle, (length, width))
            ear_pen.fill_path(cut_corners(_EAR), ear, rim_c=1.5 * surfaces.contrast_c, rim_m=0.015)
            canal_c = surfaces.core_c - rng.uniform(0.3, 3)
            ear_pen.add_spot((0.06, -0.005), (0.05, 0.018), canal_c, strength=rng.uniform(0.4, 1.1))
            if has_tags:
                tag = [(0.11, 0), (0.14, -0.04), (0.14, -0.085), (0.08, -0.085), (0.08, -0.04)]
                ear_pen.fill_path(tag, surfaces.air_c + 0.3 * surfaces.coat_above_air_c)

    def _paint_muzzle(self, pen: Pen) -> None:
        """A dry muzzle is as warm as skin; a wet one is cool. Nostrils vary with the breath."""
        rng, surfaces = self.rng, self.surfaces
        cooling_c = (surfaces.skin_c - surfaces.air_c) * 0.5 * rng.random() ** 2
        pen.fill_ellipse((0, 0), (0.07, 0.048), self.skin - cooling_c, rim_c=-0.4 * cooling_c)
        nostril_c = surfaces.core_c - rng.uniform(0.3, 7)
        for side in (-1, 1):
            pen.add_spot((side * 0.042, 0.012), (0.021, 0.012), nostril_c, side * 0.8, strength=1.6)
        pen.add_spot((0, -0.05), (0.055, 0.006), surfaces.core_c - rng.uniform(0.5, 3))
