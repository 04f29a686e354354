"""Inference in torch, on batches that form from the frames of every calling thread."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .cuda_graphs import GraphedFunction
from .preprocessing import MIN_STD, Image, Shape, build_resize_matrices

# Each frame shape holds its own buffers and CUDA graph.
_MAX_CACHED_SHAPES = 8


class _Request(NamedTuple):
    image: Image
    key: tuple[Any, float]
    """The image shape and input scale. Requests with equal keys can share a batch."""
    future: Future[Image]


class _FixedShapeRunner:
    """Resizes, standardises and segments up to `batch_size` images of one shape on the device.

    A GPU always runs the whole batch, so a frame's logits do not depend on how many came with it.
    """

    def __init__(self, predictor: "BatchedPredictor", shape: Shape, scale: float) -> None:
        self._network, device = predictor.network, predictor.device
        self._is_cuda = device.type == "cuda"
        self._staging = torch.zeros((predictor.batch_size, *shape), pin_memory=self._is_cuda)
        self._images = self._staging.to(device)
        matrices = build_resize_matrices(shape, predictor.get_input_shape(shape, scale))
        self._rows, self._columns = (torch.from_numpy(matrix).to(device) for matrix in matrices)
        self._run_batch: Callable[[], Tensor] = lambda: self._compute_logits(self._images)
        if self._is_cuda and predictor.use_cuda_graph:
            self._run_batch = GraphedFunction(self._run_batch)

    def _compute_logits(self, images: Tensor) -> Tensor:
        resized = (self._rows @ images @ self._columns).unsqueeze(1)
        std, mean = torch.std_mean(resized, (2, 3), correction=0, keepdim=True)
        pixels = (resized - mean) / std.clamp(min=MIN_STD)
        # Without the cast cache, a graph follows weights that training goes on changing.
        with torch.autocast("cuda", torch.float16, enabled=self._is_cuda, cache_enabled=False):
            logits = self._network(pixels)
        return logits.float().contiguous()

    @torch.no_grad()
    def __call__(self, images: Sequence[Image]) -> Image:
        count = len(images)
        np.stack(images, out=self._staging[:count].numpy())
        if not self._is_cuda:
            return self._compute_logits(self._images[:count]).numpy()
        self._images[:count].copy_(self._staging[:count], non_blocking=True)
        logits = self._run_batch()[:count].to("cpu", non_blocking=True)  # into pinned memory
        torch.cuda.current_stream().synchronize()
        return logits.numpy()


class BatchedPredictor:
    """Maps HxW intensity images to 3xhxw logits. Several threads may call it at once.

    Whichever caller holds the device also runs the images that the others have queued.
    """

    def __init__(
        self,
        network: nn.Module,
        device: torch.device,
        get_input_shape: Callable[[Shape, float], Shape],
        batch_size: int,
        use_cuda_graph: bool,
    ) -> None:
        self.network, self.device, self.get_input_shape = network, device, get_input_shape
        self.batch_size, self.use_cuda_graph = batch_size, use_cuda_graph
        self._queue: deque[_Request] = deque()
        self._device_lock = threading.Lock()
        self._get_runner = lru_cache(_MAX_CACHED_SHAPES)(partial(_FixedShapeRunner, self))

    def __call__(self, images: Sequence[Image], scale: float = 1) -> list[Image]:
        requests = [_Request(image, (image.shape, scale), Future()) for image in images]
        self._queue.extend(requests)
        with self._device_lock:
            while not all(request.future.done() for request in requests):
                self._run_next_batch()
        return [request.future.result() for request in requests]

    def _run_next_batch(self) -> None:
        queue, key = self._queue, self._queue[0].key
        batch: list[_Request] = []
        while queue and len(batch) < self.batch_size and queue[0].key == key:
            batch.append(queue.popleft())
        try:
            results = self._get_runner(*key)([request.image for request in batch])
        except BaseException as error:  # Every caller with an image in this batch must see it.
            for request in batch:
                request.future.set_exception(error)
            return
        for request, logits in zip(batch, results, strict=True):
            request.future.set_result(logits)
