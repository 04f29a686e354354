"""The training loop: mixed precision, checkpoints, curves, and a checked export."""

import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator
from itertools import islice

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import update_bn

from mastiframe import MastiframeError, TrainingJob, intensity
from mastiframe.sdk import Network, show_progress, write_files

from ..segmenter import GRAPH, WEIGHTS, NetworkSegmenter
from . import weights
from .batches import BatchDataset
from .export import export_network, measure_agreement
from .settings import TrainingSettings
from .step import TrainingStep, create_optimizer

log = logging.getLogger("mastiframe")

_CURVE_POINTS = 10
_CHECKPOINT_SECONDS = 60
_BATCH_NORM_BATCH_COUNT = 100
_MIN_AGREEMENT = 0.995


def _create_loader(
    batches: BatchDataset, first_step: int, device: torch.device
) -> Iterable[tuple[Tensor, ...]]:
    """A GPU is fed by other processes; on a CPU they would only take cores from the network."""
    use_workers = device.type == "cuda" and sys.platform == "linux"
    return torch.utils.data.DataLoader(
        batches,
        batch_size=None,
        sampler=range(first_step, sys.maxsize),
        num_workers=max(len(os.sched_getaffinity(0)) - 1, 1) if use_workers else 0,
        multiprocessing_context="fork" if use_workers else None,
        worker_init_fn=lambda _: cv2.setNumThreads(0),
        pin_memory=device.type == "cuda",
    )


class _Trainer:
    def __init__(self, segmenter: NetworkSegmenter, job: TrainingJob) -> None:
        self.segmenter, self.job, self.settings = segmenter, job, TrainingSettings.from_job(job)
        self.device = weights.choose_device("train.device", job.settings["device"])
        torch.manual_seed(job.seed)
        self.network = segmenter.build_network(is_fresh=not (job.start or job.checkpoint.exists()))
        if job.start:
            weights.load_weights(self.network, job.start / WEIGHTS)
        weights.move_network(self.network, self.device)
        segmenter.use_network(self.network.eval(), self.device, batch_size=1)
        self.optimizer = create_optimizer(self.network, self.settings, bool(segmenter.pretrained))
        self.step, self.seconds = 0, 0.0
        self.curve: list[dict[str, float]] = []
        if job.checkpoint.exists():
            saved = weights.load_checkpoint(job.checkpoint, self.network, self.optimizer)
            self.step, self.seconds, self.curve = saved
            log.info("Resuming at step %d", self.step)
        self._update = TrainingStep(segmenter, self.network, self.optimizer, self.device)

    @property
    def progress(self) -> float:
        return self.settings.compute_progress(self.step, self.seconds)

    def _run_step(self, batch: tuple[Tensor, ...]) -> Tensor:
        learning_rate = self.settings.compute_learning_rate(self.progress)
        return self._update(batch, learning_rate, self.settings.get_loss_settings(self.progress))

    def _check_weights(self) -> None:
        """This synchronises with the device, so it runs only before the weights are used."""
        if not torch.stack([p.isfinite().all() for p in self.network.parameters()]).all():
            raise MastiframeError("training diverged; lower train.learning_rate and start again")

    @torch.no_grad()
    def _measure_output_stride(self) -> int:
        zeros = torch.zeros(1, 1, *self.segmenter.size, device=self.device)
        return zeros.shape[2] // self.network(zeros).shape[2]

    def _recompute_batch_norm(self, loader: Iterator[tuple[Tensor, ...]]) -> None:
        """Its running statistics follow the last few small batches; average many instead."""
        count = min(self.step, _BATCH_NORM_BATCH_COUNT)
        update_bn(islice(loader, count), self.network, self.device)

    def _record_curve_point(self, losses: list[Tensor]) -> None:
        self.network.eval()
        loss = torch.stack(losses).nanmean().item()  # float16 skips the steps that overflow
        point = {"step": self.step, "minutes": self.seconds / 60, "loss": loss}
        point |= self.job.validate(self.segmenter)
        self.network.train()
        self.curve.append({name: round(value, 4) for name, value in point.items()})
        log.info("%s", ", ".join(f"{name} {value:g}" for name, value in self.curve[-1].items()))

    def run_steps(self) -> None:
        stride = self._measure_output_stride()
        batches = BatchDataset(self.segmenter, self.job, self.settings, stride)
        loader = iter(_create_loader(batches, self.step, self.device))
        losses, saved_at = [], self.seconds
        self.network.train()
        with show_progress("Training", 1) as advance:
            advance(self.progress)
            while (previous := self.progress) < 1:
                started = time.monotonic()
                losses.append(self._run_step(next(loader)))
                self.step += 1
                self.seconds += time.monotonic() - started
                advance(self.progress - previous)
                is_curve_point = int(self.progress * _CURVE_POINTS) > int(previous * _CURVE_POINTS)
                if not is_curve_point and self.seconds - saved_at <= _CHECKPOINT_SECONDS:
                    continue
                self._check_weights()
                if self.progress == 1:
                    self._recompute_batch_norm(loader)
                if is_curve_point:
                    self._record_curve_point(losses)
                    losses = []
                metadata, saved_at = [self.step, self.seconds, self.curve], self.seconds
                weights.save_checkpoint(self.job.checkpoint, self.network, self.optimizer, metadata)


def fit_network(segmenter: NetworkSegmenter, job: TrainingJob) -> list[dict[str, float]]:
    trainer = _Trainer(segmenter, job)
    trainer.run_steps()
    network = trainer.network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    if job.start and trainer.settings.start_blend:
        weights.blend_weights(network, job.start / WEIGHTS, trainer.settings.start_blend)
    weights.save_tensors(job.folder / WEIGHTS, network.state_dict())
    write_files(job.folder, {GRAPH: export_network(network, segmenter.size, segmenter.keep_aspect)})

    rng = np.random.default_rng(job.seed)
    agreement = measure_agreement(
        weights.create_predictor(network),
        Network(job.folder / GRAPH, float32=True),
        (segmenter.prepare_input(intensity(job.draw(rng).load()[0])) for _ in range(8)),
    )
    if agreement < _MIN_AGREEMENT:
        raise MastiframeError(
            f"the exported model agrees with the trained one on only {agreement:.1%} of foreground "
            "pixels, so it was not kept; upgrade torch and openvino, and repeat the command"
        )
    return trainer.curve
