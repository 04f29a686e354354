"""Scoring a segmenter against annotations."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mastiframe.config.schema import Config
from mastiframe.domain.metrics import Metric, make_point_estimate
from mastiframe.errors import UsageError
from mastiframe.io.tables import read_table
from mastiframe.modeling.bootstrap import ClusterBootstrap, Replicates, summarize_replicates
from mastiframe.modeling.datasets.segmentation_dataset import read_datasets
from mastiframe.modeling.datasets.training_fingerprints import TrainingFrames
from mastiframe.modeling.segmentation import metrics
from mastiframe.modeling.segmentation.gallery import (
    GALLERY_FRAME_COUNT,
    MaskGallery,
    build_gallery,
    select_sample_frames,
)
from mastiframe.pipeline import model_store
from mastiframe.sdk.progress import track_progress

_COUNT_COLUMNS = [f"{name}_{term}" for name in metrics.RATIOS for term in ("part", "whole")]

log = logging.getLogger("mastiframe")


class SegmenterEvaluation(NamedTuple):
    metrics: dict[str, Metric]
    split: str
    group_count: int
    rows: list[dict[str, Any]]
    """Each frame's scores and counts, in ascending order of `miou`."""
    columns: list[str]
    sample: MaskGallery
    worst: MaskGallery


def compute_mask_replicates(counts: NDArray[Any], bootstrap: ClusterBootstrap) -> Replicates:
    """Return the pooled scores of the frames' `counts`. A single group has no draws."""
    frames, cells = np.nonzero(values := counts.reshape(len(counts), -1))
    totals = bootstrap.compute_totals(frames, cells, values.shape[1], values[frames, cells])
    totals = totals if bootstrap.group_count > 1 else totals[:, :1]
    return metrics.compute_ratios(totals.reshape(len(metrics.RATIOS), 2, -1))


def score_segmenter(
    data: Sequence[Path], config: Config, model: Path | None
) -> SegmenterEvaluation:
    """Return each class's IoU, their mean and the time per frame.

    Frames that the model was trained on, or that share a group with them, are excluded, unless
    `data.split` is `train` or `all`.
    """
    segmenter, frames = model_store.load_segmenter(config, model), read_datasets(data, config)
    stated_splits = {frame.split for frame in frames}
    split = config.data.split or next((s for s in ("test", "val") if s in stated_splits), "all")
    if not (frames := [frame for frame in frames if split in (frame.split, "all")]):
        raise UsageError(f"no frame is in the {split} split; try data.split=all")
    if any(frame.is_prediction for frame in frames):
        raise UsageError(
            "a model drew these outlines and nobody has checked them, so their scores would be "
            "inflated; correct them in Labelme, or tick their `checked` flag"
        )
    if config.data.split not in ("train", "all"):
        seen = TrainingFrames(model_store.find_segmenter_directory(segmenter, config, model))
        frame_count, frames = len(frames), [frame for frame in frames if frame not in seen]
        if not frames:
            raise UsageError(
                "the model was trained on all of these frames, so their scores would be inflated; "
                "give others, or set data.split=all"
            )
        if seen_count := frame_count - len(frames):
            log.warning("Left out %d frames that the model was trained on", seen_count)

    progress = track_progress("Scoring", frames)
    counts, time_s = metrics.count_frame_overlaps(segmenter.segment, progress)
    groups = np.array([frame.group or str(frame.path) for frame in frames])
    bootstrap = ClusterBootstrap(groups, config.evaluation.draws, config.seed)
    replicates = compute_mask_replicates(counts, bootstrap)
    scores = {name: summarize_replicates([values]) for name, values in replicates.items()}
    scores["seconds_per_frame"], scores["frames"] = map(make_point_estimate, (time_s, len(frames)))
    rows: list[dict[str, Any]] = [
        {"file": str(frame.path), "group": frame.group, **metrics.compute_pooled_scores(row[None])}
        | dict(zip(_COUNT_COLUMNS, row.ravel().tolist(), strict=True))
        for frame, row in zip(frames, counts, strict=True)
    ]
    rows.sort(key=lambda row: row["miou"])
    columns = ["file", "group", *replicates, *_COUNT_COLUMNS]
    frames_by_file = {str(frame.path): frame for frame in frames}
    worst = [frames_by_file[row["file"]] for row in rows[:GALLERY_FRAME_COUNT]]
    galleries = (build_gallery(part, segmenter) for part in (select_sample_frames(frames), worst))
    return SegmenterEvaluation(scores, split, bootstrap.group_count, rows, columns, *galleries)


def read_frame_counts(path: Path) -> tuple[list[tuple[str, str]], NDArray[Any]] | None:
    """Return each frame's file and group, sorted, and its counts, from `predictions.csv`.

    Returns None if `path` is missing or was not written for a segmenter.
    """
    if not path.is_file() or _COUNT_COLUMNS[0] not in (sheet := read_table(path)).names:
        return None
    frames = list(zip(sheet.get_cells("file"), sheet.get_cells("group"), strict=True))
    zeros = np.zeros(len(frames))
    counts = [sheet.parse_numbers(n) if n in sheet.names else zeros for n in _COUNT_COLUMNS]
    return sorted(frames), np.array(counts).T[sorted(range(len(frames)), key=frames.__getitem__)]
