"""The agreement between a segmenter's masks and the annotations."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe.domain.annotations import OutlinedFrame
from mastiframe.domain.frames import CLASS_NAMES, EYE, UDDER, Frame, Mask

RATIOS = (*(f"{n}_iou" for n in CLASS_NAMES), "eye_recall", "eye_precision", "udder_specificity")
"""Each of these scores is the ratio of two counts, both summed over frames."""


def _count_eye_detections(predicted: Mask, truth: Mask) -> list[tuple[int, int]]:
    """A predicted region is correct if its centroid lies in the bounding box of a true eye."""
    centroids = cv2.connectedComponentsWithStats((predicted == EYE).view(np.uint8))[3][1:]
    boxes = cv2.connectedComponentsWithStats((truth == EYE).view(np.uint8))[2][1:, :4]
    offsets = centroids[:, None] + 0.5 - boxes[:, :2]
    hit_count = int(((offsets >= 0) & (offsets <= boxes[:, 2:])).all(axis=2).any(axis=1).sum())
    return [(int(hit_count > 0), int(len(boxes) > 0)), (hit_count, len(centroids))]


def count_mask_overlaps(predicted: Mask, truth: Mask, regions: frozenset[int]) -> NDArray[np.int64]:
    """Return the numerator and denominator of each of `RATIOS`, for the annotated `regions`."""
    predicted = np.where(np.isin(predicted, list(regions)), predicted, 0).astype(np.uint8)
    masks = ((predicted == label, truth == label) for label in range(len(CLASS_NAMES)))
    counts = [(np.count_nonzero(a & b), np.count_nonzero(a | b)) for a, b in masks]
    is_negative = UDDER in regions and not (truth == UDDER).any()
    specificity = is_negative and not (predicted == UDDER).any(), is_negative
    return np.array([*counts, *_count_eye_detections(predicted, truth), specificity], np.int64)


def count_frame_overlaps(
    segment: Callable[[Sequence[Frame]], Sequence[Mask]], frames: Iterable[OutlinedFrame]
) -> tuple[NDArray[np.int64], float]:
    """Return each frame's counts, and the median duration of `segment` in seconds."""
    counts, durations_s = [], []
    for outlined in frames:
        frame, truth = outlined.load()
        start_s = time.perf_counter()
        [predicted] = segment([frame])
        durations_s.append(time.perf_counter() - start_s)
        counts.append(count_mask_overlaps(predicted, truth, outlined.labelled))
    return np.array(counts), float(np.median(durations_s))


def compute_ratios(totals: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Return `RATIOS` and `miou` from `totals` of shape (ratios, 2, samples).

    A ratio that is undefined in the first sample is omitted.
    """
    with np.errstate(invalid="ignore"):
        ratios = totals[:, 0] / totals[:, 1]
    scores = dict(zip(RATIOS, ratios, strict=True), miou=np.nanmean(ratios[: len(CLASS_NAMES)], 0))
    return {name: values for name, values in scores.items() if not np.isnan(values[0])}


def compute_pooled_scores(counts: NDArray[Any]) -> dict[str, float]:
    """Return the scores of all frames together."""
    return {name: float(v[0]) for name, v in compute_ratios(counts.sum(axis=0)[..., None]).items()}
