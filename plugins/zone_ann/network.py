"""The paper's network as a scikit-learn regressor, with the defaults of MATLAB's `trainlm`."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from mastiframe.sdk import Chart, ChartData, DenseNetwork, validation

from .charts import make_regression_charts
from .steps import Array, Layers, Linearization, run_forward

_MAX_DAMPING, _MIN_GRADIENT = 1e10, 1e-7


def initialize_layers(sizes: Sequence[int], rng: np.random.RandomState) -> list[Array]:
    """Nguyen-Widrow: each layer's units are spread over the range of its inputs."""
    layers = []
    for inputs, units in pairwise(sizes):
        magnitude, weights = 0.7 * units ** (1 / inputs), rng.uniform(-1, 1, (inputs, units))
        weights *= magnitude / np.linalg.norm(weights, axis=0)
        biases = magnitude * np.linspace(-1, 1, units) * np.sign(weights[0]) * (units > 1)
        layers.append(np.vstack([weights, biases]))
    return layers


def average_networks(networks: Sequence[Layers]) -> list[Array]:
    """Return one wider network whose output is the mean of the outputs of `networks`."""
    merged = []
    for depth, layers in enumerate(zip(*networks, strict=True)):
        weights = [layer[:-1] for layer in layers]
        joined = block_diag(*weights) if depth else np.hstack(weights)
        merged.append(np.vstack([joined, np.hstack([layer[-1] for layer in layers])]))
    return [*merged[:-1], merged[-1].mean(axis=1, keepdims=True)]


def _compute_mse(layers: Layers, rows: Array, targets: Array) -> float:
    return float(np.mean((run_forward(layers, rows)[1] - targets) ** 2))


def _compute_midrange_scale(values: Array) -> tuple[Array, Array]:
    low, high = values.min(axis=0), values.max(axis=0)
    return (low + high) / 2, np.where(high > low, (high - low) / 2, 1)


def _take_step(
    layers: Layers, rows: Array, targets: Array, damping: float
) -> tuple[list[Array], float] | None:
    """Return weights with a lower error and the next damping, or None at a minimum."""
    linearized = Linearization(layers, rows, targets)
    has_gradient = np.linalg.norm(linearized.gradient) > _MIN_GRADIENT * len(rows)
    while has_gradient and damping <= _MAX_DAMPING:
        if (change := linearized.solve_step(damping)) is not None:
            candidate = [layer + delta for layer, delta in zip(layers, change, strict=True)]
            if _compute_mse(candidate, rows, targets) < np.mean(linearized.errors**2):
                return candidate, max(damping / 10, 1e-20)
        damping *= 10
    return None


class LevenbergMarquardt(RegressorMixin, BaseEstimator):
    """Tanh layers and one linear output. Training stops early on the error of held-out cows.

    Each of `start_count` networks starts from Nguyen-Widrow weights times `initial_scale`. They
    share one validation split, and `layers_` holds them side by side with their outputs averaged.
    """

    def __init__(
        self,
        hidden: Sequence[int] = (54, 27, 10),
        max_epochs: int = 1000,
        validation_share: float = 0.18,
        patience: int = 6,
        random_state: int | None = None,
        start_count: int = 1,
        initial_scale: float = 1.0,
        initial_damping: float = 1e-3,
    ) -> None:
        self.hidden = hidden
        self.max_epochs = max_epochs
        self.validation_share = validation_share
        self.patience = patience
        self.random_state = random_state
        self.start_count = start_count
        self.initial_scale = initial_scale
        self.initial_damping = initial_damping

    def _train_network(
        self, layers: list[Array], training: tuple[Array, Array], validation: tuple[Array, Array]
    ) -> tuple[list[Array], int]:
        """Return the weights with the least validation error, and their epoch."""
        damping = self.initial_damping
        least_error, best_layers, best_epoch = _compute_mse(layers, *validation), layers, 0
        for epoch in range(1, self.max_epochs + 1):
            is_stalled = epoch - best_epoch > self.patience
            if is_stalled or (improved := _take_step(layers, *training, damping)) is None:
                break
            layers, damping = improved
            if (error := _compute_mse(layers, *validation)) < least_error:
                least_error, best_layers, best_epoch = error, layers, epoch
        return best_layers, best_epoch

    def fit(self, X: Any, y: Any, groups: Any = None) -> LevenbergMarquardt:
        """Rows of one group stay on one side of the validation split. Group -1 always trains."""
        validation.validate_integer(
            "classifier.start_count", np.array(self.start_count).tolist(), 1
        )
        validation.validate_number("classifier.initial_scale", self.initial_scale, 1e-3, 1e3)
        validation.validate_number(
            "classifier.initial_damping", self.initial_damping, 1e-20, _MAX_DAMPING
        )
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        rng = check_random_state(self.random_state)
        groups = np.arange(len(y)) if groups is None else np.asarray(groups)
        group_ids = rng.permutation(np.unique(groups[groups >= 0]))
        held_out = np.isin(groups, group_ids[: round(self.validation_share * len(group_ids))])
        self.input_scale_, self.target_scale_ = map(_compute_midrange_scale, (X, y * 1.0))
        rows = (X - self.input_scale_[0]) / self.input_scale_[1]
        targets = (y - self.target_scale_[0]) / self.target_scale_[1]
        training = rows[~held_out], targets[~held_out]
        validation_set = (rows[held_out], targets[held_out]) if held_out.any() else training

        networks, epochs = [], []
        for _ in range(self.start_count):
            start = initialize_layers([X.shape[1], *self.hidden, 1], rng)
            scaled = [self.initial_scale * layer for layer in start]
            layers, epoch = self._train_network(scaled, training, validation_set)
            networks.append(layers)
            epochs.append(epoch)
        self.layers_, self.epochs_ = average_networks(networks), max(epochs)
        self.validation_groups_ = np.unique(groups[held_out])
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        outputs = run_forward(self.layers_, (X - self.input_scale_[0]) / self.input_scale_[1])[1]
        return outputs * self.target_scale_[1] + self.target_scale_[0]

    def make_charts(self, data: ChartData) -> Iterator[Chart]:
        return make_regression_charts(data)

    @staticmethod
    def export_predictor(estimator: Any) -> DenseNetwork:
        """Fold the input and target scaling into the first and last layers."""
        layers = [layer.copy() for layer in estimator.layers_]
        center, half_range = estimator.input_scale_
        layers[0][:-1] /= half_range[:, None]
        layers[0][-1] -= center @ layers[0][:-1]
        center, half_range = estimator.target_scale_
        layers[-1] *= half_range
        layers[-1][-1] += center
        return DenseNetwork.from_layers(layers, activation="tanh", is_probability=False)
