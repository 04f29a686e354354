"""NumPy's .npy and .npz files, of one frame or several."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from mastiframe import limits
from mastiframe.sdk import DecodeError, translate_decoder_errors

SIGNATURE = b"\x93NUMPY"
_MAX_CHANNELS = 4
_CORRUPT = "the NumPy file is cut off, corrupt or holds Python objects"
_ADVICE = "save one array of numbers, as height x width or frames x height x width"


def map_frames(path: Path) -> NDArray[Any]:
    """Return the frames of the .npy file `path`, memory-mapped."""
    with translate_decoder_errors(_CORRUPT, _ADVICE):
        return _reshape_frames(npy.open_memmap(path, "r"))


def read_archive_frames(archive: zipfile.ZipFile) -> NDArray[Any]:
    limits.check_archive(archive)
    if len(names := archive.namelist()) > 1:
        raise DecodeError(f"it holds {len(names)} arrays", _ADVICE)
    with translate_decoder_errors(_CORRUPT, _ADVICE), archive.open(names[0]) as file:
        # NumPy's own reader would allocate whatever the header asks for.
        is_version_1 = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        shape, is_fortran_order, dtype = read_header(file)
        values = np.frombuffer(file.read(), dtype)
        return _reshape_frames(values.reshape(shape, order="F" if is_fortran_order else "C"))


def _reshape_frames(array: NDArray[Any]) -> NDArray[Any]:
    description = f"it holds {array.dtype.name} values in the shape {array.shape}"
    if array.ndim > 2 and array.shape[-1] == 1:
        array = array[..., 0]
    has_channels = array.ndim == 3 and array.shape[-1] <= _MAX_CHANNELS
    if array.dtype.kind not in "fiu" or array.ndim not in (2, 3) or has_channels or not array.size:
        raise DecodeError(description, _ADVICE)
    frames = array[None] if array.ndim == 2 else array
    limits.check_pixels(frames.shape[2], frames.shape[1])
    limits.check(len(frames), limits.MAX_FRAMES, "frames")
    return frames
