"""A corrupt file gives complete frames or an `InputError`, and nothing else."""

import zlib

import cv2
import numpy as np
import pytest

from mastiframe import InputError
from mastiframe.plugins.cameras.flir import FlirSource
from mastiframe.plugins.cameras.picture import PictureSource

PICTURES = [".jpg", ".png", ".bmp", ".tif"]


@pytest.fixture
def blocks(video):
    data = video.read_bytes()
    length = len(data) // 5
    return [data[start : start + length] for start in range(0, len(data), length)]


def identify_frames(path, celsius_frames):
    """Return the index in `celsius_frames` of each frame in `path`, and its damage."""
    recording = FlirSource().open(path)
    errors = [np.abs(celsius_frames - frame.celsius).max(axis=(1, 2)) for frame in recording]
    assert all(error.min() < 0.005 for error in errors)
    return [int(error.argmin()) for error in errors], recording.damage


@pytest.mark.parametrize("kept_bytes", [1, 30, 100, 700, -1])
def test_seq_truncated_keeps_complete_frames(write_bytes, blocks, celsius_frames, kept_bytes):
    indices, damage = identify_frames(
        write_bytes(b"".join(blocks[:3]) + blocks[3][:kept_bytes]), celsius_frames
    )
    assert indices == [0, 1, 2]
    assert "cut off" in damage
    assert "3 whole frames" in damage


def test_seq_padding_between_frames_is_valid(write_bytes, blocks, celsius_frames):
    padded = b"".join(block + bytes(32) for block in blocks)
    assert identify_frames(write_bytes(padded), celsius_frames) == ([0, 1, 2, 3, 4], None)


@pytest.mark.parametrize(
    "corrupt", [lambda block: bytes(40) + block[40:], lambda block: block[:-90]]
)
@pytest.mark.parametrize("corrupt_index", [0, 2])
def test_seq_corrupt_frame_keeps_later_frames(
    write_bytes, blocks, celsius_frames, corrupt, corrupt_index
):
    blocks[corrupt_index] = corrupt(blocks[corrupt_index])
    indices, damage = identify_frames(write_bytes(b"".join(blocks)), celsius_frames)
    assert indices == [index for index in range(5) if index != corrupt_index]
    assert "corrupt" in damage


def test_seq_signature_in_pixels_starts_no_frame(write_bytes, blocks):
    blocks[1] = blocks[1][:-200] + blocks[1][:24] + blocks[1][-176:]
    recording = FlirSource().open(write_bytes(bytes(32).join(blocks)))
    assert (len(recording), recording.damage) == (5, None)


def test_flir_jpeg_missing_segment_raises_input_error(
    write_bytes, fff_block, build_jpeg, split_flir_segments
):
    first, _, last = split_flir_segments(fff_block)
    with pytest.raises(InputError, match="1 of the 3 parts"):
        FlirSource().open(write_bytes(build_jpeg(first, last)))


@pytest.mark.parametrize("source", [FlirSource(), PictureSource()])
def test_sources_empty_or_missing_file_raises_input_error(source, write_bytes, tmp_path):
    with pytest.raises(InputError, match="empty"):
        source.open(write_bytes(b""))
    with pytest.raises(InputError, match="cannot be read"):
        source.open(tmp_path / "absent")


@pytest.mark.parametrize("suffix", PICTURES)
def test_picture_truncated_raises_without_stderr_output(write_bytes, gray, suffix, capfd):
    data = cv2.imencode(suffix, gray)[1].tobytes()
    for length in (20, len(data) // 2, len(data) * 7 // 8):
        with pytest.raises(InputError, match="cut off"):
            PictureSource().open(write_bytes(data[:length]))[0]
    assert capfd.readouterr().err == ""


def test_jpeg_with_missing_data_is_not_partly_decoded(write_bytes, build_jpeg, capfd):
    data = build_jpeg()
    with pytest.raises(InputError, match="corrupt"):
        PictureSource().open(write_bytes(data[:-400] + data[-2:]))[0]
    assert capfd.readouterr().err == ""


def test_jpeg_with_stray_bytes_has_problem(write_bytes, build_jpeg):
    data = build_jpeg()
    frame = PictureSource(range_c=[20, 40]).open(write_bytes(data[:-2] + b"\1" * 30 + data[-2:]))[0]
    assert "may be corrupt" in frame.problem


def test_picture_oversized_header_is_not_decoded(write_bytes, gray):
    data = bytearray(cv2.imencode(".png", gray)[1])
    data[16:24] = (30_000).to_bytes(4, "big") * 2
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4, "big")
    with pytest.raises(InputError, match="900000000 pixels"):
        PictureSource().open(write_bytes(data))[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["seq", "flir jpeg", *PICTURES])
def test_sources_random_corruption_raises_only_input_error(
    kind, write_bytes, video, fff_block, gray, build_jpeg, split_flir_segments, capfd
):
    if kind in PICTURES:
        source, whole = PictureSource(range_c=[20, 40]), cv2.imencode(kind, gray)[1].tobytes()
    else:
        source = FlirSource()
        whole = video.read_bytes() if kind == "seq" else build_jpeg(*split_flir_segments(fff_block))
    rng, causes, frames = np.random.default_rng(2), [], []
    for _ in range(200):
        data = np.frombuffer(whole, np.uint8).copy()
        # Headers lie at the start of a file, and a TIFF's at the end.
        reach = rng.choice([40, 300, len(data)])
        data[rng.integers(-reach // 2, reach, 3)] ^= rng.integers(1, 256, 3, np.uint8)
        data = data[: rng.integers(len(data))] if rng.random() < 0.25 else data
        try:
            frames += source.open(write_bytes(data.tobytes())) or []
        except InputError as error:
            causes.append(error.cause)
    assert causes
    assert all("; " in cause and "\n" not in cause for cause in causes)
    assert all(frame.celsius is not None or frame.problem for frame in frames)
    if kind != ".tif":  # libtiff prints its own line about corrupt compressed data
        assert capfd.readouterr().err == ""
