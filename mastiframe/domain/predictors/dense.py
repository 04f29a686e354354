"""Predictors with a fixed number of parameters: linear models, networks and naive Bayes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from mastiframe.domain.predictors.base import (
    ACTIVATIONS,
    Activation,
    Array,
    FiniteFloat,
    Predictor,
    check_array,
    check_condition,
)


class DenseNetwork(Predictor, tag="dense_network", frozen=True, kw_only=True):
    """Fully connected layers with one output. A linear model has a single layer.

    Attributes:
        layer_sizes: The input width, then each layer's output width.
        parameters: Each layer's (inputs + 1, outputs) matrix in row-major order, bias row last.
        activation: The function after each hidden layer.
        output_activation: The function after the last layer.
        missing_value: A feature value that contributes nothing to the first layer.
    """

    layer_sizes: list[int]
    parameters: Array
    activation: Activation = "identity"
    output_activation: Activation = "identity"
    missing_value: FiniteFloat | None = None

    @classmethod
    def from_layers(cls, layers: Sequence[Array], **settings: Any) -> Self:
        """Build a network from weight matrices, each with its biases as the last row.

        `settings` are the other fields. Raises `ValueError` if the shapes of `layers` disagree.
        """
        layer_sizes = [len(layers[0]) - 1, *(layer.shape[1] for layer in layers)]
        for layer, (input_count, output_count) in zip(layers, pairwise(layer_sizes), strict=True):
            check_array("a layer", layer, (input_count + 1, output_count))
        parameters = np.concatenate([layer.ravel() for layer in layers])
        return cls(layer_sizes=layer_sizes, parameters=parameters, **settings)

    def validate(self, feature_count: int) -> None:
        sizes = self.layer_sizes
        check_condition(
            len(sizes) > 1 and min(sizes) > 0 and (sizes[0], sizes[-1]) == (feature_count, 1),
            f"layer_sizes must be positive integers from {feature_count} inputs to 1 output",
        )
        parameter_count = sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))
        check_array("parameters", self.parameters, (parameter_count,))

    def predict(self, rows: Array) -> Array:
        if self.missing_value:
            rows = np.where(rows.astype(np.float32) == self.missing_value, 0, rows)
        start = 0
        for input_count, output_count in pairwise(self.layer_sizes):
            stop = start + (input_count + 1) * output_count
            layer = self.parameters[start:stop].reshape(-1, output_count)
            rows = (ACTIVATIONS[self.activation](rows) if start else rows) @ layer[:-1]
            rows += layer[-1]
            start = stop
        return ACTIVATIONS[self.output_activation](rows[:, 0])


class GaussianBayes(Predictor, tag="gaussian_bayes", frozen=True, kw_only=True):
    """Naive Bayes. The first axis of `priors`, `means` and `variances` is the class."""

    priors: Array
    means: Array
    variances: Array

    def validate(self, feature_count: int) -> None:
        check_array("priors", self.priors, (2,))
        check_array("means", self.means, (2, feature_count))
        check_array("variances", self.variances, (2, feature_count))
        check_condition(self.priors.min() >= 0 and self.priors.any(), "priors are negative or 0")
        check_condition(self.variances.min() > 0, "variances must be positive")

    def predict(self, rows: Array) -> Array:
        with np.errstate(divide="ignore"):
            log_priors = np.log(self.priors)
        negative, positive = log_priors[:, None] + [
            -0.5 * np.log(2 * np.pi * variance).sum() - 0.5 * ((rows - mean) ** 2 / variance).sum(1)
            for mean, variance in zip(self.means, self.variances, strict=True)
        ]
        return np.exp(positive - np.logaddexp(negative, positive))
