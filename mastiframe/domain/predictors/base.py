"""The predictor interface, and the checks and functions that its implementations share."""

import sys
from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FiniteFloat = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Activation = Literal["identity", "logistic", "tanh", "relu", "exp", "step"]


class MalformedModelError(ValueError):
    """Stored values break an invariant. The message names the field."""


def apply_logistic(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-values))


ACTIVATIONS: dict[Activation, Callable[[Array], Array]] = {
    "identity": lambda values: values,
    "logistic": apply_logistic,
    "tanh": np.tanh,
    "relu": lambda values: np.maximum(values, 0),
    "exp": np.exp,
    "step": lambda values: (values > 0).astype(float),
}


def check_condition(condition: Any, message: str) -> None:
    if not condition:
        raise MalformedModelError(message)


def check_array(
    name: str, array: Any, shape: tuple[int | None, ...], kind: str = "f", finite: bool = True
) -> None:
    """`kind` is a dtype kind, and None in `shape` is any length. `finite=False` allows ±inf."""
    check_condition(isinstance(array, np.ndarray), f"{name} is not an array")
    check_condition(
        array.dtype.kind == kind and (kind == "b" or array.itemsize in (4, 8)),
        f"{name} has the wrong dtype, {array.dtype}",
    )
    check_condition(
        array.ndim == len(shape)
        and all(size in (None, actual) for size, actual in zip(shape, array.shape, strict=True)),
        f"{name} has shape {array.shape}, expected {str(shape).replace('None', 'any')}",
    )
    if kind == "f":
        is_valid = np.isfinite(array) if finite else ~np.isnan(array)
        check_condition(is_valid.all(), f"{name} holds a non-finite value")


def round_down_to_float32(values: Array) -> Array:
    """A float32 exceeds the result exactly if it exceeds the float64 in `values`."""
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32)
    return np.where(rounded > values, np.nextafter(rounded, -np.inf), rounded)


class Predictor(msgspec.Struct, frozen=True, eq=False, kw_only=True, dict=True):
    """A fitted estimator as data. Array fields are stored as tensors, and the others as JSON.

    The annotations of the JSON fields are enforced on loading.

    Attributes:
        is_probability: Whether the output is the positive class's probability. If not, it is a
            margin or a grade.
    """

    is_probability: bool = True

    def validate(self, feature_count: int) -> None:
        """Raise `MalformedModelError` unless `predict` is safe on `feature_count` features."""
        raise NotImplementedError

    def predict(self, rows: Array) -> Array:
        """Return one output per row of `rows`, which are standardized."""
        raise NotImplementedError
