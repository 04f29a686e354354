"""Diagnostic metrics from predictions, with bootstrap intervals."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mastiframe.domain.metrics import (
    Confusion,
    Metric,
    compute_proportion,
    compute_wilson_interval,
    make_point_estimate,
)
from mastiframe.io.tables.milk_results import GRADES
from mastiframe.modeling.bootstrap import ClusterBootstrap, Replicates, summarize_replicates
from mastiframe.modeling.classification.predictions import SUSPECT, UNDETERMINED, Predictions
from mastiframe.pipeline.classifier.fitted import round_to_grades

_COUNT_NAMES = ("tp", "fn", "fp", "tn", "undetermined")
_PROPORTION_NAMES = ("accuracy", "sensitivity", "specificity", "precision", "f1")
_ROC_NAMES = ("auc", "sensitivity_at_99_specificity")
_GRADE_KEYS = ("negative", "trace", "plus_1", "plus_2")
_MAX_THRESHOLD_COUNT = 500
"""The ROC of each draw is computed at this many thresholds. The point estimate is exact."""


def count_by_score(scores: NDArray[Any], labels: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """Return the distinct scores in descending order, each case's index among them, and the
    counts of negative and of positive cases at each score."""
    levels, level_indices = np.unique(-scores, return_inverse=True)
    counts = np.bincount(2 * level_indices + labels, minlength=2 * len(levels)).reshape(-1, 2)
    return -levels, level_indices, *counts.T


def compute_roc_metrics(negatives: NDArray[Any], positives: NDArray[Any]) -> tuple[Any, Any]:
    """Return the AUC and the sensitivity at 99 % specificity, from counts by descending score."""
    fp, tp = np.cumsum(negatives, axis=0), np.cumsum(positives, axis=0)
    with np.errstate(invalid="ignore"):
        auc = (negatives * (tp - positives / 2)).sum(axis=0) / (fp[-1] * tp[-1])
        sensitivity = (tp * (fp <= 0.01 * fp[-1])).max(axis=0) / tp[-1]
    return auc, np.where(np.isnan(auc), np.nan, sensitivity)


def compute_auc_replicates(
    run: Predictions, repeat: int, mask: NDArray[np.bool_], bootstrap: ClusterBootstrap
) -> Any:
    """Return the replicates of `compute_roc_metrics` for the scored cases in `mask`."""
    if not mask.any():
        return np.full((2, 1), np.nan)
    labels = run.labels[mask]
    levels, level_indices, negatives, positives = count_by_score(run.scores[repeat, mask], labels)
    # Merging adjacent scores of one class does not change the ROC.
    run_ids = np.where(negatives == 0, 1, np.where(positives == 0, 0, np.arange(len(levels)) + 2))
    bins = np.cumsum(np.append(0, np.diff(run_ids) != 0))
    bins = bins * min(_MAX_THRESHOLD_COUNT, bins[-1] + 1) // (bins[-1] + 1)
    totals = bootstrap.compute_totals(mask, 2 * bins[level_indices] + labels, 2 * bins[-1] + 2)
    auc, sensitivity = compute_roc_metrics(totals[0::2], totals[1::2])
    auc[0], sensitivity[0] = compute_roc_metrics(negatives, positives)
    return auc, sensitivity


def compute_replicates(
    run: Predictions, repeat: int, prevalence: float, bootstrap: ClusterBootstrap
) -> Replicates:
    """Return the binary metrics of one repeat. `prevalence` is for the predictive values."""
    mask = run.is_tested[repeat]
    cells = 3 * run.labels[mask] + run.verdicts[repeat, mask]
    tn, undetermined_0, fp, fn, undetermined_1, tp = bootstrap.compute_totals(mask, cells, 6)
    counts = Confusion(tp, fn, fp, tn, undetermined_0 + undetermined_1)
    roc_replicates = compute_auc_replicates(run, repeat, run.is_scored[repeat], bootstrap)
    return {
        **{name: getattr(counts, name) for name in _PROPORTION_NAMES},
        **dict(zip(_ROC_NAMES, roc_replicates, strict=True)),
        "ppv": counts.compute_ppv(prevalence),
        "npv": counts.compute_npv(prevalence),
        "accuracy_of_all": compute_proportion(tp + tn, fp + fn + counts.undetermined),
        "sensitivity_of_all": compute_proportion(tp, fn + undetermined_1),
        **{name: getattr(counts, name) for name in _COUNT_NAMES},
    }


def _compute_grade_replicates(
    run: Predictions, repeat: int, grades: NDArray[Any], bootstrap: ClusterBootstrap
) -> Replicates:
    mask, size = run.is_scored[repeat], len(GRADES)
    grades, scores = grades[mask], run.scores[repeat, mask]
    cells = size * grades + round_to_grades(scores)
    table = bootstrap.compute_totals(mask, cells, size**2).reshape(size, size, -1)
    actual, predicted, correct = table.sum(axis=1), table.sum(axis=0), table.diagonal().T
    total, cost = actual.sum(axis=0), np.subtract.outer(range(size), range(size))[..., None] ** 2
    x, y, xx, yy, xy = (
        bootstrap.compute_totals(mask, np.zeros_like(grades), 1, values)[0]
        for values in (scores, grades, scores**2, grades**2, scores * grades)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        chance_cost = (cost * actual[:, None] * predicted).sum(axis=(0, 1)) / total
        replicates = {
            "r": (xy - x * y / total) / np.sqrt((xx - x**2 / total) * (yy - y**2 / total)),
            "r2": 1 - (xx - 2 * xy + yy) / (yy - y**2 / total),
            "kappa": 1 - (cost * table).sum(axis=(0, 1)) / chance_cost,
            "grade_accuracy": correct.sum(axis=0) / total,
        }
        for index, key in enumerate(_GRADE_KEYS):
            replicates[f"{key}_precision"] = correct[index] / predicted[index]
            replicates[f"{key}_recall"] = correct[index] / actual[index]
            replicates[f"{key}_f1"] = 2 * correct[index] / (actual[index] + predicted[index])
    return {name: np.where(np.isinf(values), np.nan, values) for name, values in replicates.items()}


def _widen_degenerate_intervals(metrics: dict[str, Metric], run: Predictions) -> None:
    """A proportion of 0 or 1 is the same in every draw, so it gets Wilson's interval on groups."""
    is_decided = run.is_tested[0] & (run.verdicts[0] != UNDETERMINED)
    denominators = (True, run.labels == 1, run.labels == 0, run.verdicts[0] == SUSPECT)
    for name, mask in zip(_PROPORTION_NAMES, denominators, strict=False):
        group_count = len(np.unique(run.groups[is_decided & mask]))
        if group_count and (value := metrics[name]["value"]) in (0, 1):
            low, high = compute_wilson_interval(group_count * int(value or 0), group_count)
            metrics[name] |= {"low": low} if value else {"high": high}


def compute_metrics(
    run: Predictions, draw_count: int, seed: int, prevalence: float, grades: Any = None
) -> dict[str, Metric]:
    """Return each metric's mean over repeats. With true `grades`, the scores are grades too."""
    bootstrap = ClusterBootstrap(run.groups, draw_count, seed, run.is_tested.any(axis=0))
    repeats = [
        compute_replicates(run, repeat, prevalence, bootstrap)
        | ({} if grades is None else _compute_grade_replicates(run, repeat, grades, bootstrap))
        for repeat in range(len(run.folds))
    ]
    metrics = {name: summarize_replicates([r[name] for r in repeats]) for name in repeats[0]}
    _widen_degenerate_intervals(metrics, run)
    metrics |= {name: make_point_estimate(metrics[name]["value"]) for name in _COUNT_NAMES}
    return metrics | {"count": make_point_estimate(float(run.is_tested.sum(axis=1).mean()))}
