"""Predictors that hold training rows: support vector machines and nearest neighbors."""

from functools import cached_property
from typing import Any, Literal

import numpy as np

from mastiframe.domain.predictors.base import (
    Array,
    FiniteFloat,
    Predictor,
    apply_logistic,
    check_array,
    check_condition,
)

Kernel = Literal["linear", "poly", "rbf", "sigmoid"]
NEIGHBOR_OPTIONS = (
    "n_neighbors", "weights", "algorithm", "leaf_size", "p", "metric", "metric_params",
)  # fmt: skip
_KERNEL_BLOCK_SIZE = 2**20
# libsvm's constants for two classes.
_MIN_PROBABILITY, _COUPLING_TOLERANCE, _MAX_COUPLING_STEPS = 1e-7, 0.0025, 100


def _couple_probabilities(pairwise: Array) -> Array:
    """Repeat libsvm's pairwise coupling, which stops up to 0.005 short of `pairwise` itself."""
    pairwise = pairwise.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    factors = np.stack([pairwise, pairwise - 1])  # The quadratic form is their outer product.
    estimate = np.full_like(factors, 0.5)
    for _ in range(_MAX_COUPLING_STEPS):
        residual = (factors * estimate).sum(axis=0)
        is_active = np.abs(factors * residual - residual**2).max(axis=0) >= _COUPLING_TOLERANCE
        if not is_active.any():
            break
        for label, factor in enumerate(factors):
            residual = (factors * estimate).sum(axis=0)
            change = is_active * (residual**2 - factor * residual) / factor**2
            estimate[label] += change
            estimate /= 1 + change
    return estimate[1]


class KernelMachine(Predictor, tag="kernel_machine", frozen=True, kw_only=True):
    """A binary support vector machine, with the kernel parameters of scikit-learn's `SVC`.

    If `is_probability`, `platt_slope` and `platt_intercept` map the margin to log odds.
    """

    support_vectors: Array
    coefficients: Array
    intercept: FiniteFloat
    kernel: Kernel
    gamma: FiniteFloat
    coef0: FiniteFloat
    degree: int
    platt_slope: FiniteFloat = 1.0
    platt_intercept: FiniteFloat = 0.0

    def validate(self, feature_count: int) -> None:
        check_array("support_vectors", self.support_vectors, (None, feature_count))
        check_array("coefficients", self.coefficients, (len(self.support_vectors),))
        check_condition(min(self.gamma, self.degree) >= 0, "gamma or degree is negative")

    def _compute_margins(self, rows: Array, squared_norms: Array) -> Array:
        values = rows @ self.support_vectors.T
        if self.kernel == "rbf":
            values *= 2
            values -= squared_norms
            values -= (rows**2).sum(axis=1, keepdims=True)
            values = np.exp(self.gamma * values)
        elif self.kernel == "sigmoid":
            values = np.tanh(self.gamma * values + self.coef0)
        elif self.kernel == "poly":
            # `**` calls pow() on each element, which is many times slower than squaring.
            base, values = self.gamma * values + self.coef0, np.ones_like(values)
            for bit in f"{self.degree:b}":
                values *= values * base if bit == "1" else values
        return values @ self.coefficients + self.intercept

    def predict(self, rows: Array) -> Array:
        squared_norms = (self.support_vectors**2).sum(axis=1)
        block_count = 1 + len(rows) * len(squared_norms) // _KERNEL_BLOCK_SIZE
        blocks = np.array_split(rows, block_count)
        margins = np.concatenate([self._compute_margins(block, squared_norms) for block in blocks])
        if not self.is_probability:
            return margins
        log_odds = self.platt_slope * margins + self.platt_intercept
        return _couple_probabilities(apply_logistic(log_odds))


class NearestNeighbors(Predictor, tag="nearest_neighbours", frozen=True, kw_only=True):
    """`KNeighborsClassifier(**options)`, refitted on `training_rows` and `labels` on first use."""

    training_rows: Array
    labels: Array
    options: dict[str, Any]

    @cached_property
    def _classifier(self) -> Any:
        from sklearn.neighbors import KNeighborsClassifier

        return KNeighborsClassifier(**self.options).fit(self.training_rows, self.labels)

    def validate(self, feature_count: int) -> None:
        check_array("training_rows", self.training_rows, (None, feature_count))
        check_array("labels", self.labels, (len(self.training_rows),), "i")
        check_condition(np.unique(self.labels).tolist() == [0, 1], "labels must be 0 and 1")
        check_condition(
            set(self.options) == set(NEIGHBOR_OPTIONS),
            f"options must be {', '.join(NEIGHBOR_OPTIONS)}",
        )
        # The distance functions index these without bounds checks.
        for name, ndim in (("w", 1), ("V", 1), ("VI", 2)):
            if (value := (self.options["metric_params"] or {}).get(name)) is not None:
                check_array(name, np.array(value, float), (feature_count,) * ndim)

    def predict(self, rows: Array) -> Array:
        return self._classifier.predict_proba(rows)[:, 1]
