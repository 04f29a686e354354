"""Chooses between a kernel and its reference."""

import warnings
from functools import cache

import torch
from torch import Tensor

from mastiframe.ops import _selfcheck
from mastiframe.ops._extensions import cpu, cuda


def can_use_kernel(tensor: Tensor) -> bool:
    """False on other devices, without an extension, and in graphs that must run elsewhere."""
    if torch.compiler.is_exporting() or torch.jit.is_tracing() or tensor.numel() == 0:
        return False
    if tensor.is_cpu:
        return cpu.module is not None
    return tensor.is_cuda and _is_gpu_trusted(tensor.device)


def _is_gpu_trusted(device: torch.device) -> bool:
    return not find_gpu_problem(device)


# What torch.compiler.assume_constant_result does, without the second that importing it costs:
# torch.compile then runs the self-check instead of tracing it.
_is_gpu_trusted._dynamo_marked_constant = True  # type: ignore[attr-defined]


@cache
def find_gpu_problem(device: torch.device) -> str:
    """Why the CUDA kernels cannot serve this device, or "" if they can. Warns once."""
    problem = cuda.problem if cuda.module is None else _selfcheck.find_disagreement(device)
    if problem:
        message = f"mastiframe uses plain torch instead of its CUDA kernels on {device}: {problem}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return problem
