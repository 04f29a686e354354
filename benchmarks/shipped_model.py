"""The shipped model on real test data, and whole screening on simulated walks."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from common import format_metric, parse_arguments, print_table, write_masks
from numpy.typing import NDArray
from shipped_data import write_heads, write_negatives

import mastiframe
from mastiframe.io.images import compute_display_range, convert_to_gray
from mastiframe.plugins.cameras.flir_writer import write_seq
from mastiframe.plugins.simulation.rear import render_rear_view
from mastiframe.plugins.simulation.walk import Walk

# What each kind of simulated walk is given. The neighbours' eyes would hide the mastitis.
WARM = {"udder_minus_eye_c": 1.4}
WALKS: dict[str, dict[str, Any]] = {
    "healthy": {"udder_minus_eye_c": 0.2},
    "healthy, faulty camera": {"udder_minus_eye_c": 0.2, "hot_pixels": 4, "jump_frames": (30, 31)},
    "mastitis": WARM,
    "mastitis, cow behind": {**WARM, "neighbour": "following", "neighbour_eye_c": 38.9},
    "mastitis, cow in next lane": {**WARM, "neighbour": "next_lane", "neighbour_eye_c": 38.9},
    "mastitis, hidden eye": {**WARM, "eye_hidden": True},
    "mastitis, wet udder": {**WARM, "wet": True},
    "mastitis, dirty udder": {**WARM, "dirty": True},
    "fever": {"fever": True},
}
WALKS_PER_KIND = 12
REAR_VIEW_COUNT = 300


def generate_zoomed_frames(
    udders: Path, zoom: float, mirror: bool
) -> Iterator[tuple[NDArray[Any], ...]]:
    """Test pictures zoomed about the udder, in frames of the same size."""
    for path in sorted((udders / "images/test").iterdir()):
        picture = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        mask = cv2.imread(str(udders / "masks/test" / f"{path.stem}.png"), cv2.IMREAD_GRAYSCALE)
        if zoom != 1:
            size, center = np.array(mask.shape[::-1]), np.argwhere(mask).mean(axis=0)[::-1]
            slack = size * (1 - zoom)
            shift = np.clip(size / 2 - zoom * center, np.minimum(slack, 0), np.maximum(slack, 0))
            matrix = np.column_stack([np.eye(2) * zoom, shift])
            picture = cv2.warpAffine(picture, matrix, mask.shape[::-1])
            mask = cv2.warpAffine(mask, matrix, mask.shape[::-1], flags=cv2.INTER_NEAREST)
        yield (picture[:, ::-1], mask[:, ::-1]) if mirror else (picture, mask)


def score_real_data(data: Path, work: Path) -> Iterator[tuple[str, str]]:
    yield "Udder IoU", format_metric(mastiframe.evaluate(data / "udders")["udder_iou"])
    for name, zoom, mirror in (
        ("mirrored", 1, True),
        ("half size", 0.5, False),
        ("double size", 2, False),
    ):
        zoomed_directory = write_masks(
            work / name, generate_zoomed_frames(data / "udders", zoom, mirror)
        )
        yield (
            f"Udder IoU, {name}",
            f"{mastiframe.evaluate(zoomed_directory)['udder_iou']['value']:.3f}",
        )
    eyes = mastiframe.evaluate(data / "eyes")
    yield "Frames with an eye in which one is found", format_metric(eyes["eye_recall"])
    yield "Marked eyes that lie in a labelled box", format_metric(eyes["eye_precision"])
    for name, directory in (
        ("Close crops of test heads", write_heads(data / "eyes", work / "heads")),
        ("Held-out negatives", write_negatives(data / "negatives", work / "negatives")),
    ):
        scores = mastiframe.evaluate(directory, overrides=[f"data.absent.udder=[{directory.name}]"])
        frame_count = scores["frames"]["value"]
        false_count = round(frame_count * (1 - scores["udder_specificity"]["value"]))
        yield f"{name} with an udder marked", f"{false_count} of {frame_count:.0f}"
    for name, directory in (
        ("Camera samples", "cameras"),
        ("Feedlot test frames", "eyes/test/images"),
    ):
        read = [cow.pictures for cow in mastiframe.screen(data / directory) if cow.pictures]
        marked = sum(any("udder" in picture.outlines for picture in pictures) for pictures in read)
        yield f"{name} with an udder marked", f"{marked} of {len(read)}"


def score_rear_views(work: Path) -> str:
    """Return the udder IoU on simulated rear views from seeds that training never draws."""
    views = map(render_rear_view, range(9_000_000, 9_000_000 + REAR_VIEW_COUNT))
    frames = ((mastiframe.Frame(view.celsius), view.mask) for view in views)
    pairs = ((convert_to_gray(f, compute_display_range([f])), mask) for f, mask in frames)
    return format_metric(mastiframe.evaluate(write_masks(work / "rear", pairs))["udder_iou"])


def count_simulated_verdicts(work: Path) -> Iterator[tuple[object, ...]]:
    for kind, (name, options) in enumerate(WALKS.items()):
        directory = work / "walks" / str(kind)
        directory.mkdir(parents=True, exist_ok=True)
        for index in range(WALKS_PER_KIND):
            side = "left" if index % 2 else "right"
            walk = Walk(seed=70_000 + 100 * kind + index, frames=40, side=side, **options)
            write_seq(directory / f"{index}.seq", (celsius for celsius, _ in walk))
        counts = Counter(cow.verdict for cow in mastiframe.screen(directory))
        yield name, *(counts[verdict] for verdict in mastiframe.Verdict)


def main() -> None:
    options = parse_arguments(__doc__)
    print_table(("Real data", "Result"), list(score_real_data(options.data, options.work)))
    print(f"Udder IoU on simulated rear views: {score_rear_views(options.work)}\n")
    print_table(("Simulated walks", *mastiframe.Verdict), count_simulated_verdicts(options.work))


if __name__ == "__main__":
    main()
