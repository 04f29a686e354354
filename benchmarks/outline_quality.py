"""How well the outline quality score ranks bad udder outlines first, on real frames.

    python benchmarks/outline_quality.py DATA WORK [--split val] [--model DIR]

Few outlines of the plain udder pictures are bad, so each is also shown at half size, turned by
45 degrees or with a third hidden. Head crops and negatives supply false udders.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from common import print_table
from numpy.typing import NDArray
from scipy.stats import spearmanr
from shipped_data import write_heads, write_negatives
from sklearn.metrics import roc_auc_score

from mastiframe import UDDER, Frame
from mastiframe.config.overrides import compose_config
from mastiframe.domain.outline_quality import MIN_QUALITY, score_outline
from mastiframe.pipeline.model_store import load_segmenter

BAD_IOU, GOOD_IOU = 0.5, 0.7

Sample = tuple[str, NDArray[Any], NDArray[Any]]
"""The kind of frame, the picture and its true udder mask."""


def generate_samples(data: Path, work: Path, split: str) -> Iterator[Sample]:
    for index, path in enumerate(sorted((data / "udders/images" / split).iterdir())):
        picture = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        truth = cv2.imread(
            str(data / f"udders/masks/{split}/{path.stem}.png"), cv2.IMREAD_GRAYSCALE
        )
        yield "plain", picture, truth
        height, width = picture.shape
        angle, zoom, hidden_width = [(0, 0.5, 0), (45, 1, 0), (0, 1, width // 3)][index % 3]
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), angle, zoom)
        picture, truth = (cv2.warpAffine(x, matrix, (width, height)) for x in (picture, truth))
        for image in (picture, truth):
            image[:, width // 3 : width // 3 + hidden_width] = 0
        yield "degraded", picture, truth
    heads = write_heads(data / "eyes", work / "heads") / split / "images"
    negatives = write_negatives(data / "negatives", work / "negatives") / split
    for path in sorted([*heads.iterdir(), *negatives.iterdir()]):
        picture = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        yield "no udder", picture, np.zeros_like(picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    segmenter: Any = load_segmenter(compose_config(), options.model)
    kinds, pairs = [], []
    for kind, picture, truth in generate_samples(options.data, options.work, options.split):
        [mask] = segmenter.segment([frame := Frame(picture=picture)])
        if (mask == UDDER).any():
            iou = score_outline(mask, (truth > 127).astype(np.uint8) * UDDER, "udder")
            pairs.append(
                (iou, score_outline(mask, segmenter.segment_perturbed(frame, mask), "udder"))
            )
            kinds.append(kind)
    rows = []
    for name, selected in (("Plain udder pictures", np.array(kinds) == "plain"), ("All", ...)):
        ious, scores = np.array(pairs)[selected].T
        is_bad, is_good, is_unsure = ious < BAD_IOU, ious >= GOOD_IOU, scores < MIN_QUALITY["udder"]
        counts = (f"{is_unsure[group].sum()} of {group.sum()}" for group in (is_bad, is_good))
        auc, correlation = roc_auc_score(is_bad, -scores), spearmanr(scores, ious).statistic
        rows.append((name, len(ious), f"{auc:.2f}", f"{correlation:.2f}", *counts))
    header = "Frames", "Outlines", "AUC for bad", "Spearman", "Bad, unsure", "Good, unsure"
    print_table(header, rows)


if __name__ == "__main__":
    main()
