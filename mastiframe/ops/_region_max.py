"""The region-maximum kernel, as a torch operator."""

from torch import Tensor

from mastiframe.ops import _dispatch
from mastiframe.ops._operator import Operator
from mastiframe.ops._tensors import FLOAT_TYPES


def _allocate_forward(celsius: Tensor, masks: Tensor, num_classes: int) -> Tensor:
    return celsius.new_empty(celsius.shape[0], num_classes)


def _run_forward(celsius: Tensor, masks: Tensor, num_classes: int) -> Tensor:
    out = _allocate_forward(celsius, masks, num_classes)
    celsius, masks = celsius.contiguous(), masks.contiguous()
    images, height, width = celsius.shape
    maps = FLOAT_TYPES.index(celsius.dtype), images, num_classes, height, width, False
    addresses = celsius.data_ptr(), masks.data_ptr(), out.data_ptr()
    _dispatch.launch_kernel("region_max", celsius.device, maps, *addresses)
    return out


forward = Operator(
    "region_max(Tensor celsius, Tensor masks, int num_classes) -> Tensor",
    _run_forward,
    _allocate_forward,
)
