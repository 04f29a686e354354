"""A recording with its masks, segmented lazily in batches."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from mastiframe.domain.frames import Frame, Mask, Recording
from mastiframe.io.images import UnknownPaletteError
from mastiframe.io.read_errors import translate_read_errors
from mastiframe.sdk.protocols import Segmenter

_DEFAULT_BATCH_SIZE = 2


@dataclass(eq=False)
class SegmentedClip:
    recording: Recording
    segmenter: Segmenter
    pool: Executor
    workers: int
    on_frames: Callable[[int], None]
    """Called with the frame count of each streamed batch."""
    retains_masks: bool = False
    """Keep every mask, PNG-encoded, so that a second pass does not run the segmenter again."""
    requires_palette: bool = False
    """Raise for a color picture in no known palette, which otherwise gets an empty mask."""
    first_frame: Frame | None = None
    _encoded_masks: dict[int, Mask] = field(default_factory=dict)
    _last_batch: dict[int, tuple[Frame, Mask]] = field(default_factory=dict)

    @property
    def trusted(self) -> bool:
        return self.segmenter.trusted

    def __len__(self) -> int:
        return len(self.recording)

    def _segment_frames(self, frames: Sequence[Frame]) -> Sequence[Any]:
        try:
            return self.segmenter.segment(frames)
        except UnknownPaletteError:
            if self.requires_palette:
                raise
            if len(frames) == 1:
                return [np.zeros(frames[0].shape, np.uint8)]
            return [self._segment_frames([frame])[0] for frame in frames]

    def _compute_masks(self, indices: range, frames: Sequence[Frame]) -> Sequence[Any]:
        if all(index in self._encoded_masks for index in indices):
            return [cv2.imdecode(self._encoded_masks[i], cv2.IMREAD_UNCHANGED) for i in indices]
        masks = self._segment_frames(frames)
        if self.retains_masks and len(self) > 1:
            for index, mask in zip(indices, masks, strict=True):
                self._encoded_masks[index] = cv2.imencode(".png", mask)[1]
        return masks

    def _segment_batch(self, indices: range) -> dict[int, tuple[Frame, Mask]]:
        with translate_read_errors(self.recording.path):
            frames = [self.recording[index] for index in indices]
            batch = zip(frames, self._compute_masks(indices, frames), strict=True)
        if 0 in indices:
            self.first_frame = frames[0]
        return dict(zip(indices, batch, strict=True))

    def __iter__(self) -> Iterator[tuple[Frame, Mask]]:
        indices = range(len(self))
        if len(self._last_batch) == len(indices):  # a still image is iterated more than once
            yield from self._last_batch.values()
            return
        batch_size = getattr(self.segmenter, "batch_size", _DEFAULT_BATCH_SIZE)
        batches = (indices[start : start + batch_size] for start in indices[::batch_size])
        for batch in self.pool.map(self._segment_batch, batches, buffersize=self.workers + 1):
            self._last_batch = batch
            self.on_frames(len(batch))
            yield from batch.values()

    def __getitem__(self, index: int) -> tuple[Frame, Mask]:
        index = range(len(self))[index]
        if index not in self._last_batch:
            self._last_batch = self._segment_batch(range(index, index + 1))
        return self._last_batch[index]
