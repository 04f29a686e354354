"""Launches kernels on torch's threads or current stream."""

from types import ModuleType

import torch

from mastiframe.ops._extensions import cpu, cuda
from mastiframe.ops._tensors import Maps, describe_maps


def run_kernel(kernel: str, maps: torch.Tensor, *arguments: object) -> None:
    """Launch `kernel` for the shape, layout and device of `maps`, passing tensors by address."""
    addresses = [item.data_ptr() if isinstance(item, torch.Tensor) else item for item in arguments]
    launch_kernel(kernel, maps.device, describe_maps(maps), *addresses)


def launch_kernel(kernel: str, device: torch.device, maps: Maps, *arguments: object) -> None:
    """Run a function of csrc/operators.h, on torch's threads or on its current CUDA stream."""
    if device.type == "cpu":
        queue = (torch.get_num_threads(), 0, 0, 0)
        getattr(_require_module(cpu.module), kernel)(queue, maps, *arguments)
        return
    if device.index != torch.cuda.current_device():
        with torch.cuda.device(device):
            launch_kernel(kernel, device, maps, *arguments)
        return
    module = _require_module(cuda.module)
    # Freeing this before the kernel ends is safe: torch reuses it on the same stream only.
    scratch = torch.empty(get_scratch_bytes(module, kernel, maps), dtype=torch.uint8, device=device)
    # The call that torch's own compiler makes; building a Stream object costs as much as a launch.
    stream = torch._C._cuda_getCurrentRawStream(device.index)
    getattr(module, kernel)((1, device.index, stream, scratch.data_ptr()), maps, *arguments)


def get_scratch_bytes(module: ModuleType, kernel: str, maps: Maps) -> int:
    """The device memory that `kernel`, named OPERATOR_STEP, needs in Queue::scratch."""
    return getattr(module, f"get_{kernel.partition('_')[0]}_scratch_bytes")(maps)


def _require_module(module: ModuleType | None) -> ModuleType:
    if module is None:
        raise RuntimeError("this kernel is not available; mastiframe.ops.backends() says why")
    return module
