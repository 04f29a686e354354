"""Udder IoU of the shipped segmenter on real gray pictures, and on the same ones in false color.

The FLIR and UNI-T palettes come out of real camera files. A random variant moves every control
point of a palette by up to 40 in each channel, and changes the spacing by a power of 0.8 to 1.25.
"""

import argparse
import csv
import struct
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from common import describe_hardware, print_table
from matplotlib import colormaps
from numpy.typing import NDArray

from mastiframe import UDDER, Frame, InputError, intensity
from mastiframe.config.overrides import compose_config
from mastiframe.io.palettes import get_palette, resample_palette
from mastiframe.pipeline.model_store import load_segmenter

Array = NDArray[Any]
RNG = np.random.default_rng(0)


def read_flir_palette(path: Path, name: bytes) -> Array:
    """Return the 224 limited-range YCrCb colors that follow `name` in a FLIR JPEG, in RGB."""
    data = path.read_bytes()
    start = data.index(name + b"\0") + 32
    ycrcb = np.frombuffer(data, np.uint8, 224 * 3, start).reshape(1, -1, 3)
    expanded = (ycrcb - np.float32([16, 128, 128])) / np.float32([219, 224, 224]) + [0, 0.5, 0.5]
    return resample_palette(255 * cv2.cvtColor(np.float32(expanded), cv2.COLOR_YCrCb2RGB)[0])


def read_uni_t_palette(path: Path) -> Array:
    data = path.read_bytes()
    packed = np.frombuffer(data, np.uint8, 512, struct.unpack_from("<I", data, 2)[0] + 240 * 320)
    return cv2.cvtColor(packed.reshape(1, 256, 2), cv2.COLOR_BGR5652RGB)[0]


def vary_palette(palette: Array, point_count: int) -> Array:
    points = resample_palette(palette, point_count) + RNG.uniform(-40, 40, (point_count, 3))
    positions = np.linspace(0, 1, 256) ** (1.25 ** RNG.uniform(-1, 1))
    return resample_palette(points.clip(0, 255))[(255 * positions).round().astype(int)]


def render_picture(gray: Array, palette: Array, quality: int | None, has_bar: bool) -> Array:
    table = palette.clip(0, 255).round().astype(np.uint8)
    rgb = table[gray]
    if has_bar:
        rgb[29:211, -17:-5] = 0
        rgb[30:210, -16:-6] = table[np.linspace(255, 0, 180).astype(int), None]
    if quality is None:
        return rgb
    _, data = cv2.imencode(".jpg", rgb[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, quality))
    return cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)


def list_cases(cameras: Path) -> list[tuple[str, Callable[[], Array], int | None, bool]]:
    """Return each case's name, palette factory, JPEG quality, and whether it has a scale bar."""
    flir, ramp = cameras / "flir_jpeg", np.arange(256)
    iron = read_flir_palette(flir / "e60_floor.jpg", b"Iron")
    rainbow = read_flir_palette(flir / "c2_stored_portrait.jpg", b"Rainbow")
    contrast = read_flir_palette(flir / "ax8_pipe.jpg", b"Rainbow HC")
    return [
        ("FLIR Iron", lambda: iron, None, False),
        ("FLIR Iron", lambda: iron, 75, False),
        ("FLIR Rainbow", lambda: rainbow, None, False),
        ("FLIR Rainbow", lambda: rainbow, 75, False),
        ("FLIR Rainbow", lambda: rainbow, 75, True),
        ("FLIR Rainbow HC", lambda: contrast, 75, False),
        ("UNI-T iron", lambda: read_uni_t_palette(cameras / "unit_bmp/uti260b_roi.bmp"), 75, False),
        ("Matplotlib jet", lambda: 255 * colormaps["jet"](ramp)[:, :3], 75, False),
        ("OpenCV rainbow", lambda: get_palette("opencv_rainbow"), 75, False),
        ("Iron, random variants", lambda: vary_palette(iron, 7), 75, False),
        ("Rainbow, random variants", lambda: vary_palette(rainbow, 9), 75, False),
        ("Spectrum, random variants", lambda: vary_palette(get_palette("spectrum"), 5), 75, False),
        ("Unknown (gist_ncar)", lambda: 255 * colormaps["gist_ncar"](ramp)[:, :3], 75, True),
    ]


def measure_iou(segmenter: Any, pictures: list[Array], masks: list[Array]) -> tuple[float, ...]:
    """Return the pooled IoU, the refusals (which count as empty masks), and the ms per picture."""
    intersection = union = refused_count = seconds = 0.0
    for picture, expected in zip(pictures, masks, strict=True):
        frame, start = Frame(picture=picture), time.process_time()
        try:
            intensity(frame)
            seconds += time.process_time() - start
            actual = next(iter(segmenter.segment([frame]))) == UDDER
        except InputError:
            actual, refused_count = np.zeros_like(expected), refused_count + 1
        intersection += (actual & expected).sum()
        union += (actual | expected).sum()
    return intersection / union, refused_count, 1000 * seconds / len(pictures)


def measure_cases(data: Path, split: str, step: int) -> Any:
    with (data / "udders/index.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == split][::step]
    grays, masks = (
        [cv2.imread(data / "udders" / row[key], cv2.IMREAD_GRAYSCALE) for row in rows]
        for key in ("image", "mask")
    )
    masks, segmenter = [mask > 127 for mask in masks], load_segmenter(compose_config(), None)
    gray_iou, _, _ = measure_iou(segmenter, grays, masks)
    yield f"Gray, {len(rows)} pictures", "", "", f"{gray_iou:.3f}", "", "", ""
    for name, get_colors, quality, has_bar in list_cases(data / "cameras"):
        pictures = [render_picture(gray, get_colors(), quality, has_bar) for gray in grays]
        iou, refused_count, ms = measure_iou(segmenter, pictures, masks)
        figures = f"{iou:.3f}", f"{gray_iou - iou:+.3f}", int(refused_count), f"{ms:.0f}"
        yield name, quality or "none", "yes" if has_bar else "no", *figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds udders/ and cameras/")
    parser.add_argument("--split", default="test")
    parser.add_argument("--step", type=int, default=1, help="use every STEP-th picture")
    options = parser.parse_args()
    print(describe_hardware(), end="\n\n")
    header = "Palette", "JPEG quality", "Scale bar", "IoU", "Loss", "Refused", "ms of CPU"
    print_table(header, measure_cases(options.data, options.split, options.step))
