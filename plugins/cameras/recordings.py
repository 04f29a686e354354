"""The `Recording` that this package's sources return."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mastiframe import Frame, Recording
from mastiframe.sdk import translate_read_errors


class LazyRecording(Recording):
    """Calls `read_frame` on demand, and sets each frame's path and index."""

    def __init__(
        self,
        path: Path,
        format: str,
        read_frame: Callable[[int], Frame],
        frame_count: int = 1,
        damage: str | None = None,
        thermal: bool = True,
    ) -> None:
        super().__init__(path, format, damage)
        self._read_frame, self._frame_count, self.thermal = read_frame, frame_count, thermal

    def __len__(self) -> int:
        return self._frame_count

    def read_frame(self, index: int) -> Frame:
        with translate_read_errors(self.path):
            return replace(self._read_frame(index), path=self.path, index=index)
