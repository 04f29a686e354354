"""Temperatures of labelled regions. NumPy input never imports torch."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from mastiframe.ops._extensions import cpu
from mastiframe.ops._region_checks import check_regions

if TYPE_CHECKING:
    from torch import Tensor

_FLOAT32, _UINT8 = np.dtype(np.float32), np.dtype(np.uint8)


class RegionStats(NamedTuple):
    """One entry for each class. An empty region has NaN temperatures and position -1."""

    max_c: NDArray[np.float32]
    row: NDArray[np.int64]
    col: NDArray[np.int64]
    mean_c: NDArray[np.float64]
    area: NDArray[np.int64]


def region_stats(celsius: NDArray[Any], labels: NDArray[Any], num_classes: int = 3) -> RegionStats:
    """The maximum, its first position, the mean and the area of each region of one frame.

    ``celsius`` is HxW float32 and ``labels`` HxW uint8, with any strides. NaN pixels, and labels
    of ``num_classes`` or more, belong to no region.
    """
    _check_arrays(celsius, labels, num_classes, "HW")
    if cpu.module is None:
        return compute_reference_stats(celsius, labels, num_classes)
    return RegionStats(*cpu.module.region_stats(celsius, labels, num_classes))


def compute_reference_stats(
    celsius: NDArray[Any], labels: NDArray[Any], num_classes: int = 3
) -> RegionStats:
    stats = RegionStats(
        max_c=np.full(num_classes, np.nan, np.float32),
        row=np.full(num_classes, -1, np.int64),
        col=np.full(num_classes, -1, np.int64),
        mean_c=np.full(num_classes, np.nan),
        area=np.zeros(num_classes, np.int64),
    )
    is_measured = ~np.isnan(celsius)
    for label in range(num_classes):
        is_member = is_measured & (labels == label)
        values = celsius[is_member]
        if values.size:
            argmax = values.argmax()
            stats.max_c[label] = values[argmax]
            position = np.flatnonzero(is_member)[argmax]
            stats.row[label], stats.col[label] = divmod(position, celsius.shape[1])
            with np.errstate(invalid="ignore"):  # Opposite infinities have no mean.
                stats.mean_c[label] = values.mean(dtype=np.float64)
            stats.area[label] = values.size
    return stats


@overload
def region_max(
    celsius: NDArray[Any], masks: NDArray[Any], num_classes: int = 3
) -> NDArray[np.float32]: ...
@overload
def region_max(celsius: Tensor, masks: Tensor, num_classes: int = 3) -> Tensor: ...
def region_max(celsius: Any, masks: Any, num_classes: int = 3) -> Any:
    """The hottest pixel of each region of each frame, as N x ``num_classes``; NaN if it has none.

    ``celsius`` is NxHxW float32 and ``masks`` NxHxW uint8: two NumPy arrays, or two tensors on one
    device. The result carries no gradient.
    """
    if not isinstance(celsius, np.ndarray) and "torch" in sys.modules:
        from mastiframe.ops import _functional

        return _functional.region_max(celsius, masks, num_classes)
    _check_arrays(celsius, masks, num_classes, "NHW")
    if cpu.module is not None:
        return cpu.module.compute_array_maxima(celsius, masks, num_classes)
    frames = zip(celsius, masks, strict=True)
    maxima = [compute_reference_stats(*frame, num_classes).max_c for frame in frames]
    return np.array(maxima, np.float32).reshape(-1, num_classes)


def _check_arrays(celsius: Any, labels: Any, num_classes: int, axes: str) -> None:
    if not (isinstance(celsius, np.ndarray) and isinstance(labels, np.ndarray)):
        actual = f"{type(celsius).__name__} and {type(labels).__name__}"
        raise TypeError(f"temperatures and labels must both be NumPy arrays, not {actual}")
    check_regions(celsius, labels, num_classes, axes, (_FLOAT32, _UINT8))
