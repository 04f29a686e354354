"""The Lovász-Softmax kernel, as a torch operator."""

from torch import Tensor

from mastiframe.ops._dispatch import run_kernel
from mastiframe.ops._operator import Operator
from mastiframe.ops._tensors import Truth, get_accumulator_dtype, make_dense

# The kernels pack an element's class, pixel and membership into 32 bits.
MAX_KERNEL_ELEMENTS = 2**29


def _allocate_forward(maps: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    slopes = maps.new_empty(maps.shape, dtype=get_accumulator_dtype(maps))
    return slopes.new_empty(()), slopes


def _run_forward(maps: Tensor, target: Tensor, labelled: Tensor | None) -> tuple[Tensor, Tensor]:
    loss, slopes = _allocate_forward(maps)
    maps, truth = make_dense(maps), Truth(target, labelled)
    run_kernel("lovasz_forward", maps, maps, truth.fields, loss, slopes)
    return loss, slopes


forward = Operator(
    "lovasz_forward(Tensor probabilities, Tensor target, Tensor? labelled) -> (Tensor, Tensor)",
    _run_forward,
    _allocate_forward,
)
forward.register_autograd(lambda grad, *saved: (saved[-1] * grad, None, None))
