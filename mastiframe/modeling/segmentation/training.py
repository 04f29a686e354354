"""Fitting a segmenter to annotated frames."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mastiframe.config.registry import create_component
from mastiframe.config.schema import Config, DataConfig
from mastiframe.domain.annotations import OutlinedFrame
from mastiframe.domain.frames import REGIONS
from mastiframe.domain.metrics import make_point_estimate
from mastiframe.errors import UsageError
from mastiframe.io.staging import open_staging_directory
from mastiframe.io.writers import format_csv, format_yaml, write_files
from mastiframe.modeling.datasets.segmentation_dataset import read_datasets
from mastiframe.modeling.datasets.training_fingerprints import (
    EARLIER_SPLIT,
    SPLITS_FILE,
    TrainingFrames,
)
from mastiframe.modeling.segmentation.metrics import compute_pooled_scores, count_frame_overlaps
from mastiframe.modeling.segmentation.splits import assign_splits
from mastiframe.pipeline import model_store
from mastiframe.sdk.protocols import Learner, Segmenter, TrainingJob

CHECKPOINT = "checkpoint"


def _make_sampler(
    frames: Sequence[OutlinedFrame], data: DataConfig
) -> Callable[[np.random.Generator], OutlinedFrame]:
    """Data sets are weighted by the square root of their size, so a small one is still sampled."""
    datasets = defaultdict(list)
    for frame in frames:
        datasets[frame.dataset].append(frame)
    pools = list(datasets.values())
    weights = np.sqrt([len(pool) for pool in pools])
    simulator = create_component("simulator", {"name": data.simulator}) if data.simulated else None
    if simulator and hasattr(simulator, "borrow_textures"):
        simulator.borrow_textures(frames)

    def sample_frame(rng: np.random.Generator) -> OutlinedFrame:
        if simulator and rng.random() < data.simulated:
            # Seeds below 2**32 are reserved for tests and the demo.
            load = partial(simulator.outlined_frame, int(rng.integers(2**32, 2**62)))
            return OutlinedFrame(Path("simulated"), load, frozenset(REGIONS.values()))
        pool = pools[rng.choice(len(pools), p=weights / weights.sum())]
        return pool[rng.integers(len(pool))]

    return sample_frame


def _restrict_regions(config: Config, frames: Sequence[OutlinedFrame], is_resumed: bool) -> Config:
    """Return `config` with `segmenter.regions` limited to those that the model is trained on."""
    if not config.segmenter or "regions" not in config.segmenter:
        return config
    annotated = frozenset().union(*(frame.labelled for frame in frames))
    inherited = config.segmenter["regions"] if is_resumed or config.data.simulated else []
    regions = [name for name, label in REGIONS.items() if label in annotated or name in inherited]
    return config.replace_fields(segmenter=config.segmenter | {"regions": regions})


class TrainedSegmenter(NamedTuple):
    directory: Path
    """The staging directory, which holds every file of the model but its card and plot."""
    config: Config
    frames: Sequence[OutlinedFrame]
    curve: Sequence[Mapping[str, float]]
    scores: Mapping[str, float]


def train_segmenter(
    data: Sequence[Path], output_directory: Path, config: Config, initial_model: Path | None
) -> TrainedSegmenter:
    """Train on the data sets in `data`, in the staging directory of `output_directory`."""
    seen = TrainingFrames(initial_model)
    frames = [
        replace(frame, split=EARLIER_SPLIT) if frame.split == "val" and frame in seen else frame
        for frame in assign_splits(read_datasets(data, config), config.data.val_share, config.seed)
    ]
    if not (train_frames := [frame for frame in frames if frame.split == "train"]):
        raise UsageError("every frame is in a val or test split; give some to train on")
    # A score against a model's unchecked predictions would be meaningless.
    val_frames = [frame for frame in frames if frame.split == "val" and not frame.is_prediction]
    config = _restrict_regions(config, train_frames, initial_model is not None)
    if not isinstance(segmenter := create_component("segmenter", config.segmenter), Learner):
        raise UsageError("this segmenter does not learn; choose one such as segmenter=compact")
    splits_csv = seen.serialize_with(frames)

    def validate_segmenter(candidate: Segmenter) -> dict[str, float]:
        if not val_frames:
            return {}
        return compute_pooled_scores(count_frame_overlaps(candidate.segment, val_frames)[0])

    job_key = json.dumps([config.to_dict(), splits_csv, str(initial_model)])
    directory = open_staging_directory(output_directory, job_key)
    job = TrainingJob(
        draw=_make_sampler(train_frames, config.data),
        frames=len(train_frames),
        validate=validate_segmenter,
        settings=config.train,
        seed=config.seed,
        start=initial_model,
        folder=directory,
        checkpoint=directory / CHECKPOINT,
    )
    curve, description = segmenter.fit(job), model_store.serialize_description(config)
    write_files(directory, {model_store.DESCRIPTION_FILE: description})
    scores = validate_segmenter(model_store.load_segmenter(config, directory))
    files = {
        "config.yaml": format_yaml(config.to_dict()),
        SPLITS_FILE: splits_csv,
        "metrics.json": json.dumps({name: make_point_estimate(v) for name, v in scores.items()}),
        "curves.csv": format_csv(list({key: 0 for row in curve for key in row}), curve),
    }
    write_files(directory, files)
    return TrainedSegmenter(directory, config, frames, curve, scores)
