"""The centroid loss's kernels, as torch operators."""

from torch import Tensor

from mastiframe.ops._dispatch import run_kernel
from mastiframe.ops._operator import Operator
from mastiframe.ops._tensors import Truth, allocate_maps_like, get_accumulator_dtype, make_dense
from mastiframe.ops.reference import CENTROID_EPSILON


def _allocate_forward(maps: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    loss = maps.new_empty((), dtype=get_accumulator_dtype(maps))
    return loss, loss.new_empty((*maps.shape[:2], 4))


def _run_forward(maps: Tensor, target: Tensor, labelled: Tensor | None) -> tuple[Tensor, Tensor]:
    loss, slopes = _allocate_forward(maps)
    maps, truth = make_dense(maps), Truth(target, labelled)
    run_kernel("centroid_forward", maps, maps, truth.fields, CENTROID_EPSILON, loss, slopes)
    return loss, slopes


def _run_backward(grad_loss: Tensor, maps: Tensor, target: Tensor, slopes: Tensor) -> Tensor:
    grad, truth = allocate_maps_like(maps), Truth(target, None)
    run_kernel("centroid_backward", grad, grad_loss, truth.fields, slopes.contiguous(), grad)
    return grad


forward = Operator(
    "centroid_forward(Tensor probabilities, Tensor target, Tensor? labelled) -> (Tensor, Tensor)",
    _run_forward,
    _allocate_forward,
)
backward = Operator(
    "centroid_backward(Tensor grad, Tensor probabilities, Tensor target, Tensor slopes) -> Tensor",
    _run_backward,
    lambda grad_loss, maps, *_: allocate_maps_like(maps),
)
forward.register_autograd(
    lambda grad, maps, target, _, slopes: (backward(grad, maps, target, slopes), None, None)
)
