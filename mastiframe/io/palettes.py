"""The false-color palettes of thermal cameras and imaging libraries, from cold to hot."""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

LEVEL_COUNT = 256
STANDARD_PALETTES = {
    "inferno": cv2.COLORMAP_INFERNO,
    "magma": cv2.COLORMAP_MAGMA,
    "plasma": cv2.COLORMAP_PLASMA,
    "viridis": cv2.COLORMAP_VIRIDIS,
    "turbo": cv2.COLORMAP_TURBO,
    "jet": cv2.COLORMAP_JET,
}
"""These have one definition, so a color's level is linear in temperature."""

# Vendors vary the others' colors and spacing, so they give an order of levels and no degrees.
_OPENCV_PALETTES = {
    "hot": cv2.COLORMAP_HOT,
    "parula": cv2.COLORMAP_PARULA,
    "opencv_rainbow": cv2.COLORMAP_RAINBOW,
}
_CONTROL_POINTS = {
    "gray": "000000 ffffff",
    "red_hot": "000000 383838 707070 a8a8a8 e0e0e0 ff0000",
    "iron": "000000 000060 380090 6800a0 9800a0 b80898 cc2080 e04050 ec5820 f87400 fc9000 ffa800 "
    "ffc400 ffdc10 fff050 fffca8 ffffff",
    "iron_red": "000000 000090 9000a0 ff0020 ff8000 ffff00 ffffff",
    "iron_blue": "000000 000080 0000ff 6400ff c829d6 ff6996 ffa857 ffe817 ffffff",
    "lava": "000000 1838a0 0868a0 008888 682878 b81858 e82828 f86000 ffa000 ffe030 ffffff",
    "arctic": "000080 0010f0 1070ff 30e0ff 508890 606060 c06820 ff8800 ffd000 ffffe0",
    "rainbow": "000040 001860 003c90 0054c0 0068e0 0080d0 209880 80c010 c0d400 e0d400 f8bc10 "
    "ff8020 ff2038 ff2050 ff7080 ffb0a8 ffe8d0",
    "rainbow_high_contrast": "000000 e000e0 000098 00e0e0 005000 e0e000 780000 d83030 ffffff",
    "spectrum": "0000ff 00ffff 00ff00 ffff00 ff0000",
    "spectrum_black_white": "000000 0000ff 00ffff 00ff00 ffff00 ff0000 ffffff",
    "spectrum_violet": "000000 8000a0 0000ff 00ffff 00ff00 ffff00 ff0000 ffffff",
    "spectrum_magenta_cold": "ff00ff 0000ff 00ffff 00ff00 ffff00 ff0000 ffffff",
    "spectrum_magenta_hot": "000000 0000ff 00ffff 00ff00 ffff00 ff0000 ff00ff ffffff",
    "spectrum_without_cyan": "000000 0000ff 00ff00 ffff00 ff0000 ffffff",
    "spectrum_seven_colors": "9400d3 4b0082 0000ff 00ff00 ffff00 ff8000 ff0000",
    "blue_green_red": "0000ff 00ff00 ff0000",
    "blue_red": "000000 2030a0 3090e0 40c8b0 50c040 e8e030 f08020 d82020 ffffff",
    "matplotlib_rainbow": "8000ff 4062fa 00b4ec 40ecd4 80ffb4 c0ec8e ffb462 ff6232 ff0000",
    "nipy_spectral": "000000 880099 0000dd 0099dd 00aa88 00bb00 00ff00 eeee00 ff9900 dd0000 cccccc",
}
PALETTE_NAMES = (*_CONTROL_POINTS, *STANDARD_PALETTES, *_OPENCV_PALETTES)
_CHUNK_SIZE = 2048
_MAX_TABLE_BIT_COUNT = 6


def resample_palette(colors: NDArray[Any], count: int = LEVEL_COUNT) -> NDArray[np.float32]:
    """Return `count` colors, interpolated evenly along the rows of `colors`."""
    positions = np.linspace(0, len(colors) - 1, count)
    channels = [np.interp(positions, np.arange(len(colors)), channel) for channel in colors.T]
    return np.stack(channels, axis=1).astype(np.float32)


@cache
def get_palette(name: str) -> NDArray[np.float32]:
    """Return the `LEVEL_COUNT` RGB rows of one of `PALETTE_NAMES`."""
    if name in _CONTROL_POINTS:
        points = np.frombuffer(bytes.fromhex(_CONTROL_POINTS[name]), np.uint8)
        return resample_palette(points.reshape(-1, 3))
    ramp = np.arange(LEVEL_COUNT, dtype=np.uint8)[None]
    bgr = cv2.applyColorMap(ramp, (STANDARD_PALETTES | _OPENCV_PALETTES)[name])[0]
    return bgr[:, ::-1].astype(np.float32)


def index_colors(
    rgb: NDArray[np.uint8], bit_count: int = 8
) -> tuple[NDArray[np.float32], NDArray[Any]]:
    """Return the distinct colors of `rgb` at `bit_count` bits, and each pixel's index in them."""
    step = 1 << 8 - bit_count
    red, green, blue = (channel.astype(np.int32) for channel in cv2.split(rgb // np.uint8(step)))
    codes, shape = (red << bit_count | green) << bit_count | blue, (1 << bit_count,) * 3
    if bit_count > _MAX_TABLE_BIT_COUNT:
        distinct, indices = np.unique(codes, return_inverse=True)
    else:  # a small table is several times faster than a sort
        is_present, table = np.zeros(np.prod(shape), bool), np.empty(np.prod(shape), np.int32)
        is_present[codes] = True
        distinct = np.flatnonzero(is_present)
        table[distinct] = np.arange(len(distinct))
        indices = table.take(codes)
    colors = np.stack(np.unravel_index(distinct, shape), axis=1) * step + (step - 1) / 2
    return colors.astype(np.float32), indices


def match_colors(
    colors: NDArray[np.float32], palette: NDArray[np.float32]
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Return the index of the nearest row of `palette` to each of `colors`, and its distance."""
    half_norms = (palette**2).sum(axis=1) / 2
    chunks = (colors[start : start + _CHUNK_SIZE] for start in range(0, len(colors), _CHUNK_SIZE))
    levels = np.concatenate([(half_norms - chunk @ palette.T).argmin(axis=1) for chunk in chunks])
    offsets = colors - palette.take(levels, axis=0)
    return levels, np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
