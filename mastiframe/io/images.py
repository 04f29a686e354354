"""Image operations shared by sources, reports, annotations and segmenters."""

__lazy_modules__ = ["mastiframe.io.false_color", "PIL", "cv2", "PIL", "mastiframe.io.false_color"]

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from math import floor
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from mastiframe import limits
from mastiframe.domain.frames import Frame
from mastiframe.errors import InputError
from mastiframe.io.false_color import recover_levels

# A lamp or the sky must not compress the animal into a few gray levels.
SCENE_RANGE_C = (-15.0, 45.0)
_IMAGE_FORMATS = ("JPEG", "PNG", "BMP", "TIFF")
_UNKNOWN_PALETTE = (
    "its colors match no known thermal palette and no scale bar in it, so warm cannot be told from "
    "cold; use the camera's radiometric file, or export it in white-hot gray or with its scale bar"
)
_recovered_levels: WeakKeyDictionary[Frame, NDArray[np.uint8] | None] = WeakKeyDictionary()

# Pillow's warnings about a corrupt or oversized image would duplicate the `InputError`.
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")
warnings.filterwarnings("ignore", "Image size .* exceeds limit", module=r"PIL\.")


class UnknownPaletteError(InputError):
    """Neither a scale bar nor a known palette explains a picture's colors."""


def _recover_gray_levels(frame: Frame) -> NDArray[np.uint8] | None:
    picture = frame.image
    if picture.ndim == 2:
        return ~picture if frame.parameters.get("palette") == "black_hot" else picture
    if frame not in _recovered_levels:
        _recovered_levels[frame] = recover_levels(picture)
    return _recovered_levels[frame]


def intensity(frame: Frame) -> NDArray[np.float32]:
    """Return one finite value per pixel that increases with temperature: °C, or a gray level.

    A false-color picture gives its position on its palette, from 0 to 255. Raises `InputError` for
    a color picture that neither a scale bar nor a known palette explains.
    """
    if frame.celsius is None:
        if (levels := _recover_gray_levels(frame)) is None:
            raise UnknownPaletteError(frame.path or Path("picture"), _UNKNOWN_PALETTE)
        return levels.astype(np.float32)
    celsius = frame.celsius
    if np.isnan(celsius.min()):
        celsius = np.nan_to_num(celsius, nan=np.fmin.reduce(celsius, axis=None, initial=45.0))
    return np.clip(celsius, *SCENE_RANGE_C)


def compute_display_range(
    frames: Iterable[Frame], span_c: float = np.inf
) -> tuple[float, float] | None:
    """Return integer bounds in °C for `frames`, at most `span_c` apart; None without °C."""
    values = [intensity(frame) for frame in frames if frame.celsius is not None]
    if not values:
        return None
    # Erosion keeps a dead pixel from setting the scale.
    high = floor(max(cv2.erode(image, np.ones((3, 3), np.uint8)).max() for image in values)) + 1
    return max(floor(min(image.min() for image in values)), high - span_c), high


def convert_to_gray(frame: Frame, scale_c: tuple[float, float] | None) -> NDArray[np.uint8]:
    """Return `frame` in 256 levels, for display. `scale_c` gives black and white in °C.

    A color picture in no known palette is shown by its brightness.
    """
    if frame.celsius is None:
        levels = _recover_gray_levels(frame)
        gray = cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY) if levels is None else levels
        return gray.astype(np.uint8)
    values = intensity(frame)
    if scale_c:
        low, high = scale_c
        values = np.clip((values - low) * (255 / (high - low)) + 0.5, 0, 255)
    return values.astype(np.uint8)


def find_contours(region: NDArray[np.bool_], tolerance: float) -> list[NDArray[Any]]:
    """Return each component's outer contour, as (x, y) vertices within `tolerance` pixels."""
    mask = region.view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [cv2.approxPolyDP(contour, tolerance, True)[:, 0] for contour in contours]


def encode_image(suffix: str, image: NDArray[Any], *options: int) -> bytes:
    """Return `image` (gray or BGR) in the format of `suffix`, with OpenCV's `options`."""
    return cv2.imencode(suffix, image, options)[1].tobytes()


@contextmanager
def open_image(data: bytes, formats: tuple[str, ...] | None = None) -> Iterator["Image.Image"]:
    """Decode `data` and apply its EXIF orientation. Raises `ValueError` if it is invalid."""
    try:
        with Image.open(BytesIO(data), formats=formats or _IMAGE_FORMATS) as image:
            limits.check_pixels(*image.size)
            ImageOps.exif_transpose(image, in_place=True)
            yield image
    except Image.DecompressionBombError as error:
        cause = f"no thermal camera takes pictures this large ({error})"
        raise limits.LimitExceededError(f"{cause}; use the camera's original file") from None
    except limits.LimitExceededError:
        raise
    except Exception as error:  # Pillow fails on damaged bytes in every way
        raise ValueError("its picture cannot be decoded") from error


def decode_gray_image(data: bytes) -> NDArray[Any]:
    """Return the gray levels of the image file in `data`."""
    with open_image(data) as image:
        return np.array(image.convert("L"))


def apply_orientation(image: NDArray[Any], orientation: object) -> NDArray[Any]:
    """Return `image` rotated and mirrored as the EXIF `orientation` specifies."""
    if orientation in (5, 6, 7, 8):
        image = image.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        image = image[:, ::-1]
    if orientation in (3, 4, 7, 8):
        image = image[::-1]
    return np.ascontiguousarray(image)
