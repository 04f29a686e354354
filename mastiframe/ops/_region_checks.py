"""The checks on regions that arrays and tensors share."""

from typing import Any


def check_regions(
    celsius: Any, labels: Any, num_classes: int, axes: str, dtypes: tuple[object, object]
) -> None:
    if (celsius.dtype, labels.dtype) != dtypes:
        actual = f"{celsius.dtype} and {labels.dtype}"
        raise TypeError(f"temperatures must be float32 and labels uint8, not {actual}")
    if celsius.ndim != len(axes) or celsius.shape != labels.shape:
        actual = f"{tuple(celsius.shape)} and {tuple(labels.shape)}"
        raise ValueError(f"temperatures and labels need one {'x'.join(axes)} shape, not {actual}")
    if not 1 <= num_classes <= 256:
        raise ValueError(f"num_classes must be from 1 to 256, not {num_classes}")
