"""Schematic lane recordings and a threshold segmenter, which take no network and no simulator."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import batched

import numpy as np
import pytest

import mastiframe
from mastiframe import EYE, UDDER
from mastiframe.config import registry
from mastiframe.plugins.cameras.flir_writer import write_seq

START = datetime(2026, 3, 4, 6, tzinfo=UTC)
FRAME_RATE, PIXELS_PER_M, HEIGHT = 10, 40, 60
OVERRIDES = ["segmenter=labels", "segmenter.name=threshold", "rule=udder_minus_eye", "workers=1"]
EYE_LEAD_M = 1.9


class ThresholdSegmenter:
    """Skin in the top third of a frame is an eye, and below that an udder."""

    trusted = False
    frame_count = 0

    def segment(self, frames):
        ThresholdSegmenter.frame_count += len(frames)
        labels = np.where(np.arange(HEIGHT) < HEIGHT // 3, EYE, UDDER).astype(np.uint8)
        return [(frame.celsius > 34) * labels[:, None] for frame in frames]


@pytest.fixture(autouse=True)
def threshold_segmenter(monkeypatch):
    """Registers the segmenter for the tests of each module that imports this fixture."""
    monkeypatch.setattr(registry, "_from_python", {})
    mastiframe.register("segmenter", "threshold", ThresholdSegmenter)


@dataclass
class Cow:
    """`path` holds (seconds, metres) of her udder, with 0 m at the left edge of the view."""

    path: list
    eye_c: float | None = 37.0
    udder_c: float | None = 37.0
    facing: int = 1
    rise_px: int = 0

    def paint_frame(self, celsius, time_s):
        times_s, positions_m = zip(*self.path, strict=True)
        if not times_s[0] <= time_s <= times_s[-1]:
            return
        x_m = np.interp(time_s, times_s, positions_m)

        def fill_box(start_m, end_m, top, bottom, value_c):
            ends = sorted(round((x_m + self.facing * m) * PIXELS_PER_M) for m in (start_m, end_m))
            columns = slice(*(max(end, 0) for end in ends))
            if value_c is not None:
                celsius[top - self.rise_px : bottom - self.rise_px, columns] = value_c

        fill_box(-0.45, 2.1, 8, 38, 30)
        fill_box(EYE_LEAD_M - 0.06, EYE_LEAD_M + 0.06, 12, 16, self.eye_c)
        fill_box(-0.27, 0.27, 38, 50, self.udder_c)


def make_cow(start_s, view_m=2.5, **options):
    """Return a cow who walks to the right at 1.5 m/s, and whose nose enters at `start_s`."""
    return Cow([(start_s, -2.1), (start_s + (view_m + 2.6) / 1.5, view_m + 0.5)], **options)


def render_frames(cows, duration_s=None, view_m=2.5, is_mirrored=False):
    rng, width = np.random.default_rng(0), round(view_m * PIXELS_PER_M)
    duration_s = duration_s or max(cow.path[-1][0] for cow in cows) + 0.5
    for index in range(round(duration_s * FRAME_RATE)):
        celsius = np.full((HEIGHT, width), 18, np.float32)
        for cow in cows:
            cow.paint_frame(celsius, index / FRAME_RATE)
        celsius += rng.normal(0, 0.01, celsius.shape)
        yield celsius[:, ::-1] if is_mirrored else celsius


def write_lane(directory, cows, frames_per_file=10_000, name="lane", start=START, **options):
    directory.mkdir(exist_ok=True)
    return [
        write_seq(
            directory / f"{name}{number}.seq",
            frames,
            start=start + timedelta(seconds=number * frames_per_file / FRAME_RATE),
            frames_per_second=FRAME_RATE,
        )
        for number, frames in enumerate(
            batched(render_frames(cows, **options), frames_per_file, strict=False)
        )
    ]


def format_log(reads, offset_s=0):
    """Return the lines of a reader's export of (seconds, visual id) pairs."""
    times = ((START + timedelta(seconds=time_s + offset_s), cow) for time_s, cow in reads)
    rows = (f"{cow},982 000123456{cow:0>3},{t:%Y-%m-%d,%H:%M:%S}\n" for t, cow in times)
    return ["VID,EID,Date,Time\n", *rows]
