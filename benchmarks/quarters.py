"""How often `screen` finds and names a quarter that was warmed by 1.5 °C: a test of the software.

    python benchmarks/quarters.py DATA/udders [--split test] [--first-seed 9000000]

`side` takes real udder pictures on a synthetic scale. A cow is a picture and a mirrored, shifted,
rotated, noisy copy, once healthy and once with one half of one true outline warmed. `rear` takes
simulated rear views, with the model's outlines or, with `--true-outlines`, with the true ones.
"""

import argparse
import csv
import json
import tempfile
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np

import mastiframe
from mastiframe.plugins.simulation.rear import render_rear_view

WARM_C = 1.5
SCALE_C = 18, 37
NOISE_C = 0.1
START = datetime(2025, 3, 1, 5)


def write_outlines(path, udder):
    """Write `udder` as the Labelme file of `path`."""
    contours, _ = cv2.findContours(udder.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    shapes = [{"label": "udder", "points": c[:, 0].tolist()} for c in contours if len(c) >= 3]
    path.with_suffix(".json").write_text(json.dumps({"shapes": shapes}))


def make_copy(celsius, udder, rng):
    height, width = celsius.shape
    center = tuple(np.argwhere(udder).mean(axis=0)[::-1])
    matrix = cv2.getRotationMatrix2D(center, rng.uniform(-4, 4), rng.uniform(0.96, 1.04))
    matrix[:, 2] += rng.uniform(-8, 8, 2)
    moved = cv2.warpAffine(celsius, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
    return moved, cv2.warpAffine(udder.view(np.uint8), matrix, (width, height)) > 0


def warm_half(celsius, udder, is_image_left):
    columns = np.flatnonzero(udder.any(axis=0))
    is_left = np.arange(udder.shape[1]) < (columns[0] + columns[-1]) / 2
    half = (udder & (is_left == is_image_left)).astype(np.float32)
    return celsius + WARM_C * cv2.GaussianBlur(half, (0, 0), 1.5)


def write_side_views(directory, udders, split, count, is_mirrored=True):
    """Yield each file's path, cow, view and udder, and the cow's warm quarter or None."""
    with (udders / "index.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == split]
    rng = np.random.default_rng(0)
    for index in rng.permutation(len(rows))[:count]:
        gray, mask = (cv2.imread(str(udders / rows[index][key]), 0) for key in ("image", "mask"))
        celsius = np.interp(gray, (0, 255), SCALE_C).astype(np.float32)
        # The fixed camera sees the animals' right side, so the head is on the image's right.
        views = {"right": (celsius, mask > 0), "left": make_copy(celsius, mask > 0, rng)}
        if is_mirrored:
            views["left"] = tuple(array[:, ::-1].copy() for array in views["left"])
        for quarter in (None, str(rng.choice(["LF", "LR", "RF", "RR"]))):
            cow = f"{index}{'w' if quarter else 'h'}"
            for side, (image, udder) in views.items():
                if quarter and quarter[0] == side[0].upper():
                    is_head_left = side == "left" and is_mirrored
                    image = warm_half(image, udder, is_head_left == (quarter[1] == "F"))
                path = directory / f"{cow}-{side[0]}.npy"
                np.save(path, (image + rng.normal(0, NOISE_C, image.shape)).astype(np.float32))
                yield path, cow, side, udder, quarter


def write_rear_views(directory, first_seed, count):
    """Yield the same as `write_side_views`."""
    for seed in range(first_seed, first_seed + count):
        for quarter in (None, ("LR", "RR")[seed % 2]):
            view, cow = render_rear_view(seed, warm_quarter=quarter), f"{seed}{quarter or 'h'}"
            np.save(path := directory / f"{cow}.npy", view.celsius)
            yield path, cow, "rear", view.mask == mastiframe.UDDER, quarter


def score_cases(directory, cases, has_true_outlines=False, is_one_milking=False, overrides=()):
    """Screen `cases`, and return each outcome's fraction of the warmed or of the healthy cows."""
    rows, truth = [("file", "cow", "view", "time")], {}
    for path, cow, view, udder, quarter in cases:
        truth[cow] = quarter
        gap = timedelta(seconds=20) if is_one_milking else timedelta(hours=2)
        rows.append((path.name, cow, view, START + len(truth) * gap))
        if has_true_outlines:
            write_outlines(path, udder)
    with (manifest := directory / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    suspects, counts = defaultdict(set), Counter()
    for observation in mastiframe.screen(directory, manifest=manifest, overrides=list(overrides)):
        if observation.verdict == "suspect":
            suspects[observation.cow].add(observation.quarter)
    for cow, quarter in truth.items():
        if quarter is None:
            counts["false alerts"] += bool(suspects[cow])
        else:
            counts["flagged"] += bool(suspects[cow])
            counts["only the right quarter named"] += suspects[cow] == {quarter}
            counts["a wrong quarter named"] += bool(suspects[cow] - {quarter, None})
    return {"cows": len(truth) // 2} | {name: 2 * n / len(truth) for name, n in counts.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("udders", type=Path)
    parser.add_argument("--only", choices=("side", "rear"))
    parser.add_argument("--split", default="test")
    parser.add_argument("--first-seed", type=int, default=9_000_000)
    parser.add_argument("--count", type=int, default=300, help="at most this many pictures")
    parser.add_argument("--true-outlines", action="store_true")
    parser.add_argument("--one-milking", action="store_true", help="also compare with the herd")
    parser.add_argument("--unmirrored", action="store_true", help="the copy faces the wrong way")
    parser.add_argument("--set", nargs="*", default=(), metavar="KEY=VALUE")
    options = parser.parse_args()
    for name in [options.only] if options.only else ("side", "rear"):
        with tempfile.TemporaryDirectory() as temporary:
            directory = Path(temporary)
            cases = write_rear_views(directory, options.first_seed, options.count)
            if name == "side":
                arguments = options.udders, options.split, options.count, not options.unmirrored
                cases = write_side_views(directory, *arguments)
            flags = options.true_outlines, options.one_milking, options.set
            scores = score_cases(directory, cases, *flags)
        print(name, scores.pop("cows"), *(f"| {key} {value:.1%}" for key, value in scores.items()))


if __name__ == "__main__":
    main()
