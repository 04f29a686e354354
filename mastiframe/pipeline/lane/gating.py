"""Streams a recording through the segmenter, but not while the view is empty and unchanged."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mastiframe.domain.frames import Frame, Mask, Recording
from mastiframe.io.images import intensity
from mastiframe.io.read_errors import translate_read_errors
from mastiframe.pipeline.lane.detections import GRAY_LEVELS_PER_C
from mastiframe.pipeline.segmented_clip import SegmentedClip

_GRID_SIZE = (40, 30)
_MIN_CHANGE_C = 1.0
_MIN_UNCHANGED_FRAMES = 3


class ScannedFrame(NamedTuple):
    frame: Frame
    mask: Mask
    is_empty: bool
    is_unchanged: bool
    """Whether it is empty, and looks like the empty frame before it."""


class _RecordingTail(Recording):
    """The frames of `recording` from `start`. Prefetched ones stay in `decoded` until consumed."""

    def __init__(self, recording: Recording, start: int, decoded: dict[int, Frame]) -> None:
        super().__init__(recording.path, recording.format)
        self._recording, self._start, self._decoded = recording, start, decoded

    def __len__(self) -> int:
        return len(self._recording) - self._start

    def read_frame(self, index: int) -> Frame:
        # A video would be decoded again from its first frame to go back.
        if (frame := self._decoded.get(self._start + index)) is None:
            frame = self._decoded[self._start + index] = self._recording[self._start + index]
        return frame


def _downsample_frame(frame: Frame) -> NDArray[Any]:
    """Return cell means in °C."""
    unit = GRAY_LEVELS_PER_C if frame.celsius is None else 1
    return cv2.resize(intensity(frame), _GRID_SIZE, interpolation=cv2.INTER_AREA) / unit


def _has_changed(cells: NDArray[Any], reference: NDArray[Any] | None) -> bool:
    """A uniform shift, as from drift or a shutter calibration, is no change."""
    return reference is None or bool(np.ptp(cells - reference) > _MIN_CHANGE_C)


def scan_frames(
    recording: Recording,
    start: int,
    open_clip: Callable[[Recording], SegmentedClip],
    on_frame: Callable[[], None],
) -> Iterator[ScannedFrame]:
    """Yield every frame of `recording` from index `start`, calling `on_frame` for each.

    The reference is the first frame of an empty run, so slow changes add up and are noticed.
    """
    decoded: dict[int, Frame] = {}
    frames, index = _RecordingTail(recording, 0, decoded), start
    while index < len(recording):
        clip = open_clip(_RecordingTail(recording, index, decoded))
        reference, unchanged_count = None, 0
        for frame, mask in clip:
            decoded.pop(index, None)
            index += 1
            cells = None if cv2.hasNonZero(mask) else _downsample_frame(frame)
            is_unchanged = cells is not None and not _has_changed(cells, reference)
            reference = reference if is_unchanged else cells
            unchanged_count = unchanged_count + 1 if is_unchanged else 0
            on_frame()
            yield ScannedFrame(frame, mask, cells is not None, is_unchanged)
            # Manual outlines do not depend on the pixels.
            if unchanged_count >= _MIN_UNCHANGED_FRAMES and not clip.trusted:
                break
        while index < len(recording):
            with translate_read_errors(recording.path):
                frame = frames[index]
            if frame.shape != mask.shape or _has_changed(_downsample_frame(frame), reference):
                break
            decoded.pop(index, None)
            index += 1
            on_frame()
            yield ScannedFrame(frame, mask, True, True)
        for stale_index in [key for key in decoded.copy() if key < index]:
            del decoded[stale_index]
