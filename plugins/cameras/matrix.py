"""The `matrix` source: bare temperatures or counts in text, xlsx, TIFF or a NumPy array."""

import zipfile
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np

from mastiframe import Frame, Recording
from mastiframe.sdk import XLS_SIGNATURE, translate_decoder_errors

from . import arrays, exports, tiff
from .decoding import detect_image_format
from .files import ZIP_SIGNATURE, open_camera_file, read_all_bytes
from .grids import Grid
from .recordings import LazyRecording
from .units import Units

_SENSOR_WIDTHS = (160, 256, 320, 384, 464, 640, 1024)


def _mark_short_frame(frame: Frame) -> Frame:
    """Add `sensor_rows` to the parameters of a text matrix that has fewer rows than its sensor.

    Text that is truncated at a line end still parses, and looks like a cropped export.
    """
    height, width = frame.shape
    if width not in _SENSOR_WIDTHS or height >= (row_count := 3 * width // 4):
        return frame
    return replace(frame, parameters={**frame.parameters, "sensor_rows": row_count})


class MatrixSource:
    """`unit` is for temperatures that state none. A count is `scale` degrees above `offset_c`."""

    # Many formats are text or ZIP archives, so vendor sources take precedence.
    priority = -50

    def __init__(
        self, *, unit: str | None = None, scale: float | None = None, offset_c: float | None = None
    ) -> None:
        self._units = Units(unit, scale, offset_c)

    def accepts(self, head: bytes) -> bool:
        is_binary = (
            head.startswith((arrays.SIGNATURE, ZIP_SIGNATURE, XLS_SIGNATURE))
            or detect_image_format(head) == "TIFF"
        )
        return is_binary or exports.is_matrix_candidate(head)

    def open(self, path: Path) -> Recording | None:
        with open_camera_file(path) as file:
            head = file.read(32)
            if detect_image_format(head) == "TIFF":
                return self._open_tiff(path, file)
            if head.startswith(arrays.SIGNATURE):
                return self._wrap_array(path, arrays.map_frames(path))
            data = read_all_bytes(file)
            if head.startswith(ZIP_SIGNATURE):
                return self._open_archive(path, data)
            if head.startswith(XLS_SIGNATURE):
                with translate_decoder_errors(
                    "it is not a readable xls workbook", "save it as xlsx"
                ):
                    return self._wrap_grid(path, "xls matrix", exports.read_workbook(data))
            return self._wrap_grid(path, "CSV matrix", exports.read_text(data))

    def _open_tiff(self, path: Path, file: BinaryIO) -> Recording | None:
        if (pages := tiff.index_pages(file)) is None:
            return None

        def read_frame(index: int) -> Frame:
            if index == 0:
                return self._units.make_frame(pages.first)
            with open_camera_file(path) as file:
                return self._units.make_frame(tiff.read_page(file, pages.offsets[index]))

        format = f"{'floating-point' if pages.first.dtype.kind == 'f' else 'integer'} TIFF"
        return LazyRecording(path, format, read_frame, len(pages.offsets), pages.damage)

    def _open_archive(self, path: Path, data: bytes) -> Recording | None:
        with (
            translate_decoder_errors(
                "the workbook or archive is cut off or corrupt", "save it again"
            ),
            zipfile.ZipFile(BytesIO(data)) as archive,
        ):
            if "xl/workbook.xml" in archive.namelist():
                return self._wrap_grid(path, "xlsx matrix", exports.read_workbook(data))
            if any(name.endswith(".npy") for name in archive.namelist()):
                return self._wrap_array(path, arrays.read_archive_frames(archive))
        return None

    def _wrap_array(self, path: Path, frames: np.ndarray) -> Recording:
        def read_frame(index: int) -> Frame:
            return self._units.make_frame(np.asarray(frames[index]))

        return LazyRecording(path, "NumPy array", read_frame, len(frames))

    def _wrap_grid(self, path: Path, format: str, grid: Grid | None) -> Recording | None:
        if grid is None:
            return None

        def read_frame(_: int) -> Frame:
            frame = self._units.make_frame(*grid)
            return _mark_short_frame(frame) if format == "CSV matrix" else frame

        return LazyRecording(path, format, read_frame)
