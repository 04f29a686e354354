"""The `picture` source: ordinary image files, and temperatures from those of known scale."""

from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np

from mastiframe import Frame, Recording
from mastiframe.sdk import DecodeError

from . import jpeg, uni_t
from .decoding import decode_image, detect_image_format, has_further_pages
from .files import COPY_ADVICE, open_camera_file, read_all_bytes
from .recordings import LazyRecording
from .scaled_images import ScaledImageSource, make_picture_frame
from .vendor_formats import UNI_T, VendorFormat, detect_vendor_format, refer_to_source

_COARSE_FREQUENCIES = 21
"""The first six diagonals of a JPEG block, which carry nearly all of a thermal picture."""
_STRAY_BYTES = f"the JPEG has stray bytes and may be corrupt; {COPY_ADVICE}"
_FURTHER_PAGES = (
    "the picture has several pages, and only the first can be read; save each as its own file"
)


class PictureSource(ScaledImageSource):
    """Reads JPEG, PNG, BMP and TIFF."""

    def accepts(self, head: bytes) -> bool:
        return detect_image_format(head) is not None

    def open(self, path: Path) -> Recording | None:
        with open_camera_file(path) as file:
            data = read_all_bytes(file)
            if (encoding := detect_image_format(data[:32])) is None:
                return None
            if encoding == "PNG" and b"IEND" not in data:
                raise DecodeError("the PNG is cut off")
            vendor = detect_vendor_format(data, encoding)
        return LazyRecording(
            path,
            vendor.format if vendor else encoding,
            lambda _: self._decode_frame(data, encoding, vendor),
            thermal=vendor is not None,
        )

    def _decode_frame(self, data: bytes, encoding: str, vendor: VendorFormat | None) -> Frame:
        if vendor == UNI_T and (frame := uni_t.read_trailer_frame(data)):
            return replace(frame, problem=UNI_T.problem)
        pixels, has_stray_bytes = decode_image(data, encoding)
        if encoding == "TIFF" and pixels.dtype != np.uint8:
            vendor = refer_to_source("matrix", "TIFF")
        if vendor:
            return make_picture_frame(pixels, vendor.problem)
        frame = self.convert_pixels(
            pixels, _estimate_jpeg_error_steps(data) if encoding == "JPEG" else 0
        )
        if frame.celsius is not None and has_further_pages(data, encoding):
            return replace(frame, problem=_FURTHER_PAGES)
        return replace(frame, problem=frame.problem or _STRAY_BYTES) if has_stray_bytes else frame


def _estimate_jpeg_error_steps(data: bytes) -> float:
    """Return 3/4 of the mean quantization step of the low frequencies, in gray levels."""
    for marker, body in jpeg.iterate_segments(BytesIO(data)):
        if marker == jpeg.QUANTIZATION and len(body) > 64:
            steps = np.frombuffer(body, ">u2" if body[0] >> 4 else "u1", _COARSE_FREQUENCIES, 1)
            return 0.75 * float(steps.mean())
    return 0.0
