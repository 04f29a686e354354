"""Training batches. Each depends only on the seed and its step, so a run resumes exactly."""

import cv2
import numpy as np
import torch
from torch import Tensor

from mastiframe import EYE, UDDER, Mask, TrainingJob, intensity

from ..preprocessing import Image, resize_image, standardize_image
from ..segmenter import NetworkSegmenter
from .augment import augment_frame, make_decoy
from .settings import TrainingSettings


class BatchDataset(torch.utils.data.Dataset[tuple[Tensor, ...]]):
    """Item `step` is that step's pixels, targets and N x 3 flags of what is labelled."""

    def __init__(
        self, segmenter: NetworkSegmenter, job: TrainingJob, settings: TrainingSettings, stride: int
    ) -> None:
        self.segmenter, self.job, self.settings, self.stride = segmenter, job, settings, stride

    def _make_view(
        self, image: Image, mask: Mask, as_decoy: bool, rng: np.random.Generator
    ) -> tuple[Image, Mask]:
        if as_decoy:
            image, mask = make_decoy(image, mask, rng), np.zeros_like(mask)
        if self.settings.augment:
            shape = self.segmenter.get_input_shape(image.shape)
            return augment_frame(image, mask, shape, self.settings.crop, self.stride, rng)
        height, width = self.segmenter.size
        logits_size = width // self.stride, height // self.stride
        target = cv2.resize(mask, logits_size, interpolation=cv2.INTER_NEAREST_EXACT)
        return standardize_image(resize_image(image, (height, width))), target.astype(np.uint8)

    def __getitem__(self, step: int) -> tuple[Tensor, ...]:
        rng = np.random.default_rng([self.job.seed, step])
        batch_size = self.settings.batch_size
        samples = [self.job.draw(rng) for _ in range(0, batch_size, self.settings.views)]
        loaded = [(intensity(frame), mask) for frame, mask in (s.load() for s in samples)]
        indices = np.arange(batch_size) % len(samples)
        decoys = np.arange(batch_size) < self.settings.decoys
        views = (self._make_view(*loaded[i], decoys[row], rng) for row, i in enumerate(indices))
        images, targets = zip(*views, strict=True)
        is_labeled = np.array([(True, EYE in s.labelled, UDDER in s.labelled) for s in samples])
        return (
            torch.from_numpy(np.stack(images)[:, None]),
            torch.from_numpy(np.stack(targets)),
            torch.from_numpy(is_labeled[indices] | decoys[:, None]),
        )
