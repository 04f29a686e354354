"""Strict decoding of JPEG, PNG, BMP and TIFF."""

import re
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mastiframe.sdk import images, translate_decoder_errors

from . import jpeg
from .files import compile_signatures

detect_image_format = compile_signatures(
    JPEG=re.escape(jpeg.SIGNATURE),
    PNG=rb"\x89PNG\r\n\x1a\n",
    # Two letters alone would match any text that starts "BM", so look at the header's length too.
    BMP=rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    TIFF=rb"II[*+]\0|MM\0[*+]",
)


def _has_stray_bytes(data: bytes) -> bool:
    """Raises `ValueError` if the JPEG has lost pixels, which Pillow would silently fill in."""
    import simplejpeg

    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_factor=8, min_height=1, strict=True)
    except ValueError as error:
        if "extraneous bytes" in str(error):
            return True
        if re.search("Corrupt|Premature", str(error)):
            raise
    return False


def decode_image(data: bytes, format: str) -> tuple[NDArray[Any], bool]:
    """Return the oriented gray or RGB pixels at full depth, and whether a JPEG has stray bytes.

    Some cameras always write stray bytes, but they are also the only sign of some corruption.
    """
    with translate_decoder_errors(f"the {format} picture is cut off or corrupt"):
        with images.open_image(data, (format,)) as image:
            is_gray = image.mode == "L" or image.mode.startswith(("I", "F"))
            pixels = np.array(image if is_gray else image.convert("RGB"))
        return pixels, format == "JPEG" and _has_stray_bytes(data)


def has_further_pages(data: bytes, format: str) -> bool:
    """Return whether a TIFF or PNG has a second page of the same size, which is no thumbnail."""
    from PIL import Image

    if not (format == "TIFF" or (format == "PNG" and b"acTL" in data[: data.find(b"IDAT")])):
        return False
    with translate_decoder_errors(f"the {format} picture is cut off or corrupt"):
        image = Image.open(BytesIO(data), formats=(format,))
        first_size = image.size
        if not getattr(image, "is_animated", False):
            return False
        if format == "TIFF":
            image.seek(1)
        return image.size == first_size


def stretch_contrast(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Return `values` as gray levels, from 0 at their minimum to 255 at their maximum."""
    is_finite = np.isfinite(values)
    if not is_finite.any():
        return np.zeros(values.shape, np.uint8)
    low, high = float(values[is_finite].min()), float(values[is_finite].max())
    return np.interp(np.where(is_finite, values, low), (low, high), (0, 255)).astype(np.uint8)
