"""One cow walking past a fixed camera, with known temperatures and optional faults."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, overload

import numpy as np

from mastiframe import Mask

from .anatomy import STRIDE_M, Cow, Pose
from .cow import paint_cow
from .drawing import HEIGHT, WIDTH, Field, Pen
from .scenery import paint_barn, paint_rails
from .sensor import apply_motion_blur, apply_sensor

FRAMES_PER_SECOND = 15
FrameAndMask = tuple[Field, Mask]

_QUEUE_OFFSET_M = {"following": -2.75, "leading": 2.75}
_NEXT_LANE_SIZE = 0.75
RAIL_HEIGHTS_M = [0.28, 0.92, 1.62]
"""Between teats, udder and eye, as a lane built for the camera would have them."""
_HOT_PIXEL_C = 60.0
BLUR_PX, NOISE_C, _SMEAR_PX = 0.6, 0.04, 21


@dataclass(frozen=True)
class Walk(Sequence[FrameAndMask]):
    """A lazy sequence of (celsius, mask). The same arguments always give the same frames.

    She crosses the view once, eye first and udder last, so more frames make her slower. The mask
    holds every visible eye and udder, a neighbour's too.
    """

    seed: int
    frames: int = 50
    side: Literal["left", "right"] = "left"
    air_c: float | None = None
    view_m: float | None = None
    """The width of the picture where she walks."""
    eye_c: float | None = None
    """Her eye's maximum. The rest of her body follows it."""
    fever: bool = False
    """Sets the eye near 40 °C, unless `eye_c` is given."""
    udder_minus_eye_c: float | None = None
    """Above her healthy difference, this is reached by one warm patch: mastitis."""
    wet: bool = False
    dirty: bool = False
    eye_hidden: bool = False
    neighbour: Literal["following", "leading", "next_lane"] | None = None
    """A following cow shows her eye, a leading one her udder, one in the next lane both."""
    neighbour_eye_c: float | None = None
    hot_pixels: int = 0
    """How many pixels are stuck at 60 °C, all in the rows that her udder crosses."""
    jump_frames: Collection[int] = ()
    """Frames that read `jump_c` too high all over, as around a shutter calibration."""
    jump_c: float = 3.0
    blurred_frames: Collection[int] = ()
    blocked_frames: Collection[int] = ()
    """Frames in which someone stands in front of the lens."""

    def __post_init__(self) -> None:
        if self.frames < 1 or self.side not in ("left", "right"):
            raise ValueError("frames must be at least 1, and side 'left' or 'right'")
        if self.neighbour not in (None, "next_lane", *_QUEUE_OFFSET_M):
            raise ValueError("neighbour must be 'following', 'leading', 'next_lane' or None")

    @property
    def true_eye_c(self) -> float:
        return self._cow.eye_c

    @property
    def true_udder_c(self) -> float:
        """The maximum of her udder when it is dry and clean. Wet or dirty, it reads lower."""
        return self._cow.udder_c if self._cow.inflamed_c is None else self._cow.inflamed_c

    @property
    def true_air_c(self) -> float:
        return float(self._make_rng("air").uniform(8, 26)) if self.air_c is None else self.air_c

    def __len__(self) -> int:
        return self.frames

    @overload
    def __getitem__(self, index: int) -> FrameAndMask: ...
    @overload
    def __getitem__(self, index: slice) -> list[FrameAndMask]: ...
    def __getitem__(self, index: int | slice) -> FrameAndMask | list[FrameAndMask]:
        if isinstance(index, slice):
            return list(map(self._render_frame, range(self.frames)[index]))
        return self._render_frame(range(self.frames)[index])

    def _make_rng(self, subject: str, index: int = 0) -> np.random.Generator:
        """A stream for each subject, so that options are independent of each other."""
        return np.random.default_rng([self.seed, index, *subject.encode()])

    def _sample_cow(self, subject: str, eye_c: float | None) -> Cow:
        cow = Cow.sample_one(self._make_rng(subject), self.true_air_c)
        return cow if eye_c is None else cow.add_heat(eye_c - cow.eye_c)

    @cached_property
    def _cow(self) -> Cow:
        fever_c = self._make_rng("fever").uniform(39.9, 40.5) if self.fever else None
        cow = self._sample_cow("cow", fever_c if self.eye_c is None else self.eye_c)
        if self.udder_minus_eye_c is not None:
            udder_c = cow.eye_c + self.udder_minus_eye_c
            cow = replace(cow, udder_c=min(cow.udder_c, udder_c), inflamed_c=udder_c)
        return replace(cow, eye_hidden=self.eye_hidden)

    @cached_property
    def _observed_cow(self) -> Cow:
        cow = self._cow
        cooling_c = self._make_rng("water").uniform(4, 5.5) if self.wet else 2.5 * self.dirty
        return replace(
            cow,
            udder_c=cow.udder_c - cooling_c,
            inflamed_c=None if cow.inflamed_c is None else cow.inflamed_c - cooling_c,
            udder_dirt=0.85 * self.dirty,
        )

    @cached_property
    def _view_m(self) -> float:
        return self.view_m or float(self._make_rng("view").uniform(1.9, 2.3))

    @cached_property
    def _barn(self) -> Pen:
        rng = self._make_rng("barn")
        pen = Pen.from_camera((0, 0.92), self._view_m, rng.normal(0, 0.015), self.side == "left")
        paint_barn(pen, rng, self.true_air_c)
        return pen

    def _compute_pose(self, subject: str, position_m: float) -> Pose:
        rng = self._make_rng(f"{subject} pose")
        gait = rng.random() + position_m / STRIDE_M
        nod = 0.04 * np.sin(4 * np.pi * gait)
        return Pose(
            gait=gait,
            step=rng.uniform(0.7, 1),
            neck_angle=rng.uniform(-0.05, 0.2) + nod,
            face_angle=rng.uniform(-0.85, -0.5) + nod,
            ear_angle=rng.uniform(2.5, 3.6),
            tail_swing_m=-0.06 + 0.06 * np.sin(2 * np.pi * gait),
        )

    def _compute_position_m(self, index: int) -> float:
        edge_m = self._view_m / 2
        first = -edge_m - self._cow.locate_eye(self._compute_pose("cow", 0))[0]
        last = edge_m - self._cow.locate_udder()[0]
        return float(first + (last - first) * (index + 0.5) / self.frames)

    def _paint_neighbor(self, pen: Pen, position_m: float) -> None:
        if self.neighbour in _QUEUE_OFFSET_M:
            x_m, size = position_m + _QUEUE_OFFSET_M[self.neighbour], 1.0
        else:
            x_m, size = 0.15 * position_m - 0.3, _NEXT_LANE_SIZE
        pen = pen.make_child((x_m, 0.9 * (1 - size)), scale=(size, size))
        cow = self._sample_cow("neighbour", self.neighbour_eye_c)
        paint_cow(pen, cow, self._compute_pose("neighbour", x_m))

    def paint_subject(self, pen: Pen, position_m: float) -> None:
        """Paint the cow alone, with the middle of her back at x = `position_m`."""
        pose = self._compute_pose("cow", position_m)
        paint_cow(pen.make_child((position_m, 0)), self._observed_cow, pose)

    def _render_frame(self, index: int) -> FrameAndMask:
        pen, position_m = self._barn.copy(), self._compute_position_m(index)
        if self.neighbour:
            self._paint_neighbor(pen, position_m)
        self.paint_subject(pen, position_m)
        paint_rails(pen, self._make_rng("rails"), self.true_air_c, RAIL_HEIGHTS_M, posts=0)
        if index in self.blocked_frames:
            clothes = (self.true_air_c + 32) / 2 + pen.render_noise(self.seed + index, (14, 20), 3)
            pen.fill_box((0, 1), (2 * self._view_m, 2 * self._view_m), clothes)
        is_blurred = index in self.blurred_frames
        scene = apply_motion_blur(pen.celsius, _SMEAR_PX) if is_blurred else pen.celsius
        celsius = apply_sensor(scene, self._make_rng("noise", index), BLUR_PX, NOISE_C)
        if index in self.jump_frames:
            celsius += np.float32(self.jump_c)
        if self.hot_pixels:
            celsius[self._stuck_pixels] = _HOT_PIXEL_C
        return celsius, pen.mask

    @cached_property
    def _stuck_pixels(self) -> tuple[np.ndarray, np.ndarray]:
        rng = self._make_rng("stuck")
        udder_row = (self._barn.to_pixels @ (0, self._cow.locate_udder()[1], 1))[1]
        rows = np.clip(int(udder_row) + rng.integers(-4, 12, self.hot_pixels), 0, HEIGHT - 1)
        return rows, rng.choice(WIDTH, self.hot_pixels, replace=self.hot_pixels > WIDTH)
