"""CUDA graphs. A small network's kernels take longer to launch one by one than to run."""

from collections.abc import Callable

import torch
from torch import Tensor


class GraphedFunction:
    """Runs `function` on the first call, and replays its recorded kernels on later ones.

    `function` must read only tensors that keep their address, and must not synchronise. Each
    replay overwrites the tensor that the previous replay returned.
    """

    _output: Tensor

    def __init__(self, function: Callable[[], Tensor]) -> None:
        self._function = function
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self) -> Tensor:
        if self._graph is not None:
            self._graph.replay()
            return self._output
        # The eager run initialises cuDNN, optimiser state and the kernels' self-check.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            first_output = self._function()
        graph = torch.cuda.CUDAGraph()
        # A data loader's thread may pin memory meanwhile, which the default mode forbids.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            self._output = self._function()
        self._graph = graph
        return first_output
