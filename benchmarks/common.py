"""What the benchmarks share: their arguments, their tables and their data sets."""

import argparse
import os
import platform
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray


def parse_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds udders/, eyes/, cameras/")
    parser.add_argument("work", type=Path, help="where models go; a rerun takes them up again")
    return parser.parse_args()


def describe_hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{match[1] if match else platform.processor()}, {os.cpu_count()} cores"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def format_metric(metric: dict[str, Any]) -> str:
    interval = "" if metric["low"] is None else f" ({metric['low']:.2f} to {metric['high']:.2f})"
    return f"{metric['value']:.3f}{interval}"


def write_masks(directory: Path, pairs: Iterable[tuple[NDArray[Any], NDArray[np.uint8]]]) -> Path:
    """Pictures and masks as a data set that `train` and `evaluate` read."""
    for index, pair in enumerate(pairs):
        for kind, image in zip(("images", "masks"), pair, strict=True):
            (directory / kind).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(directory / kind / f"{index:05d}.png"), image)
    return directory
