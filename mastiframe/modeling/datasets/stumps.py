"""Decision stumps: rules with one column and one threshold."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Stump(NamedTuple):
    """A missing value counts as lower than any other."""

    column: int
    threshold: float
    is_above: bool
    gain: float

    def predict(self, matrix: NDArray[Any]) -> NDArray[np.bool_]:
        return (matrix[:, self.column] > self.threshold) == self.is_above

    def format_rule(self, name: str) -> str:
        if self.threshold == -np.inf:
            return f"{name} is {'filled in' if self.is_above else 'blank'}"
        return f"{name} {'>' if self.is_above else '≤'} {self.threshold:g}"


class Stumps:
    """Sorts each column of `matrix` once, for any number of searches."""

    def __init__(self, matrix: NDArray[Any]) -> None:
        columns = np.where(np.isnan(matrix.T), -np.inf, matrix.T)
        self.order = np.argsort(columns, axis=1)
        self.values = np.take_along_axis(columns, self.order, axis=1)
        self.is_boundary = np.ones(self.values.shape, bool)
        self.is_boundary[:, :-1] = self.values[:, 1:] != self.values[:, :-1]

    def find_best(self, weights: NDArray[Any]) -> Stump:
        """Return the stump that maximizes the sum of `weights` over its positive rows."""
        below = np.cumsum(weights[self.order], axis=1)
        gains = np.where(self.is_boundary, np.maximum(weights.sum() - below, below), -np.inf)
        index = np.unravel_index(gains.argmax(), gains.shape)
        is_above = bool(2 * below[index] <= weights.sum())
        return Stump(int(index[0]), float(self.values[index]), is_above, float(gains[index]))
