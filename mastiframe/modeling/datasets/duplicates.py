"""Rows that are copies of each other, as opposed to rows that are equal by chance."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mastiframe.modeling.datasets.training_set import Indices

_MAX_CHANCE_RATIO, _MIN_DISTINCT_ROW_COUNT = 0.1, 30


def hash_rows(matrix: NDArray[Any]) -> NDArray[np.uint64]:
    """The values are stored in model directories, so this function must not change."""
    hashes = np.zeros(len(matrix), np.uint64)
    for column in np.ascontiguousarray(matrix.T + 0.0, np.float64).view(np.uint64):
        hashes = (hashes ^ column ^ column >> 32) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> 29
    return hashes


def shuffle_columns(matrix: NDArray[Any]) -> NDArray[Any]:
    """Return `matrix` with each column permuted independently, so rows repeat only by chance."""
    return np.random.default_rng(0).permuted(matrix, axis=0)


def hash_groups(matrix: NDArray[Any], groups: Indices) -> NDArray[np.uint64]:
    """Return one hash for each group, of all its rows in any order."""
    hashes = np.zeros(groups.max() + 1, np.uint64)
    np.add.at(hashes, groups, hash_rows(matrix))
    return hashes


def mark_shared_rows(matrix: NDArray[Any], groups: Indices) -> NDArray[np.bool_]:
    """Return whether each row of `matrix` also occurs in another group."""
    patterns = np.unique(hash_rows(matrix), return_inverse=True)[1]
    last_group = np.empty(patterns.max() + 1, np.intp)
    last_group[patterns] = groups
    return np.isin(patterns, patterns[last_group[patterns] != groups])


def count_copied_rows(matrix: NDArray[Any], groups: Indices) -> int:
    """Return how many rows occur in several groups, or 0 if chance explains that number."""
    count = int(mark_shared_rows(matrix, groups).sum())
    chance_count = count and mark_shared_rows(shuffle_columns(matrix), groups).sum()
    return count if chance_count <= _MAX_CHANCE_RATIO * count else 0


def count_copied_groups(matrix: NDArray[Any], groups: Indices) -> int:
    """Return how many groups equal another in every row, or 0 if the columns are too coarse."""
    group_count = int(groups.max()) + 1
    count = group_count - len(np.unique(hash_groups(matrix, groups)))
    if count <= group_count / 2:
        return count
    # An over-sampled table has as many copies as a coarse one, but its distinct rows, with
    # their columns shuffled, do not repeat.
    distinct = np.unique(hash_rows(matrix), return_index=True)[1]
    chance_repeats = mark_shared_rows(shuffle_columns(matrix[distinct]), distinct)
    is_coarse = chance_repeats.mean() > _MAX_CHANCE_RATIO or len(distinct) < _MIN_DISTINCT_ROW_COUNT
    return 0 if is_coarse else count
