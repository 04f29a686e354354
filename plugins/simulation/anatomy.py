"""One cow's build and temperatures, and the shape of her parts.

She faces +x and stands on y = 0, with x = 0 under the middle of her back. Lengths are metres.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .drawing import Pair, Points, cut_corners, make_affine, make_limb, map_points

EYE_ON_HEAD = (0.175, -0.075)
"""In head coordinates: from the poll, x runs down the face and y points out of the forehead."""
UDDER_CENTER = (-0.42, 0.66)
STRIDE_M = 1.5

_TRUNK = [
    (-0.90, 1.34), (-0.86, 1.46), (-0.66, 1.45), (-0.48, 1.50), (-0.30, 1.44), (0.25, 1.42),
    (0.55, 1.49), (0.78, 1.33), (0.87, 1.05), (0.85, 0.78), (0.64, 0.67), (0.38, 0.68),
    (0.02, 0.60), (-0.26, 0.66), (-0.48, 0.68), (-0.74, 0.72), (-0.87, 1.10),
]  # fmt: skip
_HEAD = [
    (-0.04, 0.02), (0.06, 0.035), (0.20, 0.02), (0.34, -0.01), (0.50, -0.015), (0.565, -0.05),
    (0.565, -0.13), (0.52, -0.18), (0.42, -0.175), (0.30, -0.22), (0.16, -0.30), (0.03, -0.27),
    (-0.06, -0.13),
]  # fmt: skip
# Relative to where the udder hangs from the belly.
_UDDER = [
    (-0.30, 0.18), (-0.36, 0.00), (-0.33, -0.18), (-0.22, -0.29), (-0.08, -0.29), (0.00, -0.255),
    (0.12, -0.275), (0.24, -0.21), (0.31, -0.10), (0.31, -0.02), (0.18, 0.06), (-0.04, 0.13),
]  # fmt: skip
_TEAT_ROOTS = [(-0.13, -0.27), (0.14, -0.24)]
# Each joint from the top down: x, y, radius, and how far it trails when the foot is lifted.
_HIND_LEG = np.array([
    (-0.62, 1.22, 0.25, 0), (-0.62, 0.95, 0.215, 0), (-0.70, 0.72, 0.10, 0),
    (-0.77, 0.58, 0.06, 0), (-0.80, 0.51, 0.085, 0.01), (-0.785, 0.41, 0.043, 0.03),
    (-0.77, 0.20, 0.036, 0.08), (-0.77, 0.13, 0.056, 0.10), (-0.745, 0.08, 0.042, 0.13),
    (-0.72, 0.02, 0.07, 0.16),
])  # fmt: skip
_FORE_LEG = np.array([
    (0.60, 1.15, 0.18, 0), (0.57, 0.85, 0.14, 0), (0.57, 0.65, 0.08, -0.03),
    (0.58, 0.48, 0.05, -0.08), (0.585, 0.41, 0.067, -0.10), (0.58, 0.33, 0.04, -0.06),
    (0.58, 0.19, 0.036, 0.03), (0.58, 0.13, 0.055, 0.07), (0.595, 0.08, 0.042, 0.11),
    (0.62, 0.02, 0.068, 0.16),
])  # fmt: skip


@dataclass(frozen=True)
class Pose:
    gait: float
    """Strides completed; the fraction sets the legs."""
    step: float
    """0 standing, 1 an ordinary walk."""
    neck_angle: float
    """Radians above level."""
    face_angle: float
    ear_angle: float
    tail_swing_m: float

    @classmethod
    def sample_one(cls, rng: np.random.Generator) -> Self:
        neck = rng.triangular(-0.8, 0.0, 0.55)
        return cls(
            gait=rng.random(),
            step=rng.uniform(0.1, 1.2),
            neck_angle=neck,
            face_angle=rng.uniform(-1.05, -0.4) + 0.5 * neck,
            ear_angle=rng.uniform(2.2, 4.3),
            tail_swing_m=rng.uniform(-0.25, 0.08),
        )


@dataclass(frozen=True)
class Cow:
    """The properties that are constant during one walk."""

    seed: int
    """Seeds the coat pattern and small details."""
    air_c: float
    eye_c: float
    """The hottest point of the eye, at its inner corner."""
    udder_c: float
    """The hottest point of the udder, apart from inflammation."""
    coat_c: float
    size: Pair
    udder_size: Pair
    head_size: Pair
    leg_girth: float
    inflamed_c: float | None = None
    """The hottest point of an inflamed quarter."""
    udder_dirt: float = 0.0
    """From 0, clean, to 1, caked."""
    eye_hidden: bool = False

    @classmethod
    def sample_one(cls, rng: np.random.Generator, air_c: float) -> Self:
        """A healthy cow."""
        eye_c = 36.0 + 0.025 * air_c + rng.uniform(0, 1.7)
        height, udder, head = rng.uniform((0.9, 0.72, 0.9), (1.07, 1.15, 1.12))
        return cls(
            seed=int(rng.integers(2**31)),
            air_c=air_c,
            eye_c=eye_c,
            udder_c=eye_c + rng.uniform(-1.2, 0.4),
            coat_c=eye_c - 1.0 - (eye_c - air_c) * rng.uniform(0.05, 0.33),
            size=(height * rng.uniform(0.9, 1.08), height),
            udder_size=(udder * rng.uniform(0.88, 1.1), udder * rng.uniform(0.85, 1.2)),
            head_size=(head * rng.uniform(0.88, 1.05), head * rng.uniform(0.92, 1.1)),
            leg_girth=rng.uniform(0.88, 1.15),
        )

    def add_heat(self, offset_c: float) -> Self:
        """Return a copy whose whole body is `offset_c` warmer, as in a fever."""
        eye_c, udder_c, coat_c = (c + offset_c for c in (self.eye_c, self.udder_c, self.coat_c))
        return replace(self, eye_c=eye_c, udder_c=udder_c, coat_c=coat_c)

    @property
    def body_affine(self) -> Points:
        return make_affine((0, 0), scale=self.size)

    def make_head_affine(self, pose: Pose) -> Points:
        poll = map_points(make_affine((0.68, 1.30), pose.neck_angle), (0.62, 0.08))
        return make_affine(poll, pose.face_angle, self.head_size)

    def locate_eye(self, pose: Pose) -> Points:
        return map_points(self.body_affine @ self.make_head_affine(pose), EYE_ON_HEAD)

    def locate_udder(self) -> Points:
        return map_points(self.body_affine, UDDER_CENTER)

    def make_trunk(self) -> Points:
        return self._perturb_outline(_TRUNK, 0.014)

    def make_head(self) -> Points:
        return self._perturb_outline(_HEAD, 0.006)

    def make_udder(self) -> Points:
        return self._perturb_outline(_UDDER, 0.014)

    def make_neck(self, pose: Pose) -> Points:
        crest, throat = map_points(self.make_head_affine(pose), [(0.0, 0.01), (0.14, -0.26)])
        withers, brisket = np.array([(0.52, 1.47), (0.82, 0.76)])
        dip, dewlap = (withers + crest) / 2 - (0, 0.03), (brisket + throat) / 2 + (-0.02, 0.04)
        return cut_corners([withers, withers, dip, crest, crest, throat, dewlap, brisket, (0.5, 1)])

    def make_teats(self, far: bool) -> list[Points]:
        rng = np.random.default_rng([self.seed, far])
        length, radius = np.random.default_rng(self.seed).uniform((0.055, 0.013), (0.11, 0.021))
        outlines = []
        for root in np.add(_TEAT_ROOTS, (far * rng.uniform(-0.07, 0.07), 0.012 * far)):
            hanging = make_affine(root, rng.normal(0.3 * np.sign(root[0]) * rng.random(), 0.12))
            joints = map_points(hanging, [(0, 0.03), (0, -0.02), (0, -length)])
            outlines.append(make_limb(joints, np.array([2.6, 1.15, 0.8]) * radius))
        return outlines

    def make_leg(self, pose: Pose, hind: bool, far: bool) -> Points:
        # A walk has four beats: each hind foot lands a quarter stride before its fore foot.
        phase = 2 * np.pi * (pose.gait + 0.5 * far - 0.25 * (not hind))
        x, y, radius, trail = (_HIND_LEG if hind else _FORE_LEG).T
        lift = pose.step * max(np.cos(phase), 0) ** 2
        drop = y[0] - y
        x = x + drop * 0.27 * pose.step * np.sin(phase) - lift * trail
        y = y + drop * (0.08 * lift + 0.03 * far)
        return make_limb(np.c_[x, y], radius * np.where(radius < 0.2, self.leg_girth, 1))

    def make_tail(self, pose: Pose) -> Points:
        drop_m = np.array([0, 0.1, 0.4, 0.7, 0.85, 1.0])
        x = np.array([-0.84, -0.92, -0.94, -0.94, -0.94, -0.94]) + pose.tail_swing_m * drop_m**2
        return make_limb(np.c_[x, 1.43 - drop_m], [0.04, 0.032, 0.02, 0.015, 0.045, 0.015])

    def _perturb_outline(self, outline: list[Pair], spread_m: float) -> Points:
        """Return `outline` with vertex noise of `spread_m`, which is deterministic in `seed`."""
        offsets = np.random.default_rng(self.seed).normal(0, spread_m, (len(outline), 2))
        return cut_corners(np.array(outline) + offsets, passes=3)
