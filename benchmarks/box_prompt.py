"""SAM 2.1's outline from one loose box on real udders: IoU, and the time once embedded."""

import argparse
import csv
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from common import describe_hardware, print_table

from mastiframe import Frame
from mastiframe.pipeline import box_prompt

# Each side of the true bounding box moves out by 0.5 to 1.5 times this fraction of its size.
MARGINS = {"tight": 0.0, "loose": 0.1, "very loose": 0.2}


def draw_box(truth: np.ndarray, margin: float, rng: np.random.Generator) -> box_prompt.Box:
    x, y, width, height = cv2.boundingRect(truth.view(np.uint8))
    growth = margin * rng.uniform(0.5, 1.5, 4) * [-width, -height, width, height]
    return tuple(np.array([x, y, x + width - 1, y + height - 1]) + growth)


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds udders/")
    parser.add_argument("--count", type=int, help="how many pictures, drawn at random; else all")
    parser.add_argument("--split", default="test", choices=("val", "test"))
    arguments = parser.parse_args()
    # kernels.py in this directory would hide a package that transformers imports.
    sys.path.remove(str(Path(__file__).resolve().parent))
    root = arguments.data / "udders"
    with (root / "index.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == arguments.split]
    if not box_prompt.find_downloaded_weights():
        box_prompt.download_weights()
    prompter = box_prompt.BoxPrompter(box_prompt.find_downloaded_weights())
    rng, results = np.random.default_rng(0), {name: [] for name in MARGINS}
    for index in rng.permutation(len(rows))[: arguments.count]:
        picture, mask = (cv2.imread(root / rows[index][key], 0) for key in ("image", "mask"))
        start_time, truth = time.perf_counter(), mask > 0
        embedding = prompter.embed_frame(Frame(picture=picture))
        embedding_s = time.perf_counter() - start_time
        for name, margin in MARGINS.items():
            box, start_time, start_cpu = (
                draw_box(truth, margin, rng),
                time.perf_counter(),
                time.process_time(),
            )
            region = prompter.predict_region(embedding, box)
            times = time.perf_counter() - start_time, time.process_time() - start_cpu, embedding_s
            results[name].append(((region & truth).sum() / (region | truth).sum(), *times))
        print(
            len(results["loose"]),
            *(f"{np.mean(v, axis=0)[0]:.3f}" for v in results.values()),
            flush=True,
        )
    print(f"\n{describe_hardware()}; {len(results['loose'])} real {arguments.split} pictures\n")
    table = []
    for name, values in results.items():
        ious, *times = np.transpose(values)
        half_width = 1.96 * ious.std() / np.sqrt(len(ious))
        table.append(
            (
                name,
                f"{ious.mean():.3f} ± {half_width:.3f}",
                *(f"{np.median(t):.2f} s" for t in times),
            )
        )
    print_table(("Box", "Mean IoU, 95 %", "Prompt", "Prompt, CPU", "Embedding"), table)


if __name__ == "__main__":
    run_benchmark()
