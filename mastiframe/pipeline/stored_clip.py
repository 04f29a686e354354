"""A clip of one frame that is already in memory, with a given mask."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mastiframe.domain.frames import Frame, Mask, Recording


class _FrameRecording(Recording):
    def __init__(self, frame: Frame) -> None:
        super().__init__(frame.path or Path(), "frame")
        self._frame = frame

    def __len__(self) -> int:
        return 1

    def read_frame(self, index: int) -> Frame:
        return self._frame


@dataclass(eq=False)
class StoredClip:
    first_frame: Frame
    mask: Mask
    trusted: bool
    segmenter: None = None

    @property
    def recording(self) -> Recording:
        return _FrameRecording(self.first_frame)

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[tuple[Frame, Mask]]:
        yield self[0]

    def __getitem__(self, index: int) -> tuple[Frame, Mask]:
        return self.first_frame, self.mask
