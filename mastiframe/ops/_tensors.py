"""Checks on tensors, and their description for kernels that see only addresses."""

import torch
from torch import Tensor

# In the order of Dtype in csrc/scalars.h.
FLOAT_TYPES = (torch.float32, torch.float64, torch.bfloat16, torch.float16)
_INTEGER_TYPES = (torch.uint8, torch.int64, torch.int32, torch.int16, torch.int8)

Maps = tuple[int, int, int, int, int, bool]


def get_accumulator_dtype(tensor: Tensor) -> torch.dtype:
    """The type in which this tensor's elements are summed."""
    return torch.float64 if tensor.dtype == torch.float64 else torch.float32


def check_tensors(**tensors: Tensor) -> None:
    """Every value is a tensor, and all are on one device."""
    devices = set()
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name} must be a torch tensor, not {type(tensor).__name__}")
        devices.add(tensor.device)
    if len(devices) > 1:
        actual = ", ".join(f"{name} on {tensor.device}" for name, tensor in tensors.items())
        raise ValueError(f"the tensors must be on one device, but found {actual}")


def check_maps(name: str, maps: Tensor) -> None:
    if maps.dtype not in FLOAT_TYPES:
        raise TypeError(f"{name} must be float32, float64, bfloat16 or float16, not {maps.dtype}")
    if maps.dim() != 4:
        raise ValueError(f"{name} must be NxCxHxW, not {tuple(maps.shape)}")


def check_loss_arguments(probabilities: Tensor, target: Tensor, labelled: Tensor | None) -> None:
    optional = {} if labelled is None else {"labelled": labelled}
    check_tensors(probabilities=probabilities, target=target, **optional)
    check_maps("probabilities", probabilities)
    images, classes, height, width = probabilities.shape
    if target.dtype not in _INTEGER_TYPES:
        raise TypeError(f"target must hold integer classes, not {target.dtype}")
    if target.shape != (images, height, width):
        expected = (images, height, width)
        raise ValueError(f"target must be NxHxW, here {expected}, not {tuple(target.shape)}")
    if labelled is None:
        return
    if labelled.dtype != torch.bool:
        raise TypeError(f"labelled must be bool, not {labelled.dtype}")
    if labelled.shape != (images, classes):
        actual = tuple(labelled.shape)
        raise ValueError(f"labelled must be NxC, here {(images, classes)}, not {actual}")


def get_layout(maps: Tensor) -> torch.memory_format:
    """The dense layout that is nearest to this tensor's strides."""
    channels_last = maps.stride(1) == 1 and not maps.is_contiguous()
    return torch.channels_last if channels_last else torch.contiguous_format


def make_dense(maps: Tensor) -> Tensor:
    return maps.contiguous(memory_format=get_layout(maps))


def allocate_maps_like(maps: Tensor) -> Tensor:
    return torch.empty_like(maps, memory_format=get_layout(maps))


def describe_maps(maps: Tensor) -> Maps:
    """A dense tensor as the Maps of csrc/operators.h."""
    images, channels, height, width = maps.shape
    return FLOAT_TYPES.index(maps.dtype), images, channels, height, width, not maps.is_contiguous()


class Truth:
    """The Truth of csrc/operators.h. It keeps alive any copy that its addresses point into."""

    def __init__(self, target: Tensor, labelled: Tensor | None) -> None:
        is_int64 = target.dtype != torch.uint8
        self._target = (target.long() if is_int64 else target).contiguous()
        self._labelled = None if labelled is None else labelled.contiguous()
        flags = 0 if self._labelled is None else self._labelled.data_ptr()
        self.fields = (self._target.data_ptr(), is_int64, flags)
