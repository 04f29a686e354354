"""A segmenter that reads the annotation files of each frame, and their quarter labels."""

__lazy_modules__ = [f"mastiframe.io.annotations.{name}" for name in ("labelme", "picture_check")]

from collections.abc import Iterator, Sequence
from functools import lru_cache
from glob import escape
from pathlib import Path
from unicodedata import normalize

import numpy as np

from mastiframe.domain.anatomy import Quarter
from mastiframe.domain.file_names import make_frame_stem, make_unique_stem
from mastiframe.domain.frames import Frame, Mask, QuarterLayout
from mastiframe.errors import InputError, UsageError
from mastiframe.io.annotations.labelme import Labelme
from mastiframe.io.annotations.picture_check import has_image_mismatch
from mastiframe.io.annotations.picture_sidecars import find_sidecar, read_sidecar


def _read_annotation(path: Path, shape: tuple[int, int]) -> tuple[Labelme, Mask, QuarterLayout]:
    document = Labelme.read_file(path)
    if not document.regions and document.content["shapes"]:
        raise InputError(path, "none of its shapes is labelled eye or udder; rename them")
    return document, document.rasterize(shape), document.read_layout(shape)


def _list_spellings(name: str) -> list[str]:
    """macOS stores file names as NFD, and a copied file may have either form."""
    return list(dict.fromkeys((name, normalize("NFC", name), normalize("NFD", name))))


class OutlineSegmenter:
    """Reads masks from annotation files in `directory`, by default beside each camera file.

    `STEM_frame000012.json` outlines one frame of a video, and `STEM.json` all the others.
    Without a Labelme file, `STEM_mask.png` or YOLO's `STEM.txt` beside the camera file applies.
    Methods raise `InputError` for a file that is malformed or outlines another picture.
    """

    trusted = True

    def __init__(self, directory: Path | None = None) -> None:
        self.directory = directory
        # Per instance, so that a later run sees corrections.
        self._read_annotation = lru_cache(16)(_read_annotation)
        self._list_frame_files = lru_cache(16)(self._glob_frame_files)

    def _list_bases(self, path: Path) -> Iterator[Path]:
        # `segment` writes under the unique stem if two of its inputs share a stem.
        for stem in (make_unique_stem(path), *_list_spellings(path.stem)):
            yield from ((self.directory or path.parent) / name for name in _list_spellings(stem))

    def _glob_frame_files(self, path: Path) -> list[Path]:
        bases = dict.fromkeys(self._list_bases(path))
        pattern = "_frame" + "[0-9]" * 6 + "*.json"
        return [file for b in bases for file in sorted(b.parent.glob(escape(b.name) + pattern))]

    def _find_file(self, path: Path, index: int) -> Path | None:
        candidates = (
            base.parent / f"{name}.json"
            for base in dict.fromkeys(self._list_bases(path))
            for name in (make_frame_stem(base.name, index), base.name)
        )
        return next(filter(Path.is_file, candidates), None)

    def list_files(self, path: Path, frame_count: int) -> list[Path]:
        """Return the Labelme files of the camera file `path`, which has `frame_count` frames."""
        if frame_count == 1:  # a glob per still would be quadratic in the directory's size
            return list(filter(None, [self._find_file(path, 0)]))
        files = self._find_file(path, frame_count), *self._list_frame_files(path)
        return list(filter(None, files))

    def list_quarters(self, path: Path, frame_count: int) -> set[Quarter]:
        """Return the quarters that are labeled in any of `list_files`."""
        documents = map(Labelme.read_file, self.list_files(path, frame_count))
        return {quarter for document in documents for quarter in document.quarters}

    def _read_frame(self, frame: Frame) -> tuple[Labelme, Mask, QuarterLayout] | None:
        if frame.path is None:
            raise UsageError("segmenter=labels needs frames that come from files")
        path = self._find_file(frame.path, frame.index)
        return self._read_annotation(path, frame.shape) if path else None

    def read_layout(self, frame: Frame) -> QuarterLayout:
        """Return the labeled quarters and the divider of `frame`."""
        return annotation[2] if (annotation := self._read_frame(frame)) else QuarterLayout()

    def _read_mask(self, frame: Frame) -> Mask:
        annotation = self._read_frame(frame)
        assert frame.path is not None
        if annotation is None:
            if self._list_frame_files(frame.path):
                return np.zeros(frame.shape, np.uint8)
            if sidecar := find_sidecar(frame.path):
                return read_sidecar(sidecar, frame)
            raise InputError(
                frame.path,
                f"has no outlines; save {frame.path.stem}.json from Labelme in "
                f"{self.directory or frame.path.parent}, or leave out segmenter=labels",
            )
        document, mask, _ = annotation
        if has_image_mismatch(document, frame):
            raise InputError(
                frame.path,
                f"{document.path} outlines another picture; outline this one with "
                "`mastiframe segment` and a new --out",
            )
        return mask.copy()

    def segment(self, frames: Sequence[Frame]) -> list[Mask]:
        """Return the mask of each of `frames`. It is empty for an unannotated frame of a video."""
        return [self._read_mask(frame) for frame in frames]
