import runpy
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from mastiframe.pipeline.frame_reader import RecordingReader
from mastiframe.plugins.cameras.flir_writer import write_seq


@pytest.fixture(scope="session")
def builders():
    """The encoders of each format, which also seed the fuzzer."""
    return SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "fuzz/builders.py"))


@pytest.fixture
def celsius(builders):
    return builders.build_scene()


@pytest.fixture
def open_bytes(write_bytes):
    """Return a function that opens bytes through the registered sources."""
    return lambda data, **settings: RecordingReader({"name": "auto", **settings}).open(
        write_bytes(data)
    )


@pytest.fixture
def celsius_frames():
    """Five small frames, each with its own temperatures."""
    return np.random.default_rng(0).uniform(10, 40, (5, 24, 32)).astype(np.float32)


@pytest.fixture
def video(tmp_path, celsius_frames):
    return write_seq(tmp_path / "video.seq", celsius_frames)


@pytest.fixture
def gray():
    """A smooth image that spans 0 to 255."""
    noise = np.random.default_rng(1).random((48, 64))
    smooth = cv2.GaussianBlur(noise, (0, 0), 3)
    return cv2.normalize(smooth, None, 0, 255, cv2.NORM_MINMAX).round().astype(np.uint8)


@pytest.fixture
def build_jpeg(builders, gray):
    """Return a function that encodes a gray JPEG with extra (marker, body) segments."""
    return partial(builders.insert_segments, cv2.imencode(".jpg", gray)[1].tobytes())


@pytest.fixture
def split_flir_segments():
    """Return a function that splits an FFF block into JPEG segments."""

    def split_block(block):
        parts = [block[start : start + 1000] for start in range(0, len(block), 1000)]
        last = len(parts) - 1
        return [(0xE1, b"FLIR\0\1" + bytes([n, last]) + part) for n, part in enumerate(parts)]

    return split_block


@pytest.fixture
def fff_block(tmp_path, celsius_frames):
    """The bytes of one FFF block."""
    return write_seq(tmp_path / "still.fff", celsius_frames[:1]).read_bytes()


@pytest.fixture
def write_bytes(tmp_path):
    """Return a function that writes bytes under a non-ASCII name with no known suffix."""

    def write_file(data):
        path = tmp_path / "kuh größe 牛.dat"
        path.write_bytes(data)
        return path

    return write_file
