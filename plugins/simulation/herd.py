"""Simulated walks of one milking, written as FLIR SEQ files with a ground-truth table."""

import csv
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from mastiframe import UsageError

from ..cameras.flir_writer import write_seq
from .walk import FRAMES_PER_SECOND, Walk

_UNDETERMINED_CONDITIONS = ("hidden eye", "wet udder", "fever")
MILKING_START = datetime(2025, 5, 12, 6, 0, tzinfo=UTC)


def plan_herd(cow_count: int, seed: int) -> list[tuple[str, Walk]]:
    """Each cow's condition and walk: a sixth have mastitis and a quarter cannot be judged."""
    if cow_count < 1 or seed < 0:
        raise UsageError(f"cows must be >= 1 and seed >= 0; got {cow_count} and {seed}")
    rng = np.random.default_rng(seed)
    conditions = ["mastitis"] * (cow_count // 6)
    conditions += [_UNDETERMINED_CONDITIONS[(seed + index) % 3] for index in range(cow_count // 4)]
    conditions += ["healthy"] * (cow_count - len(conditions))
    rng.shuffle(conditions)
    air_c = rng.uniform(12, 22)
    return [
        (condition, _add_camera_fault(_sample_walk(condition, rng, air_c), index, rng))
        for index, condition in enumerate(conditions)
    ]


def write_herd(directory: Path, cow_count: int, seed: int) -> list[Path]:
    herd = plan_herd(cow_count, seed)
    (directory / "camera").mkdir(parents=True, exist_ok=True)
    gaps_s = np.random.default_rng(seed).uniform(20, 70, cow_count)
    paths = []
    for index, (_, walk) in enumerate(herd):
        path = write_seq(
            directory / "camera" / f"SIM-{index + 1:04d}_{walk.side}.seq",
            (celsius for celsius, _ in walk),
            start=MILKING_START + timedelta(seconds=int(gaps_s[: index + 1].sum())),
            frames_per_second=FRAMES_PER_SECOND,
            air_c=round(walk.true_air_c, 1),
            reflected_c=round(walk.true_air_c, 1),
        )
        paths.append(path)
    write_truth(directory, paths, herd)
    return paths


def write_truth(directory: Path, paths: list[Path], herd: list[tuple[str, Walk]]) -> None:
    """Write `truth.csv`, with a row for each of `paths` and its item of `plan_herd`."""
    truth = [("file", "condition", "eye_c", "udder_c", "mastitis")]
    for path, (condition, walk) in zip(paths, herd, strict=True):
        eye_c, udder_c = f"{walk.true_eye_c:.2f}", f"{walk.true_udder_c:.2f}"
        truth.append((path.name, condition, eye_c, udder_c, str(int(condition == "mastitis"))))
    with (directory / "truth.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(truth)


def _sample_walk(condition: str, rng: np.random.Generator, air_c: float) -> Walk:
    difference_c = rng.uniform(1.4, 2.4) if condition == "mastitis" else rng.uniform(-0.9, 0.2)
    return Walk(
        seed=int(rng.integers(2**31)),
        frames=int(rng.integers(40, 53)),
        side="left" if rng.random() < 0.5 else "right",
        air_c=air_c + rng.uniform(-0.5, 0.5),
        udder_minus_eye_c=difference_c,
        fever=condition == "fever",
        wet=condition == "wet udder",
        eye_hidden=condition == "hidden eye",
    )


def _add_camera_fault(walk: Walk, index: int, rng: np.random.Generator) -> Walk:
    """Four cows in five get one fault, each too brief or too small to change the verdict."""
    first = int(rng.integers(5, walk.frames - 8))
    return [
        replace(walk, hot_pixels=3),
        replace(walk, jump_frames=(first, first + 1)),
        replace(walk, blurred_frames=range(first, first + 3)),
        replace(walk, blocked_frames=range(first, first + 4)),
        walk,
    ][index % 5]
