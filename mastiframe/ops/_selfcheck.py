"""Compares a device's kernels with the references, before they are trusted with real work."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import torch
from torch import Tensor

from mastiframe.ops import _centroid, _eca, _lovasz, _region_max, reference

# The largest error allowed, as a fraction of the largest value.
TOLERANCE = {torch.float64: 1e-10, torch.float32: 1e-4, torch.float16: 2e-3, torch.bfloat16: 1e-2}

_KERNELS: dict[str, Callable[..., Tensor]] = {
    "eca": lambda x, weight: _eca.forward(x, weight)[0],
    "centroid_loss": lambda maps, target: _centroid.forward(maps, target, None)[0],
    "lovasz_softmax": lambda maps, target: _lovasz.forward(maps, target, None)[0],
    "region_max": lambda celsius, masks: _region_max.forward(celsius.detach(), masks, 3),
}


def find_disagreement(device: torch.device) -> str:
    """The first way in which a kernel fails on this device, or "" if none does."""
    # A new thread has none of the caller's autocast, inference mode, stream or tracing.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(_run_cases, device).result()


def compute_results(operator: Callable[..., Tensor], *inputs: Tensor) -> list[Tensor]:
    """The output, then its gradient for each floating-point input if it has any."""
    leaves = [tensor.detach().requires_grad_(tensor.is_floating_point()) for tensor in inputs]
    output = operator(*leaves)
    if not output.requires_grad:
        return [output]
    # Exact in every type, and large enough that float16 gradients do not underflow.
    upstream = (torch.arange(output.numel()) % 13 + 3).reshape(output.shape) * 8
    differentiable = [leaf for leaf in leaves if leaf.requires_grad]
    return [output.detach(), *torch.autograd.grad(output, differentiable, upstream.to(output))]


def compute_exact_results(operator: Callable[..., Tensor], *inputs: Tensor) -> list[Tensor]:
    """In float64 on the CPU, out of reach of a GPU's reduced-precision arithmetic."""
    on_cpu = [tensor.cpu() for tensor in inputs]
    return compute_results(operator, *(t.double() if t.is_floating_point() else t for t in on_cpu))


def compute_relative_error(actual: Tensor, expected: Tensor) -> float:
    """NaN if either holds one, which no tolerance accepts."""
    error = (actual.cpu().double() - expected).abs().max()
    return float(error / expected.abs().max().clamp(min=1e-30))


def _generate_cases() -> Iterator[tuple[str, Tensor, Tensor]]:
    generator = torch.Generator().manual_seed(0)

    def draw_uniform(*shape: int) -> Tensor:
        return torch.rand(shape, generator=generator, dtype=torch.float32, device="cpu")

    # Enough pixels for several blocks, with the regions off centre and some pixels ignored.
    labels = (draw_uniform(2, 67, 65) * torch.linspace(1, 4, 65, device="cpu")).to(torch.uint8)
    yield "region_max", draw_uniform(2, 67, 65), labels
    for dtype, layout in product(TOLERANCE, (torch.contiguous_format, torch.channels_last)):
        yield "centroid_loss", draw_uniform(2, 3, 67, 65).to(dtype, memory_format=layout), labels
        # Multiples of 1/256 have the same errors, and so the same order, in every type.
        rounded = (draw_uniform(2, 3, 23, 29) * 256).round() / 256
        yield "lovasz_softmax", rounded.to(dtype, memory_format=layout), labels[:, :23, -29:]
        # One shape that allows 16-byte loads, and one that does not.
        for shape in ((2, 40, 24, 16), (2, 7, 5, 3)):
            x = draw_uniform(*shape) + draw_uniform(*shape[:2], 1, 1)
            weight = (draw_uniform(5) - 0.5).to(torch.promote_types(dtype, torch.float32))
            yield "eca", x.to(dtype, memory_format=layout), weight


def _run_cases(device: torch.device) -> str:
    for name, maps, other in _generate_cases():
        case = f"{name} on {maps.dtype} of shape {tuple(maps.shape)}"
        try:
            actual = [
                t.cpu() for t in compute_results(_KERNELS[name], maps.to(device), other.to(device))
            ]
        except RuntimeError as error:
            return f"{case} failed: {error}"
        expected = compute_exact_results(getattr(reference, name), maps, other)
        for error_size in map(compute_relative_error, actual, expected):
            if not error_size <= TOLERANCE[maps.dtype]:
                return f"{case} differs from its reference by {error_size:.2g} of the largest value"
    return ""
