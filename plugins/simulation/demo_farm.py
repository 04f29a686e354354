"""The demo's files: a lane recording, its tag log, handheld rear views and the ground truth."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import count
from math import ceil
from pathlib import Path

import numpy as np

from ..cameras.flir import FlirSource
from ..cameras.flir_writer import write_seq
from .herd import MILKING_START, plan_herd, write_truth
from .milking import Milking, write_tag_log
from .rear import LEFT_REAR, RIGHT_REAR, RearView, render_rear_view

_CLOCK_OFFSET = timedelta(seconds=47)
_FRAMES_PER_FILE = 225
# With fewer cows, the reads that remain might not determine the clock offset.
_MIN_COWS_FOR_READ_FAULTS = 8
_LANE_COWS_PER_REAR_VIEW = 4
_WARM_QUARTER_C = 2.0
_QUARTER_AREA_RANGE = (0.06, 0.2)
_MAX_SHADED_C = 41.0


def _is_well_framed(view: RearView) -> bool:
    """Whether it is a picture that a technician would keep: whole, unobstructed and shaded."""
    low, high = _QUARTER_AREA_RANGE
    areas = [float(np.mean(view.quarters == label)) for label in (LEFT_REAR, RIGHT_REAR)]
    is_whole = not (view.quarters[[0, -1]].any() or view.quarters[:, [0, -1]].any())
    is_balanced = low < min(areas) and max(areas) < min(high, 1.2 * min(areas))
    return is_whole and is_balanced and float(view.celsius.max()) < _MAX_SHADED_C


def _render_rear_views(seed: int) -> Iterator[tuple[str, RearView]]:
    """Yield each cow's warm quarter, or "", and her view. Only the first has mastitis."""
    candidates = (1000 * seed + step for step in count())
    seeds = (s for s in candidates if _is_well_framed(render_rear_view(s, species="cow")))
    first = next(seeds)
    yield "LR", render_rear_view(first, species="cow", warm_quarter="LR", warm_c=_WARM_QUARTER_C)
    yield from (("", render_rear_view(s, species="cow")) for s in seeds)


def _write_single_cow_files(
    directory: Path, milking: Milking, lane_paths: list[Path]
) -> list[Path]:
    """Cut one file per cow out of the lane recording, as labeled data for `evaluate`."""
    directory.mkdir(exist_ok=True)
    recordings, paths = list(map(FlirSource().open, lane_paths)), []
    for crossing in milking.crossings:
        edge_m = milking.view_m / 2
        indices = range(crossing.find_frame(-edge_m - 1.4), crossing.find_frame(edge_m + 0.4))
        frames = [recordings[i // _FRAMES_PER_FILE][i % _FRAMES_PER_FILE] for i in indices]  # type: ignore[index]
        path = write_seq(
            directory / f"{crossing.cow}_{milking.side}.seq",
            (frame.image for frame in frames),
            start=MILKING_START + timedelta(seconds=indices[0] / milking.frames_per_second),
            frames_per_second=milking.frames_per_second,
        )
        paths.append(path)
    return paths


def _write_rear_views(directory: Path, numbers: range, seed: int) -> list[Path]:
    (directory / "handheld").mkdir(exist_ok=True)
    paths, rows = [], [("file", "mastitis", "quarter")]
    for number, (quarter, view) in zip(numbers, _render_rear_views(seed), strict=False):
        path = directory / "handheld" / f"SIM-{number:04d}_rear.fff"
        start = MILKING_START + timedelta(minutes=number)
        paths.append(write_seq(path, [view.celsius], start=start))
        rows.append((path.name, str(int(bool(quarter))), quarter))
    with (directory / "truth-handheld.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return paths


def write_demo_farm(directory: Path, cow_count: int, seed: int) -> tuple[list[Path], Path]:
    """Return the files of `lane/` and `handheld/`, and the tag log, after writing them all."""
    herd = plan_herd(cow_count, seed)
    conditions, walks = zip(*herd, strict=True)
    milking = Milking(seed, walks, mean_gap_s=2.5)
    paths = milking.write_recording(directory / "lane", MILKING_START, _FRAMES_PER_FILE)
    write_truth(directory, _write_single_cow_files(directory / "camera", milking, paths), herd)
    reads = milking.sample_reads(missed_fraction=0)
    if cow_count >= _MIN_COWS_FOR_READ_FAULTS:
        # A missed read of a cow nose to tail would also cost her neighbor its name.
        gaps = np.diff([crossing.first_frame for crossing in milking.crossings])
        isolation = np.minimum(gaps[:-1], gaps[1:]) * (np.array(conditions[1:-1]) == "healthy")
        missed = milking.crossings[isolation.argmax() + 1]
        unseen = replace(missed, cow="SIM-0999", tag="982000123456999")
        reads = [(reads[0][0] - 6, unseen), *(read for read in reads if read[1] is not missed)]
    log = write_tag_log(directory / "tag-log.csv", reads, MILKING_START + _CLOCK_OFFSET)
    numbers = range(cow_count + 1, cow_count + 1 + ceil(cow_count / _LANE_COWS_PER_REAR_VIEW))
    return paths + _write_rear_views(directory, numbers, seed), log
