"""Permutation importance on held-out cows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mastiframe.modeling.classification.cross_validation import HeldOutModel
from mastiframe.modeling.classification.metrics import compute_roc_metrics, count_by_score
from mastiframe.modeling.datasets.dataset import LabeledDataset

_MAX_COLUMN_COUNT = 64
"""Beyond this, as for a network's embedding, a single feature means nothing to a reader."""
_MAX_ROWS_PER_CLASS, _MAX_PERMUTATION_COUNT = 500, 10


class Importance(NamedTuple):
    column: str
    auc_loss: float
    """The mean over folds of the AUC that is lost when the column is permuted."""
    sd: float | None
    """Between folds."""


def _compute_auc(scores: Any, labels: Any) -> float:
    return float(compute_roc_metrics(*count_by_score(np.nan_to_num(scores), labels)[2:])[0])


def _compute_losses(
    dataset: LabeledDataset, model: HeldOutModel, rng: np.random.Generator
) -> Iterator[tuple[str, float]]:
    """The features that derive from one column are permuted together."""
    fitted, test = model[0], model[1] & dataset.is_usable
    indices_by_column = defaultdict(list)
    for index in range(len(fitted.names)):
        indices_by_column[fitted.get_source_column(index)].append(index)
    labels = dataset.labels[test]
    if len(indices_by_column) > _MAX_COLUMN_COUNT or len(np.unique(labels)) < 2:
        return
    matrix = dataset.features.select_rows(test).select_columns(fitted.names)
    by_class = (rng.permutation(np.flatnonzero(labels == label)) for label in (0, 1))
    rows = np.concatenate([indices[:_MAX_ROWS_PER_CLASS] for indices in by_class])
    permutation_count = min(_MAX_PERMUTATION_COUNT, 2 * _MAX_ROWS_PER_CLASS // len(rows))
    auc = _compute_auc(fitted.compute_scores(matrix[rows]), labels[rows])
    for column, indices in indices_by_column.items():
        donors = [rng.choice(len(matrix), len(rows), False) for _ in range(permutation_count)]
        permuted = np.tile(matrix[rows], (permutation_count, 1))
        permuted[:, indices] = matrix[np.ix_(np.concatenate(donors), indices)]
        scores = fitted.compute_scores(permuted).reshape(permutation_count, -1)
        yield column, auc - float(np.mean([_compute_auc(row, labels[rows]) for row in scores]))


def compute_importance(
    dataset: LabeledDataset, models: Sequence[HeldOutModel], seed: int
) -> list[Importance]:
    """Return the importance of each column that one of `models` uses, in descending order."""
    rng = np.random.default_rng(seed)
    folds = [losses for model in models if (losses := dict(_compute_losses(dataset, model, rng)))]
    result = []
    for column in dict.fromkeys(column for losses in folds for column in losses):
        values = [losses.get(column, 0) for losses in folds]  # A selector may have dropped it.
        sd = float(np.std(values, ddof=1)) if len(values) > 1 else None
        result.append(Importance(column, float(np.mean(values)), sd))
    return sorted(result, key=lambda importance: -importance.auc_loss)
