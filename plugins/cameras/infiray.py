"""The `infiray` source: the IRG files of InfiRay and Topdon handhelds, and the P2 Pro's JPEG."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mastiframe import Frame, Recording, limits
from mastiframe.sdk import DecodeError

from . import infiray_jpeg, jpeg
from .conditions import find_emissivity_problem
from .fff_layout import LITTLE, Layout
from .files import open_camera_file, read_all_bytes, read_exactly
from .radiometry import ZERO_C_IN_KELVIN
from .recordings import LazyRecording
from .units import Units, make_unscaled_frame

HEADER = Layout(
    0x22,
    signature=(0x00, "2s"),
    length=(0x02, "H"),
    preview_bytes=(0x04, "I"),
    scale_flag=(0x0C, "B"),
    matrix_bytes=(0x0D, "I"),
    height=(0x11, "H"),
    width=(0x13, "H"),
    emissivity=(0x1E, "I"),
)
_SIGNATURES = (b"\xca\xac", b"\xba\xab", b"\xb0\x0b", b"\x04\xa0")
_HEADER_LENGTHS = (b"\x80\x00", b"\x00\x01")
_VERIFIED_SCALES = {(b"\xca\xac", 0): Units(scale=1 / 16), (b"\xba\xab", 0): Units(scale=0.1)}
"""Kelvin per count by signature and flag, for the variants that a real file verifies."""
_REPORTED_SCALE = 0.1


class InfiraySource:
    """`scale` and `offset_c` apply only where the file's own scale is unchecked or implausible."""

    priority = -5

    def __init__(self, *, scale: float | None = None, offset_c: float | None = None) -> None:
        self._units = Units(None, scale, offset_c)

    def accepts(self, head: bytes) -> bool:
        is_irg = head[:2] in _SIGNATURES and head[2:4] in _HEADER_LENGTHS
        return is_irg or head.startswith(jpeg.SIGNATURE)

    def open(self, path: Path) -> Recording | None:
        """Return the frame of `path`, or None for a JPEG of another camera."""
        with open_camera_file(path) as file:
            if file.read(len(jpeg.SIGNATURE)) == jpeg.SIGNATURE:
                if not infiray_jpeg.has_infiray_header(file):
                    return None
                content = read_all_bytes(file)
                return LazyRecording(
                    path, "InfiRay JPEG", lambda _: infiray_jpeg.read_frame(content)
                )
            header = HEADER.unpack(read_exactly(file, 0, HEADER.size), LITTLE)
            height, width = header["height"], header["width"]
            limits.check_pixels(width, height)
            pixel_count = width * height
            if (header["preview_bytes"], header["matrix_bytes"]) != (pixel_count, 2 * pixel_count):
                raise DecodeError("the IRG header is corrupt")
            data = read_exactly(file, header["length"] + pixel_count, 2 * pixel_count)
        counts = np.frombuffer(data, "<u2").reshape(height, width)
        return LazyRecording(path, "InfiRay IRG", lambda _: self._make_frame(header, counts))

    def _make_frame(self, header: dict[str, Any], counts: NDArray[Any]) -> Frame:
        if units := _VERIFIED_SCALES.get((header["signature"], header["scale_flag"])):
            frame = units.scale_counts(counts)
        else:
            max_c = counts.max() * _REPORTED_SCALE - ZERO_C_IN_KELVIN
            frame = make_unscaled_frame(
                counts,
                "the scale of this kind of IRG file is unconfirmed; if the camera shows a maximum "
                f"of {max_c:.1f} °C for it, set source.scale={_REPORTED_SCALE:g}",
            )
        if frame.celsius is None and self._units.scale:
            frame = self._units.apply_stated_scale(counts)
        emissivity = header["emissivity"] / 10_000
        problem = frame.problem or find_emissivity_problem(emissivity)
        parameters = {"emissivity": emissivity, **frame.parameters}
        return replace(frame, parameters=parameters, problem=problem)
