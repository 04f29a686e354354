"""Adapts the segmenter to the reviewed outlines, and compares it with the one in use."""

import random
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from io import BytesIO
from pathlib import Path

import msgspec
import numpy as np
import tifffile

from mastiframe.api.workspace import Workspace
from mastiframe.domain.frames import REGIONS, Frame, Mask
from mastiframe.domain.identity import make_cow_key
from mastiframe.errors import NotFoundError, UsageError
from mastiframe.herd.repository import model_switches, reviews
from mastiframe.herd.review_state import Shapes, extract_polygons
from mastiframe.io.frame_codec import encode_png
from mastiframe.io.images import convert_to_gray
from mastiframe.io.writers import format_csv, write_files
from mastiframe.modeling.segmentation import metrics
from mastiframe.pipeline import model_store
lazy from mastiframe.api.train import train

MIN_COWS = 6
_HELD_OUT_FRACTION = 0.25
_MIN_HELD_OUT_COWS = 2
_MAX_EXAMPLES = 6
_RUN_FILE = "comparison.json"
_TRAINING_KEYS = ("train.", "data.simulated", "seed=", "workers=")


class Example(msgspec.Struct):
    """A held-out frame's outlines by the user, the old model and the new one."""

    frame_id: int
    shape: tuple[int, int]
    reviewed: Shapes
    old: Shapes
    new: Shapes


class TeachingRun(msgspec.Struct):
    id: int
    time: datetime
    old_run_id: int | None
    """The model that was in use, and is compared; None is the base model."""
    training_frame_ids: list[int]
    training_cow_count: int
    held_out_frame_ids: list[int]
    held_out_cow_count: int
    old_scores: dict[str, float]
    new_scores: dict[str, float]
    """As in `evaluate`: `udder_iou`, `eye_recall` and others, on the held-out frames."""
    examples: list[Example]
    """The held-out frames on which the two models differ most."""


def group_accepted_frames(workspace: Workspace) -> list[list[int]]:
    """Return the ids of each identified cow's accepted frames.

    A frame with no cow is omitted, since it could show a held-out cow.
    """
    frame_ids = defaultdict(list)
    with workspace.open_herd() as herd, herd.open_transaction() as db:
        for frame_id, cow, farm, is_known in reviews.list_accepted_frames(db):
            if is_known:
                frame_ids[make_cow_key(cow, farm)].append(frame_id)
    return list(frame_ids.values())


def list_teaching_runs(workspace: Workspace) -> list[TeachingRun]:
    """Return the finished runs, the newest first."""
    paths = workspace.directory.glob(f"models/*/{_RUN_FILE}")
    runs = (msgspec.json.decode(path.read_bytes(), type=TeachingRun) for path in paths)
    return sorted(runs, key=lambda run: -run.id)


def split_cows(
    cows: Sequence[list[int]], seen_frame_ids: set[int], seed: int
) -> tuple[list[list[int]], list[list[int]]]:
    """Return the training and the held-out `cows`. The latter have none of `seen_frame_ids`."""
    unseen = [cow for cow in cows if seen_frame_ids.isdisjoint(cow)]
    if len(cows) < MIN_COWS or len(unseen) < _MIN_HELD_OUT_COWS:
        missing_count = max(MIN_COWS - len(cows), _MIN_HELD_OUT_COWS - len(unseen))
        raise UsageError(f"Review the pictures of {missing_count} more numbered cows first.")
    random.Random(seed).shuffle(unseen)
    held_out = unseen[: max(_MIN_HELD_OUT_COWS, round(len(cows) * _HELD_OUT_FRACTION))]
    return [cow for cow in cows if cow not in held_out], held_out


def _load_example(workspace: Workspace, frame_id: int) -> tuple[Frame, Mask]:
    with workspace.open_herd() as herd, herd.open_transaction() as db:
        stored = reviews.load_stored_frame(db, frame_id)
        frame = reviews.load_pixels(db, stored)
    return frame, stored.review.shapes.rasterize_mask(frame.shape)


def _export_dataset(workspace: Workspace, cows: Sequence[list[int]], directory: Path) -> None:
    rows = []
    for cow_index, frame_id in ((n, key) for n, cow in enumerate(cows) for key in cow):
        frame, mask = _load_example(workspace, frame_id)
        if frame.celsius is None:
            name, content = f"{frame_id}.png", encode_png(convert_to_gray(frame, None))
        else:
            tifffile.imwrite(buffer := BytesIO(), frame.celsius)
            name, content = f"{frame_id}.tif", buffer.getvalue()
        write_files(directory / "images", {name: content})
        write_files(directory / "masks", {f"{frame_id}.png": encode_png(mask)})
        rows.append({"image": f"images/{name}", "group": cow_index, "split": "train"})
    write_files(directory, {"index.csv": format_csv(list(rows[0]), rows)})


def _trace_shapes(mask: Mask) -> Shapes:
    udder, eye = (extract_polygons(mask == REGIONS[name]) for name in ("udder", "eye"))
    return Shapes(udder, eye)


def _compare_models(
    workspace: Workspace, frame_ids: Sequence[int], models: Sequence[str | None]
) -> tuple[list[Mapping[str, float]], list[Example]]:
    segmenters = [model_store.load_segmenter(*model_store.load_run_config((), m)) for m in models]
    counts, examples = [], []
    for frame_id in frame_ids:
        frame, truth = _load_example(workspace, frame_id)
        old, new = (segmenter.segment([frame])[0] for segmenter in segmenters)
        labels = frozenset(REGIONS.values())
        counts.append([metrics.count_mask_overlaps(mask, truth, labels) for mask in (old, new)])
        example = Example(frame_id, frame.shape, *map(_trace_shapes, (truth, old, new)))
        examples.append((float((old != new).mean()), example))
    examples.sort(key=lambda item: -item[0])
    scores = [metrics.compute_pooled_scores(part) for part in np.swapaxes(counts, 0, 1)]
    return [*scores], [example for _, example in examples[:_MAX_EXAMPLES]]


def teach_model(workspace: Workspace) -> TeachingRun:
    """Train a model on the accepted frames, and compare it with the one in use. Nothing switches.

    Training starts from the base model, so that no earlier run can leak a held-out cow.

    Raises:
        UsageError: if too few cows have been reviewed.
    """
    runs, old_run_id = list_teaching_runs(workspace), workspace.get_active_run_id()
    old_model = workspace.get_active_model()
    seen = {key for run in runs if run.id == old_run_id for key in run.training_frame_ids}
    training, held_out = split_cows(group_accepted_frames(workspace), seen, workspace.config.seed)
    run_id = max([old_run_id or 0, *(run.id for run in runs)]) + 1
    directory = workspace.get_run_directory(run_id)
    shutil.rmtree(directory, ignore_errors=True)  # an interrupted run
    _export_dataset(workspace, training, directory / "reviewed")
    overrides = [text for text in workspace.overrides if text.startswith(_TRAINING_KEYS)]
    start = workspace.base_model or "shipped"
    model = train(directory / "reviewed", directory / "model", model=start, overrides=overrides)
    shutil.rmtree(directory / "reviewed")
    training_ids, held_out_ids = (
        [key for cow in cows for key in cow] for cows in (training, held_out)
    )
    scores, examples = _compare_models(workspace, held_out_ids, [old_model, str(model)])
    run = TeachingRun(
        run_id,
        datetime.now(),
        old_run_id,
        training_ids,
        len(training),
        held_out_ids,
        len(held_out),
        dict(scores[0]),
        dict(scores[1]),
        examples,
    )
    write_files(directory, {_RUN_FILE: msgspec.json.encode(run)})
    return run


def switch_model(workspace: Workspace, run_id: int | None) -> None:
    """Screen new files with the model of `run_id`, or with the base model if it is None.

    Raises:
        NotFoundError: if there is no such run.
        UsageError: if its model is missing, or conflicts with the settings.
    """
    if run_id not in (None, *(run.id for run in list_teaching_runs(workspace))):
        raise NotFoundError(f"There is no taught model {run_id}.")
    model = workspace.get_run_directory(run_id) / "model" if run_id else workspace.base_model
    model_store.load_run_config(workspace.overrides, model)
    with workspace.open_herd() as herd, herd.open_transaction(write=True) as db:
        model_switches.insert_switch(db, run_id)
