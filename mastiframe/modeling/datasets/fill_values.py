"""Detection of fill values and blanks whose presence marks a class."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MISSING_CATEGORIES = ("", "unknown", "missing", "not recorded")
_MIN_LEVEL_COUNT, _NEIGHBOR_LEVEL_COUNT, _MIN_NEIGHBOR_ROW_COUNT = 10, 5, 30
_MIN_SPIKE_RATIO, _MIN_GAP_RATIO = 3, 3
_MIN_FILL_SHARE, _MIN_BLANK_SHARE_DIFFERENCE, _MIN_RATE_DIFFERENCE = 0.05, 0.1, 0.1
_MIN_FINE_LEVEL_COUNT, _MIN_COARSE_SHARE_RATIO = 50, 3
_MAX_P_VALUE = 1e-3


def _compute_class_shares(mask: NDArray[np.bool_], labels: NDArray[Any]) -> list[float]:
    return [float(mask[labels == label].mean()) for label in (1, 0)]


def _describe_marker(value: str, shares: list[float]) -> str:
    return f"{value} in {shares[0]:.0%} of mastitic and {shares[1]:.0%} of healthy rows"


def _has_significant_difference(labels: NDArray[Any], other_labels: NDArray[Any]) -> bool:
    from scipy.stats import fisher_exact

    table = [np.bincount(sample, minlength=2) for sample in (labels, other_labels)]
    return bool(fisher_exact(table).pvalue < _MAX_P_VALUE)


def _deduplicate_values(values: Any, labels: Any, groups: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return `values` in ascending order with `labels`, counting each once for each group."""
    rows = np.unique(np.column_stack([values, groups, labels]), axis=0)
    return rows[:, 0], rows[:, 2].astype(int)


def _is_spike(levels: NDArray[Any], counts: NDArray[Any], value: float) -> bool:
    """Whether `value` is far commoner than the neighboring `levels`, and no floor or ceiling."""
    index = int(levels.searchsorted(value))
    start, stop = max(index - _NEIGHBOR_LEVEL_COUNT, 0), index + _NEIGHBOR_LEVEL_COUNT + 1
    # The second largest, since the other class may have its own fill value nearby.
    if counts[index] < _MIN_SPIKE_RATIO * np.sort(np.delete(counts[start:stop], index - start))[-2]:
        return False
    if 0 < index < len(levels) - 1:
        return True
    gaps = abs(np.diff(levels[:: -1 if index else 1][:_MIN_LEVEL_COUNT]))
    return bool(gaps[0] > _MIN_GAP_RATIO * np.median(gaps[1:]))


def _is_off_trend(labels: NDArray[Any], is_spike: NDArray[Any], is_regular: NDArray[Any]) -> bool:
    """Whether the spike's positive rate lies outside those of the regular values on both sides.

    The rows are in order of value.
    """
    start, size = int(is_spike.argmax()), max(int(is_spike.sum()) // 2, _MIN_NEIGHBOR_ROW_COUNT)
    below, above = labels[:start][is_regular[:start]], labels[start:][is_regular[start:]]
    sides = [side for side in (below[-size:], above[:size]) if len(side)]
    differences = np.array([labels[is_spike].mean() - side.mean() for side in sides])
    is_outside = max(differences.min(), -differences.max()) >= _MIN_RATE_DIFFERENCE
    return is_outside and _has_significant_difference(labels[is_spike], np.concatenate(sides))


def find_fill_values(
    values: NDArray[Any], labels: NDArray[Any], groups: NDArray[Any]
) -> Iterator[str]:
    """Describe each constant, such as a mean or -999, that replaces measurements in one class.

    A value that is common because of rounding, a detection limit or one cow's repeated rows is not
    such a constant, since its label rate continues the trend of the values beside it.
    """
    if values.dtype == object:
        return
    is_filled = ~np.isnan(values)
    candidates: set[float] = set()
    for label in (0, 1):
        levels, counts = np.unique(values[is_filled & (labels == label)], return_counts=True)
        candidates.update(levels[counts >= max(5, _MIN_FILL_SHARE * (labels == label).sum())])
    if not candidates or len(np.unique(values[is_filled])) < _MIN_LEVEL_COUNT:
        return
    ordered, ordered_labels = _deduplicate_values(*(a[is_filled] for a in (values, labels, groups)))
    levels, counts = np.unique(ordered, return_counts=True)
    spikes = [v for v in sorted(candidates) if _is_spike(levels, counts, v)]
    for value in spikes:
        smaller, larger = sorted(shares := _compute_class_shares(values == value, labels))
        # On a coarse scale, a value that is common in both classes may be the normal reading.
        if len(levels) < _MIN_FINE_LEVEL_COUNT and larger < _MIN_COARSE_SHARE_RATIO * smaller:
            continue
        if _is_off_trend(ordered_labels, ordered == value, ~np.isin(ordered, spikes)):
            yield _describe_marker(f"{value:g}", shares)


def find_blank_marker(
    values: NDArray[Any], labels: NDArray[Any], groups: NDArray[Any]
) -> str | None:
    """Describe the shares of blanks in `values` if they differ between the classes."""
    is_blank = np.isin(values, _MISSING_CATEGORIES) if values.dtype == object else np.isnan(values)
    if np.ptp(shares := _compute_class_shares(is_blank, labels)) < _MIN_BLANK_SHARE_DIFFERENCE:
        return None
    blanks, blank_labels = _deduplicate_values(is_blank, labels, groups)
    samples = blank_labels[blanks == 1], blank_labels[blanks == 0]
    return _describe_marker("blank", shares) if _has_significant_difference(*samples) else None
