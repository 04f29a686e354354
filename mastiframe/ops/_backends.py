"""The status of each back end. Imports no torch unless a GPU has to be probed."""

import ctypes
from typing import Any

from mastiframe.ops._extensions import Extension, cpu, cuda


def backends() -> dict[str, dict[str, Any]]:
    """For ``cpu`` and ``cuda``: whether the kernels are ``built`` and ``active``, and why.

    An inactive back end is replaced by the references, which give the same results more slowly.
    """
    return {"cpu": _get_cpu_status(), "cuda": _get_cuda_status()}


def _make_status(extension: Extension, active: bool, reason: str, **details: Any) -> dict[str, Any]:
    return {"built": extension.built, "active": active, "reason": reason, **details}


def _get_cpu_status() -> dict[str, Any]:
    if cpu.module is None:
        return _make_status(cpu, False, cpu.problem, simd=None)
    simd = "avx2" if cpu.module.is_avx2_enabled() else "baseline"
    return _make_status(cpu, True, f"C++ kernels with {simd} instructions", simd=simd)


def _get_cuda_status() -> dict[str, Any]:
    if cuda.module is None:
        return _make_status(cuda, False, cuda.problem, device=None)
    if not _has_nvidia_driver():
        return _make_status(cuda, False, "no NVIDIA driver is installed", device=None)

    import torch

    from mastiframe.ops._selection import find_gpu_problem

    if not torch.cuda.is_available():
        return _make_status(
            cuda, False, f"torch {torch.__version__} finds no usable GPU", device=None
        )
    problem = find_gpu_problem(torch.device("cuda", torch.cuda.current_device()))
    reason = problem or "the CUDA kernels agree with the references on this GPU"
    return _make_status(cuda, not problem, reason, device=torch.cuda.get_device_name())


def _has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True
