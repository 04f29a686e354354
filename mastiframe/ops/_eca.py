"""Efficient channel attention's kernels, as torch operators."""

from torch import Tensor

from mastiframe.ops._dispatch import run_kernel
from mastiframe.ops._operator import Operator
from mastiframe.ops._tensors import (
    allocate_maps_like,
    get_accumulator_dtype,
    get_layout,
    make_dense,
)

TensorPair = tuple[Tensor, Tensor]


def _allocate_forward(x: Tensor, weight: Tensor) -> TensorPair:
    return allocate_maps_like(x), x.new_empty((2, *x.shape[:2]), dtype=get_accumulator_dtype(x))


def _run_forward(x: Tensor, weight: Tensor) -> TensorPair:
    out, pooled = _allocate_forward(x, weight)
    x, taps = make_dense(x), weight.to(pooled.dtype).contiguous()
    run_kernel("eca_forward", x, x, taps, taps.numel(), out, pooled)
    return out, pooled


def _allocate_backward(grad: Tensor, x: Tensor, weight: Tensor, pooled: Tensor) -> TensorPair:
    return allocate_maps_like(x), pooled.new_empty(weight.shape)


def _run_backward(grad: Tensor, x: Tensor, weight: Tensor, pooled: Tensor) -> TensorPair:
    gradients = _allocate_backward(grad, x, weight, pooled)
    grad = grad.contiguous(memory_format=get_layout(x))
    x, taps = make_dense(x), weight.to(pooled.dtype).contiguous()
    run_kernel("eca_backward", x, grad, x, taps, taps.numel(), pooled.contiguous(), *gradients)
    return gradients


forward = Operator(
    "eca_forward(Tensor x, Tensor weight) -> (Tensor, Tensor)", _run_forward, _allocate_forward
)
backward = Operator(
    "eca_backward(Tensor grad, Tensor x, Tensor weight, Tensor pooled) -> (Tensor, Tensor)",
    _run_backward,
    _allocate_backward,
)
forward.register_autograd(backward)
