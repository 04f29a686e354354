"""Differences between stored runs, by a paired bootstrap: both are scored on the same draws."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mastiframe.config.schema import Config
from mastiframe.domain.metrics import Metric, make_point_estimate
from mastiframe.modeling.bootstrap import ClusterBootstrap, Replicates, summarize_replicates
from mastiframe.modeling.classification.metrics import compute_replicates
from mastiframe.modeling.classification.predictions import Predictions
from mastiframe.modeling.datasets.dataset import make_cow_keys
from mastiframe.modeling.segmentation.evaluation import compute_mask_replicates, read_frame_counts


class _StoredRun(NamedTuple):
    unit: str
    case_keys: Any
    """Equal for two runs that scored the same cases."""
    groups: Any
    folds: list[Any]
    repeats: list[Callable[[ClusterBootstrap], Replicates]]


def _read_run(directory: Path, prevalence: float) -> _StoredRun | None:
    """Return None for a directory without predictions, such as a model's."""
    if (directory / "folds.csv").exists():
        run = Predictions.read_csv(directory / "predictions.csv")
        keys, folds = (make_cow_keys(run.cows), run.labels.tolist()), run.folds.tolist()
        repeats: Any = [partial(compute_replicates, run, i, prevalence) for i in range(len(folds))]
        return _StoredRun("observations", keys, run.groups, folds, repeats)
    if stored := read_frame_counts(directory / "predictions.csv"):
        frames, counts = stored
        groups = np.array([group or file for file, group in frames])
        return _StoredRun("frames", frames, groups, [], [partial(compute_mask_replicates, counts)])
    return None


def _compute_difference(
    run: _StoredRun | None, best: _StoredRun | None, metric: str, draw_count: int
) -> tuple[Metric, str]:
    missing = make_point_estimate(None)
    if run is None or best is None or run.unit != best.unit:
        return missing, ""
    if run.case_keys != best.case_keys:
        return missing, f"Scored on other {run.unit} than the best, so not comparable."
    bootstrap = ClusterBootstrap(best.groups, draw_count, 0)
    pairs = [(a(bootstrap), b(bootstrap)) for a, b in zip(run.repeats, best.repeats, strict=False)]
    differences = [a[metric] - b[metric] for a, b in pairs if metric in a and metric in b]
    has_same_folds = run.folds[: len(pairs)] == best.folds[: len(pairs)]
    note = "" if has_same_folds else "On other folds than the best."
    return summarize_replicates(differences) if differences else missing, note


def compute_run_differences(
    directories: Sequence[Path], metric: str, config: Config
) -> Iterator[tuple[Metric, str]]:
    """Yield each run's `metric` minus the first run's, with a note on their comparability."""
    runs = (_read_run(directory, config.evaluation.prevalence) for directory in directories)
    best = next(runs)
    yield make_point_estimate(None), ""
    yield from (_compute_difference(run, best, metric, config.evaluation.draws) for run in runs)
