"""Training rows, and splits that keep each group on one side."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
BoolMask = NDArray[np.bool_]


def assign_group_folds(
    groups: Indices, targets: NDArray[Any], fold_count: int, rng: np.random.Generator
) -> Indices:
    """Return an index in `range(fold_count)` per row, stratified by the group mean of `targets`."""
    group_indices = np.unique(groups, return_inverse=True)[1]
    strata = np.ceil(4 * np.bincount(group_indices, targets) / np.bincount(group_indices))
    ranks = np.lexsort((rng.random(len(strata)), strata)).argsort()
    return rng.permutation(fold_count)[ranks % fold_count][group_indices]


@dataclass(frozen=True)
class TrainingSet:
    rows: NDArray[Any]
    labels: NDArray[np.int_]
    groups: Indices
    grades: NDArray[np.int_] | None = None
    copies: NDArray[Any] | None = None
    """The features of augmented images. They are accessed only through `origins`."""
    origins: Indices | None = None
    """For each copy, the index of its source row, or -1 if that row is not in this set."""

    def select_rows(self, mask: BoolMask) -> Self:
        new_indices = np.append(np.where(mask, np.cumsum(mask) - 1, -1), -1)
        grades = None if self.grades is None else self.grades[mask]
        origins = None if self.origins is None else new_indices[self.origins]
        rows, labels, groups = self.rows[mask], self.labels[mask], self.groups[mask]
        return type(self)(rows, labels, groups, grades, self.copies, origins)

    def split_by_group(self, fold_count: int, seed: int) -> Iterator[BoolMask]:
        """Yield the mask of each fold."""
        rng = np.random.default_rng(seed)
        folds = assign_group_folds(self.groups, self.labels, fold_count, rng)
        return (folds == fold for fold in np.unique(folds))

    def append_copies(self, rng: np.random.Generator) -> tuple[NDArray[Any], Indices]:
        """Return the rows, then the copies that best balance the classes, and their origins."""
        indices = np.arange(len(self.labels))
        if self.copies is None or self.origins is None:
            return self.rows, indices
        available = rng.permutation(np.flatnonzero(self.origins >= 0))
        pools = [available[self.labels[self.origins[available]] == label] for label in (0, 1)]
        counts = np.bincount(self.labels, minlength=2)
        deficits = (min(counts + list(map(len, pools))) - counts).clip(0)
        added = np.concatenate([pools[label][: deficits[label]] for label in (0, 1)])
        return np.vstack([self.rows, self.copies[added]]), np.append(indices, self.origins[added])
