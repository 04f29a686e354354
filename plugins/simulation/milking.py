"""A milking as a fixed lane camera and a tag reader record it: many cows in one recording."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from ..cameras.flir_writer import write_seq
from .drawing import Field, Pen
from .scenery import paint_barn, paint_rails
from .sensor import apply_sensor
from .walk import BLUR_PX, NOISE_C, RAIL_HEIGHTS_M, Walk

# The extent of a cow ahead of and behind the middle of her back, and the lead of her ear tag.
_FRONT_M, _REAR_M, _EAR_M = 2.1, 1.3, 1.3
_FIRST_TAG = 982_000_123_456_701


@dataclass(frozen=True)
class Crossing:
    """One cow's way through the lane."""

    cow: str
    tag: str
    walk: Walk
    """Her anatomy and temperatures."""
    first_frame: int
    positions_m: NDArray[np.float64]
    """The middle of her back in each frame from `first_frame`; 0 is the center of the view."""

    def find_frame(self, position_m: float) -> int:
        """Return the first frame in which she has reached `position_m`."""
        return self.first_frame + int(np.argmax(self.positions_m >= position_m))


@dataclass(frozen=True)
class Milking:
    """Cows in single file. The same arguments always give the same frames and reads.

    Attributes:
        seed: The seed of the barn, the traffic and the reads.
        walks: One per cow. Only her anatomy, temperatures and conditions are used.
        side: The side that the cows show, which sets the walking direction.
        frames_per_second: The frame rate.
        view_m: The width of the view at the lane.
        mean_gap_s: The mean time for which the lane is free between cows that keep their distance.
        close_fraction: The fraction of cows that follow the one ahead nose to tail.
        stop_fraction: The fraction that stop in view for some seconds. Half of those back up.
        size: The width and height of the frames in pixels.
    """

    seed: int
    walks: tuple[Walk, ...]
    side: Literal["left", "right"] = "left"
    frames_per_second: float = 7.5
    view_m: float = 2.1
    mean_gap_s: float = 6.0
    close_fraction: float = 0.2
    stop_fraction: float = 0.1
    size: tuple[int, int] = (320, 240)

    def _sample_positions(self, rng: np.random.Generator, speed: float) -> NDArray[np.float64]:
        """Return her position in each frame, if nobody is in her way."""
        start_m, end_m = -self.view_m / 2 - _FRONT_M, self.view_m / 2 + _REAR_M + 2
        knots_m, pause_s = [start_m, end_m], [0.0]
        if rng.random() < self.stop_fraction:
            stop_m, back_m = rng.uniform(-1.8, 1.2), rng.uniform(0.4, 1.5) * (rng.random() < 0.5)
            knots_m = [start_m, stop_m, stop_m, stop_m - back_m, end_m]
            pause_s = [0, rng.uniform(1, 5), back_m, 0]
        times_s = np.r_[0, np.cumsum(np.abs(np.diff(knots_m)) / speed + pause_s)]
        return np.interp(np.arange(0, times_s[-1], 1 / self.frames_per_second), times_s, knots_m)

    @cached_property
    def crossings(self) -> list[Crossing]:
        rng, crossings = np.random.default_rng([self.seed, 0]), list[Crossing]()
        for index, walk in enumerate(self.walks):
            speed, spacing_m = rng.uniform(1.0, 1.4), rng.uniform(2.75, 3.0)
            is_close, gap_s = rng.random() < self.close_fraction, rng.exponential(self.mean_gap_s)
            positions_m = self._sample_positions(rng, 1.5 if is_close else speed)
            first_frame = round(self.frames_per_second)
            if crossings:
                leader = crossings[-1]
                first_frame = leader.find_frame(positions_m[0] + spacing_m)
                first_frame += 0 if is_close else round((1 + gap_s) * self.frames_per_second)
                limits_m = leader.positions_m[first_frame - leader.first_frame :] - spacing_m
                positions_m = _follow_leader(positions_m, limits_m)
            tag = str(_FIRST_TAG + index)
            crossings.append(Crossing(f"SIM-{index + 1:04d}", tag, walk, first_frame, positions_m))
        return crossings

    def __len__(self) -> int:
        return self.crossings[-1].first_frame + len(self.crossings[-1].positions_m)

    def __iter__(self) -> Iterator[Field]:
        rng, air_c = np.random.default_rng([self.seed, 1]), self.walks[0].true_air_c
        barn = Pen.from_camera((0, 0.92), self.view_m, rng.normal(0, 0.015), self.side == "left")
        paint_barn(barn, rng, air_c)

        def render_scene(cows: list[tuple[Walk, float]]) -> Field:
            pen = barn.copy()
            for walk, position_m in cows:
                walk.paint_subject(pen, position_m)
            paint_rails(pen, np.random.default_rng(self.seed), air_c, RAIL_HEIGHTS_M, posts=0)
            return pen.celsius

        empty_scene = render_scene([])
        for index in range(len(self)):
            cows = [
                (crossing.walk, float(crossing.positions_m[step]))
                for crossing in self.crossings
                if 0 <= (step := index - crossing.first_frame) < len(crossing.positions_m)
                and crossing.positions_m[step] < self.view_m / 2 + _REAR_M
            ]
            scene = render_scene(cows) if cows else empty_scene
            celsius = apply_sensor(scene, rng, BLUR_PX, NOISE_C)
            yield cv2.resize(celsius, self.size, interpolation=cv2.INTER_AREA)

    def write_recording(
        self, directory: Path, start: datetime, frames_per_file: int | None = None
    ) -> list[Path]:
        """Write `lane-0001.seq` and so on into `directory`, and return their paths."""
        directory.mkdir(parents=True, exist_ok=True)
        frames, air_c = iter(self), round(self.walks[0].true_air_c, 1)
        return [
            write_seq(
                directory / f"lane-{number:04d}.seq",
                (next(frames) for _ in indices),
                start=start + timedelta(seconds=indices[0] / self.frames_per_second),
                frames_per_second=self.frames_per_second,
                air_c=air_c,
                reflected_c=air_c,
            )
            for number, indices in enumerate(
                batched(range(len(self)), frames_per_file or len(self)), 1
            )
        ]

    def sample_reads(
        self, missed_fraction: float = 0.03, repeated_fraction: float = 0.1, jitter_s: float = 0.3
    ) -> list[tuple[float, Crossing]]:
        """Return each read's seconds since the first frame, from an antenna at the center."""
        rng, reads = np.random.default_rng([self.seed, 2]), []
        for crossing in self.crossings:
            time_s = crossing.find_frame(-_EAR_M) / self.frames_per_second + rng.normal(0, jitter_s)
            if rng.random() >= missed_fraction:
                repeat_count = rng.integers(1, 4) * (rng.random() < repeated_fraction)
                delays_s = [0, *rng.uniform(0.2, 5, repeat_count)]
                reads += [(time_s + delay_s, crossing) for delay_s in delays_s]
        return sorted(reads, key=lambda read: read[0])


def _follow_leader(
    positions_m: NDArray[np.float64], limits_m: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return `positions_m` held behind `limits_m`, and extended until she has left the view."""
    steps_m, followed = np.diff(positions_m).tolist(), [positions_m[0]]
    while followed[-1] < positions_m[-1]:
        index = len(followed)
        step_m = steps_m[min(index, len(steps_m)) - 1]
        limit_m = limits_m[index] if index < len(limits_m) else np.inf
        followed.append(min(followed[-1] + step_m, limit_m))
    return np.array(followed)


def write_tag_log(path: Path, reads: list[tuple[float, Crossing]], start: datetime) -> Path:
    """Write `reads` in a reader's export format. `start` is its clock at the first frame."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["VID", "EID", "Date", "Time"])
        for time_s, crossing in reads:
            time, tag = start + timedelta(seconds=time_s), crossing.tag
            writer.writerow([crossing.cow, f"{tag[:3]} {tag[3:]}", time.date(), f"{time:%H:%M:%S}"])
    return path
