"""Whether informative measurements could separate the classes without defining the label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_MAX_UNIT_COUNT, _MAX_EFFECT_SIZE = 150, 5
"""No single measurement separates more cows than this, or has a larger Cohen's d."""
_MIN_LEVELS_PER_CLASS = 3
_MAX_CHANCE_PROBABILITY = 1e-2
_MAX_ROW_LOG_LOSS = 1.0
"""A rule can fit a few outliers by chance, so each counts little."""


def standardize_columns(matrix: NDArray[Any]) -> NDArray[Any]:
    """Return the z-scores of each column, with 0 for a missing value."""
    return np.nan_to_num((matrix - np.nanmean(matrix, 0)) / (np.nanstd(matrix, 0) + 1e-12))


def _compute_log_losses(matrix: NDArray[Any], labels: NDArray[Any]) -> tuple[NDArray[Any], float]:
    """Return each row's log loss under two normal classes, and their Mahalanobis distance."""
    matrix = standardize_columns(matrix)
    means = np.array([matrix[labels == label].mean(0) for label in (0, 1)])
    residuals = matrix - means[labels]
    covariance = residuals.T @ residuals / len(matrix) + 1e-9 * np.eye(matrix.shape[1])
    direction = np.linalg.solve(covariance, means[1] - means[0])
    log_odds = (matrix - means.mean(0)) @ direction + np.log(labels.sum() / (1 - labels).sum())
    effect_size = float(np.sqrt(direction @ (means[1] - means[0])))
    return np.logaddexp(0, np.where(labels, -log_odds, log_odds)), effect_size


def is_separable_by_chance(matrix: NDArray[Any], labels: NDArray[Any], groups: Any) -> bool:
    """Whether a rule on the columns of `matrix` may fit every row only because there are few.

    The null hypothesis is two overlapping normal classes, on a linear or a logarithmic scale. It
    is rejected if many rows lie near the class boundary and none is on its wrong side, as when
    the label is a threshold on the columns.
    """
    units = np.unique(2 * groups + labels, return_inverse=True)[1]
    unit_count, is_single = int(units.max()) + 1, matrix.shape[1] == 1
    if matrix.dtype == object or (is_single and unit_count > _MAX_UNIT_COUNT):
        return False
    levels = (np.unique(np.nan_to_num(matrix[labels == label]), axis=0) for label in (0, 1))
    if min(map(len, levels)) < _MIN_LEVELS_PER_CLASS:
        return False
    logarithms = np.log(matrix, out=matrix.copy(), where=np.fmin.reduce(matrix) > 0)
    max_log_loss = (matrix.shape[1] - 1) * np.log(unit_count) / 2 - np.log(_MAX_CHANCE_PROBABILITY)
    for values in (matrix, logarithms):
        log_losses, effect_size = _compute_log_losses(values, labels)
        unit_log_losses = np.zeros(unit_count)  # one cow's rows are not independent
        np.maximum.at(unit_log_losses, units, log_losses.clip(max=_MAX_ROW_LOG_LOSS))
        min_effect_size = effect_size * (1 - np.sqrt(2 / unit_count))  # two standard errors less
        is_plausible = not is_single or min_effect_size <= _MAX_EFFECT_SIZE
        if is_plausible and unit_log_losses.sum() < max_log_loss:
            return True
    return False
