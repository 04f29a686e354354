"""Opening a file with whichever source recognizes its first bytes."""

__lazy_modules__ = ["mastiframe.sdk.protocols"]

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mastiframe.config.registry import create_components
from mastiframe.domain.frames import Frame, Recording
from mastiframe.errors import InputError
from mastiframe.io.read_errors import translate_read_errors
from mastiframe.sdk.protocols import Source

_HEAD_BYTES = 65536
_MAX_RETAINED = 64


def _get_version(path: Path) -> object:
    return path, (stat := path.stat()).st_size, stat.st_mtime_ns


class RecordingReader:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        components = create_components("source", settings).values()
        sources: list[Source] = [source for source in components if hasattr(source, "accepts")]
        self._sources = sorted(sources, key=lambda source: -source.priority)
        self._retained: dict[object, Recording] = {}

    def open(self, path: Path) -> Recording:
        """Return the frames of the file at `path`. Raises `InputError` if it is unreadable."""
        with translate_read_errors(path):
            if (retained := self._retained.pop(_get_version(path), None)) is not None:
                return retained
            if not path.is_file() and path.exists():
                raise InputError(path, "is not an ordinary file")
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES)
            if not head:
                raise InputError(path, "the file is empty; copy it from the camera again")
            for source in self._sources:
                if source.accepts(head) and (recording := source.open(path)) is not None:
                    return recording
        raise InputError(
            path,
            "not a camera file, picture or temperature matrix in a known format; give the "
            "camera's own file (`mastiframe plugins` lists the sources)",
        )

    def open_and_retain(self, path: Path) -> Recording:
        """Return `open(path)`, and retain the recording for the next `open` of that file."""
        with translate_read_errors(path):
            version = _get_version(path)
            recording = self._retained[version] = self.open(path)
            for oldest in list(self._retained)[:-_MAX_RETAINED]:
                self._retained.pop(oldest, None)
            return recording

    def read_first_frame(self, path: Path) -> Frame:
        with translate_read_errors(path):
            return self.open_and_retain(path)[0]
