"""`train`: fit a segmenter to outlines, or a pipeline to labels, and write a model directory."""

# Training on a table does not need OpenCV or Pillow.
__lazy_modules__ = ["mastiframe.modeling.segmentation.training"]

import json
from functools import partial
from pathlib import Path
from typing import Any

from mastiframe.api.datasets import add_thermal_table, describe_job
from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.api.notification import report_finished_run
from mastiframe.errors import UsageError
from mastiframe.io import staging
from mastiframe.io.output_lock import lock_output_directory
from mastiframe.io.paths import PathLike
from mastiframe.io.tables.data_frames import parse_inputs
from mastiframe.io.writers import write_files
from mastiframe.modeling.datasets.default_experiment import compose_for_dataset
from mastiframe.modeling.datasets.file_labels import DatasetPaths
from mastiframe.modeling.segmentation.training import CHECKPOINT, train_segmenter
from mastiframe.pipeline import model_store, provenance
from mastiframe.reporting import model_card


@expand_overrides
def train(
    data: Any,
    out: PathLike,
    *,
    model: PathLike | None = None,
    manifest: PathLike | None = None,
    events: Any = None,
    herd: PathLike | None = None,
    overrides: Overrides = (),
) -> Path:
    """Train on `data`, and return the model directory `out`.

    With no classifier this trains a segmenter, starting from `model` if given (`"shipped"` is the
    one that comes with mastiframe); after a kill, the same call resumes. With a classifier, `model`
    is the segmenter that finds the udders. The other arguments and the errors are those of
    `evaluate`.
    """
    inputs, out, initial = parse_inputs(data), Path(out), model_store.locate_model(model)
    if model_store.is_pipeline(initial):
        raise UsageError(f"a classifier is trained afresh, not from {initial}; leave out --model")
    paths = DatasetPaths.from_paths(inputs, manifest, events)
    config = compose_for_dataset(paths, overrides, initial)
    paths = add_thermal_table(paths, herd, config)
    with lock_output_directory(out, staged=True):
        staging.check_model_directory_empty(out)
        job = describe_job("train", [*inputs, initial], paths, overrides)
        if config.classifier:
            from mastiframe.modeling.classification.evaluator import Evaluator
            from mastiframe.modeling.classification.training import train_pipeline

            paths.check_labels()
            open_directory = partial(staging.open_staging_directory, out, json.dumps(job))
            trained = train_pipeline(Evaluator(paths, config, initial), open_directory)
            directory = trained.directory
            card = model_card.render_pipeline_card(trained.config, trained.labels, trained.metrics)
        elif paths.sheet or paths.tables:
            raise UsageError("labels train a classifier; choose one, such as experiment=zone_ann")
        else:
            result = train_segmenter(paths.directories, out, config, initial)
            directory, config, frames, curve, scores = result
            card = model_card.render_segmenter_card(config, frames, curve, scores, initial)
            write_files(directory, {"curves.png": model_card.render_training_curves(curve)})
        run_record = provenance.serialize_run(job, config.seed)
        write_files(directory, {"MODEL_CARD.md": card, provenance.RUN_FILE: run_record})
        staging.publish_directory(directory, out)
        if not config.classifier:
            (out / CHECKPOINT).unlink(missing_ok=True)
    report_finished_run("train", out, config)
    return out
