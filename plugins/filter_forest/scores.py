"""The five filter scores of each column against a 0 or 1 label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import entropy
from sklearn.feature_selection import chi2

_BINS = 10


def _build_contingency_table(
    values: NDArray[Any], labels: NDArray[Any], is_binned: bool
) -> NDArray[Any]:
    """Count rows by level and label. Without bins, all-distinct values explain any label."""
    levels, level = np.unique(values, return_inverse=True)
    if is_binned and len(levels) > _BINS:
        edges = np.quantile(values, np.linspace(0, 1, _BINS + 1)[1:-1])
        # Both sides of each edge, so that a very common value has its own bin.
        level = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
    counts = np.bincount(2 * level + labels, minlength=2 * level.max() + 2).reshape(-1, 2)
    return counts[counts.any(axis=1)]


def _compute_information_gain(counts: NDArray[Any]) -> float:
    conditional = entropy(counts, base=2, axis=1) @ counts.sum(axis=1) / counts.sum()
    return float(entropy(counts.sum(axis=0), base=2) - conditional)


def _compute_chi_square(counts: NDArray[Any]) -> float:
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(((counts - expected) ** 2 / expected).sum())


def compute_filter_scores(
    rows: NDArray[Any], labels: NDArray[Any], published: bool
) -> dict[str, NDArray[Any]]:
    """Unless `published`, no score depends on a column's unit or on its number of values."""
    tables = [
        _build_contingency_table(column, labels, is_binned=not published) for column in rows.T
    ]
    negative, positive = rows[labels == 0], rows[labels == 1]
    mean_difference = positive.mean(axis=0) - negative.mean(axis=0)
    std = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1)
    # A column that equals the label has no variance within a class.
    within_variance = np.maximum(positive.var(axis=0) + negative.var(axis=0), 1e-6 * std**2)
    deviation = np.abs(rows - rows.mean(axis=0)).mean(axis=0)
    chi_square = chi2(rows, labels)[0] if published else list(map(_compute_chi_square, tables))
    return {
        "gain": np.array(list(map(_compute_information_gain, tables))),
        "chi_square": np.nan_to_num(chi_square),
        "fisher": mean_difference**2 / within_variance,
        "correlation": np.abs(mean_difference) * labels.std() / std,
        "deviation": deviation if published else deviation / std,
    }


def scale_min_max(values: NDArray[Any]) -> NDArray[Any]:
    """Scale `values` to the range 0 to 1. Constant values become 1."""
    return (values - values.min()) / np.ptp(values) if np.ptp(values) else np.ones_like(values)


def compute_mean_score(scores: dict[str, NDArray[Any]]) -> NDArray[Any]:
    """Return each feature's mean over `scores`, after scaling each score to the range 0 to 1."""
    return np.mean(list(map(scale_min_max, scores.values())), axis=0)
