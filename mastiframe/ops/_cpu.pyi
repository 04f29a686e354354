# mastiframe.ops._dispatch calls the tensor kernels by name; csrc/operators.h declares them.

import numpy as np
from numpy.typing import NDArray

type _Floats = NDArray[np.float32]
type _Integers = NDArray[np.int64]

def compute_array_maxima(
    celsius: _Floats, labels: NDArray[np.uint8], classes: int, /
) -> _Floats: ...
def region_stats(
    celsius: _Floats, labels: NDArray[np.uint8], classes: int, /
) -> tuple[_Floats, _Integers, _Integers, NDArray[np.float64], _Integers]: ...
def is_avx2_enabled() -> bool: ...
def enable_avx2(enabled: bool, /) -> None: ...
