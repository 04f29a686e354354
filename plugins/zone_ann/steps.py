"""One Levenberg-Marquardt step, solved in whichever space is smaller.

A network is a list of matrices, each with its bias as the last row. A sample's row of the
Jacobian is, layer by layer, the outer product of that layer's input and its back-propagated
delta. So `J @ J.T` is a sum of element-wise products of small Gram matrices, and with fewer
samples than weights the Jacobian is never formed.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

Array = NDArray[np.float64]
Layers = Sequence[Array]

_BLOCK_SIZE = 256


def run_forward(layers: Layers, rows: Array) -> tuple[list[Array], Array]:
    """Return each layer's input, with a column of ones, and the network's output."""
    inputs = []
    for depth, layer in enumerate(layers):
        inputs.append(np.column_stack([np.tanh(rows) if depth else rows, np.ones(len(rows))]))
        rows = inputs[-1] @ layer
    return inputs, rows[:, 0]


class Linearization:
    """The network's first-order expansion at `layers`, shared by steps of several dampings."""

    def __init__(self, layers: Layers, rows: Array, targets: Array) -> None:
        self.inputs, outputs = run_forward(layers, rows)
        self.errors = targets - outputs
        self.deltas = [np.ones((len(rows), 1))]
        for layer, inputs in zip(layers[:0:-1], self.inputs[:0:-1], strict=True):
            self.deltas.insert(0, self.deltas[0] @ layer[:-1].T * (1 - inputs[:, :-1] ** 2))
        self.shapes = [layer.shape for layer in layers]
        self.gradient = self._multiply_jacobian(self.errors)
        # The dual system has one unknown per sample instead of one per weight.
        self.is_dual = len(rows) <= len(self.gradient)
        self.gram = self._compute_sample_gram() if self.is_dual else self._compute_weight_gram()
        self.diagonal = self.gram.diagonal().copy()

    def _multiply_jacobian(self, values: Array) -> Array:
        pairs = zip(self.inputs, self.deltas, strict=True)
        return np.hstack(
            [(inputs.T @ (delta * values[:, None])).ravel() for inputs, delta in pairs]
        )

    def _compute_sample_gram(self) -> Array:
        sample_count = len(self.errors)
        gram = np.zeros((sample_count, sample_count))
        for start in range(0, sample_count, 4 * _BLOCK_SIZE):
            block = slice(start, start + 4 * _BLOCK_SIZE)
            for inputs, delta in zip(self.inputs, self.deltas, strict=True):
                gram[block] += (inputs[block] @ inputs.T) * (delta[block] @ delta.T)
        return gram.T

    def _compute_weight_gram(self) -> Array:
        gram = np.zeros((len(self.gradient),) * 2, order="F")
        for start in range(0, len(self.errors), _BLOCK_SIZE):
            block = slice(start, start + _BLOCK_SIZE)
            pairs = zip(self.inputs, self.deltas, strict=True)
            products = (inputs[block, :, None] * delta[block, None] for inputs, delta in pairs)
            jacobian = np.hstack([product.reshape(len(product), -1) for product in products])
            blas.dsyrk(1.0, jacobian.T, beta=1.0, c=gram, overwrite_c=True)
        return gram

    def solve_step(self, damping: float) -> list[Array] | None:
        """Return the change to each layer, or None if `damping` leaves the system singular."""
        # The factor overwrites the lower triangle, and the upper keeps the matrix: one copy is
        # over a gigabyte for the paper's largest network.
        gram = self.gram
        for start in range(0, len(gram), _BLOCK_SIZE):
            block, rest = slice(start, start + _BLOCK_SIZE), slice(start + _BLOCK_SIZE, None)
            gram[rest, block] = gram[block, rest].T
            upper = np.triu(gram[block, block], 1)
            gram[block, block] = upper + upper.T
        np.fill_diagonal(gram, self.diagonal + damping)
        factor, error_code = lapack.dpotrf(gram, lower=True, clean=False, overwrite_a=True)
        if error_code:
            return None
        right_side = self.errors if self.is_dual else self.gradient
        solution = lapack.dpotrs(factor, right_side, lower=True)[0]
        change = self._multiply_jacobian(solution) if self.is_dual else solution
        ends = np.cumsum([rows * columns for rows, columns in self.shapes])
        return list(map(np.reshape, np.split(change, ends[:-1]), self.shapes, strict=True))
