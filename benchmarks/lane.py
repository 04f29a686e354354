"""Lane recordings: naming accuracy, memory against duration, and the speed of an empty lane.

    python benchmarks/lane.py naming [SEED...]   200 simulated cows a seed, through `screen`
    python benchmarks/lane.py matching           the matcher alone, on simulated times
    python benchmarks/lane.py memory             an hour's recording against a minute's
    python benchmarks/lane.py speed              a full lane against one that is two thirds empty

The cows are simulated, so the figures are about the software and are no evidence about cows.
"""

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import mastiframe
from mastiframe.plugins.cameras.flir_writer import write_seq
from mastiframe.plugins.identifiers.matching import (
    MAX_OFFSET_S,
    Intervals,
    estimate_offset,
    match_reads,
)
from mastiframe.plugins.simulation.herd import MILKING_START, plan_herd
from mastiframe.plugins.simulation.milking import Milking, write_tag_log

_SMALL_SIZE = (160, 120)
_UDDER_CENTERED_M = 0.42
_MAX_ERROR_C = 0.6


def create_milking(seed: int, cow_count: int, **options) -> Milking:
    return Milking(seed, tuple(walk for _, walk in plan_herd(cow_count, seed)), **options)


def measure_naming(directory: Path, seed: int, cow_count: int = 200) -> None:
    side = "left" if seed % 2 else "right"
    options = {"side": side, "size": _SMALL_SIZE, "frames_per_second": 6, "mean_gap_s": 4}
    milking = create_milking(seed, cow_count, **options)
    paths = milking.write_recording(directory, MILKING_START, frames_per_file=360)
    offset_s, reads = np.random.default_rng(seed).uniform(-90, 90), milking.sample_reads()
    log = write_tag_log(directory / "log.csv", reads, MILKING_START + timedelta(seconds=offset_s))
    observations = mastiframe.screen(paths, rfid=log)

    frames = [crossing.find_frame(_UDDER_CENTERED_M) for crossing in milking.crossings]
    times_s, counts, seen = np.divide(frames, milking.frames_per_second), Counter(), Counter()
    for o in observations:
        crossing = milking.crossings[
            abs(times_s - (o.time - MILKING_START).total_seconds()).argmin()
        ]
        seen[crossing.cow] += 1
        counts["named rightly"] += o.cow == crossing.cow
        counts["named wrongly"] += o.is_known and o.cow != crossing.cow
        counts["eye and udder paired"] += o.delta_c is not None
        counts["eye off by over 0.6 C"] += (
            abs((o.eye_c or crossing.walk.true_eye_c) - crossing.walk.true_eye_c) > _MAX_ERROR_C
        )
        is_mastitic = crossing.walk.true_udder_c - crossing.walk.true_eye_c > 1
        counts["mastitis called normal"] += is_mastitic and o.verdict == "normal"
    read_count = len({crossing.cow for _, crossing in reads})
    print(
        f"seed {seed}: {cow_count} cows, {read_count} read, offset {offset_s:+.1f} s; "
        f"{len(observations)} passages, {cow_count - len(seen)} cows without one; "
        f"{counts['named rightly'] / read_count:.1%} of read cows named rightly; {dict(counts)}"
    )


def measure_matching(jitter_s: float, close_s: float, cow_count: int = 200) -> None:
    counts = Counter()
    for seed in range(2000, 2025):
        rng = np.random.default_rng(seed)
        free_s = close_s + 1 + rng.exponential(6, cow_count)
        times = np.cumsum(np.where(rng.random(cow_count) < 0.2, close_s, free_s))
        centers = np.sort(times + rng.normal(0, 0.1, cow_count))
        cows = np.flatnonzero(rng.random(cow_count) > 0.03)
        reads = np.floor(times[cows] + rng.uniform(-90, 90) + rng.normal(0, jitter_s, len(cows)))
        order = np.argsort(reads, kind="stable")
        counts["read"] += len(cows)
        if (offset_s := estimate_offset(centers, reads[order], MAX_OFFSET_S)) is not None:
            matches = match_reads(Intervals(centers, centers, centers), reads[order] - offset_s)
            counts.update(cows[order[j]] == i for i, j in enumerate(matches) if j is not None)
    named = counts[True] / counts["read"]
    print(f"scatter {jitter_s} s, interval {close_s} s: {named:.1%} named, {counts[False]} wrongly")


def run_screen(path: Path) -> tuple[float, float]:
    """Return the seconds and the peak megabytes of a `screen` process."""
    start_s = time.perf_counter()
    command = [sys.executable, "-m", "mastiframe", "screen", path, "--out", path.with_suffix("")]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"screen failed on {path}")
    return time.perf_counter() - start_s, usage.ru_maxrss / 1024


def write_frames(path: Path, frames: Iterable[np.ndarray], frames_per_second: float) -> Path:
    return write_seq(path, frames, start=MILKING_START, frames_per_second=frames_per_second)


def measure_memory(directory: Path) -> None:
    """One minute with three cows is repeated, at 5 frames a second."""
    milking = create_milking(1, 3, size=_SMALL_SIZE, frames_per_second=5, stop_fraction=0)
    frames = list(milking)
    minute = frames + frames[-1:] * (300 - len(frames))
    for minute_count in (1, 60):
        path = directory / f"{minute_count}.seq"
        write_frames(path, islice(cycle(minute), 300 * minute_count), 5)
        # A child's peak includes this process's memory at the fork, which is the same for both.
        print(f"{minute_count} min, {3 * minute_count} cows: {run_screen(path)[1]:.0f} MB")


def measure_speed(directory: Path) -> None:
    options = {"frames_per_second": 15, "close_fraction": 1, "stop_fraction": 0}
    frames = list(create_milking(2, 8, **options))
    empty, queue = frames[:15], frames[15:-20]
    layouts = {
        "full": queue * 9,
        "two thirds empty": [*queue, *islice(cycle(empty), 2 * len(queue))] * 3,
    }
    for index, (name, layout) in enumerate(layouts.items()):
        seconds = run_screen(write_frames(directory / f"{index}.seq", layout, 15))[0]
        print(f"{name}: {len(layout) / seconds:.0f} frames a second, whole process")


if __name__ == "__main__":
    mode, *seeds = sys.argv[1:] or ["naming"]
    for seed in map(int, seeds or [101]):
        with TemporaryDirectory() as name:
            if mode == "naming":
                measure_naming(Path(name), seed)
            elif mode == "matching":
                for timing in ((0.3, 2.3), (0.5, 2.3), (0.3, 1.2), (1, 2.3)):
                    measure_matching(*timing)
            else:
                {"memory": measure_memory, "speed": measure_speed}[mode](Path(name))
