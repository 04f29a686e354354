"""One optimization step. It never waits for the device, and on a GPU it is one CUDA graph."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from ..cuda_graphs import GraphedFunction
from ..segmenter import NetworkSegmenter
from . import precision
from .loss import compute_segmentation_loss
from .settings import LossSettings, TrainingSettings

_MAX_GRADIENT_NORM = 2.0


def create_optimizer(
    network: nn.Module, settings: TrainingSettings, pretrained: bool
) -> torch.optim.Optimizer:
    """AdamW. Each group's `rate_factor` is its learning rate as a fraction of the schedule's."""
    groups = defaultdict(list)
    for name, parameter in network.named_parameters():
        rate_factor = settings.encoder_rate if pretrained and name.startswith("encoder.") else 1
        groups[rate_factor, settings.weight_decay if parameter.ndim > 1 else 0].append(parameter)
    return torch.optim.AdamW(
        [
            {"params": parameters, "rate_factor": rate_factor, "weight_decay": decay}
            for (rate_factor, decay), parameters in groups.items()
        ],
        fused=True,
    )


class TrainingStep:
    def __init__(
        self,
        segmenter: NetworkSegmenter,
        network: nn.Module,
        optimizer: torch.optim.Optimizer,
        device: torch.device,
    ) -> None:
        self.network, self.optimizer, self.device = network, optimizer, device
        self.centroid = segmenter.centroid
        self.half_dtype = precision.get_half_dtype(device)
        self.scaler = torch.GradScaler(device.type, enabled=self.half_dtype == torch.float16)
        self._use_cuda_graph = device.type == "cuda" and segmenter.supports_cuda_graph
        self._inputs: list[Tensor] = []
        self._loss_settings: LossSettings | None = None
        for group in optimizer.param_groups:
            # A graph reads its learning rate from device memory.
            group.update(lr=torch.zeros((), device=device), capturable=self._use_cuda_graph)

    def __call__(
        self, batch: Sequence[Tensor], learning_rate: float, loss_settings: LossSettings
    ) -> Tensor:
        """Update the weights from pixels, targets and labelled flags, and return the loss."""
        self._inputs = self._inputs or [torch.empty_like(t, device=self.device) for t in batch]
        for buffer, tensor in zip(self._inputs, batch, strict=True):
            buffer.copy_(tensor, non_blocking=True)
        for group in self.optimizer.param_groups:
            group["lr"].fill_(learning_rate * group["rate_factor"])
        if loss_settings != self._loss_settings:
            self._loss_settings = loss_settings
            update = partial(self._update_weights, loss_settings)
            self._update: Callable[[], Tensor] = (
                GraphedFunction(update) if self._use_cuda_graph else update
            )
        return self._update().clone()

    def compute_loss(self, loss_settings: LossSettings) -> Tensor:
        pixels, target, is_labeled = self._inputs
        with precision.use_mixed_precision(self.network, self.device, self.half_dtype):
            logits = self.network(pixels.contiguous(memory_format=torch.channels_last))
        return compute_segmentation_loss(logits, target, is_labeled, loss_settings, self.centroid)

    def _update_weights(self, loss_settings: LossSettings) -> Tensor:
        self.optimizer.zero_grad()
        loss = self.compute_loss(loss_settings)
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return loss.detach()
