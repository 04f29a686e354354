"""Temperatures from palettes, in pictures and video."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mastiframe
from mastiframe import UsageError
from mastiframe.io.palettes import STANDARD_PALETTES

RANGE = {"range_c": [20, 40]}


def apply_palette(levels, palette):
    if palette == "black_hot":
        return 255 - levels
    return cv2.applyColorMap(levels, STANDARD_PALETTES[palette])[..., ::-1]


@pytest.mark.parametrize("palette", ["black_hot", *STANDARD_PALETTES])
def test_palette_inversion_is_within_stated_error(open_bytes, builders, palette):
    celsius = builders.build_scene(60, 80)
    pixels = apply_palette(builders.convert_to_levels(celsius), palette)
    (exact,) = open_bytes(builders.encode_picture(pixels), palette=palette, **RANGE)
    (lossy,) = open_bytes(
        builders.encode_picture(pixels, "JPEG", quality=85), palette=palette, **RANGE
    )
    assert (exact.approximate, exact.problem) == (True, None)
    assert np.abs(exact.celsius - celsius).max() <= exact.error_c + 20 / 255
    assert np.nanpercentile(np.abs(lossy.celsius - celsius), 99) <= lossy.error_c
    assert exact.error_c < lossy.error_c < 2.5


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
@pytest.mark.parametrize(
    ("real", "named"), [("magma", "inferno"), ("turbo", "jet"), ("black_hot", "inferno")]
)
def test_palette_mismatch_gives_no_temperatures(open_bytes, builders, real, named, format):
    pixels = apply_palette(builders.convert_to_levels(builders.build_scene(60, 80)), real)
    (frame,) = open_bytes(builders.encode_picture(pixels, format), palette=named, **RANGE)
    assert frame.celsius is None
    assert f"not those of the {named} palette" in frame.problem


def test_palette_vendor_specific_name_raises_usage_error(open_bytes):
    with pytest.raises(UsageError, match="differ by maker"):
        open_bytes(b"", palette="iron")


@pytest.mark.parametrize(
    ("udder_c", "alarm", "verdict", "message"),
    [
        (36.2, False, "normal", "within"),
        (36.8, False, "undetermined", "Too close to call"),
        (37.5, False, "suspect", "above"),
        (36.2, True, "undetermined", "not in the palette"),
    ],
)
def test_screen_color_picture_needs_margin_beyond_error(
    builders, input_directory, build_celsius, write_labelme, udder_c, alarm, verdict, message
):
    pixels = apply_palette(builders.convert_to_levels(build_celsius(36, udder_c)), "inferno").copy()
    if alarm:
        pixels[35:37, 50:52] = (0, 255, 0)
    (input_directory / "1.png").write_bytes(builders.encode_picture(pixels))
    write_labelme(input_directory / "1.png")
    settings = ["segmenter=labels", "source.range_c=[20,40]", "source.palette=inferno"]
    [cow] = mastiframe.screen(input_directory, overrides=settings)
    assert cow.verdict == verdict
    assert message in cow.reason
    assert "approximate" in " ".join(cow.notes)


@pytest.mark.parametrize(("udder_c", "verdict"), [(37, "undetermined"), (39, "suspect")])
def test_screen_missing_udder_pixels_prevent_normal(
    input_directory, build_celsius, write_labelme, udder_c, verdict
):
    celsius = build_celsius(37, udder_c)
    celsius[35:39, 50:54] = np.inf
    np.save(input_directory / "1.npy", celsius)
    write_labelme(input_directory / "1.npy")
    [cow] = mastiframe.screen(input_directory, overrides=["segmenter=labels"])
    assert cow.verdict == verdict
    assert "16 pixels of the udder" in cow.cautions[0]


@pytest.mark.parametrize(("codec", "suffix"), [("mp4v", "mp4"), ("MJPG", "avi"), ("FFV1", "mkv")])
def test_video_random_access_gives_correct_frames(open_bytes, builders, codec, suffix):
    celsius_frames = [np.roll(builders.build_scene(48, 128), index, axis=1) for index in range(80)]
    data = builders.encode_video(
        [builders.convert_to_levels(values) for values in celsius_frames], codec, suffix
    )
    assert "source.range_c" in open_bytes(data)[0].problem
    recording, order = open_bytes(data, **RANGE), [3, 2, 79, 0, 40, 41, 39]
    assert (len(recording), recording.damage) == (80, None)
    with ThreadPoolExecutor(3) as pool:
        for index, frame in zip(order, pool.map(recording.read_frame, order), strict=True):
            errors = [np.abs(frame.celsius - values).mean() for values in celsius_frames]
            assert (frame.index, np.argmin(errors), frame.approximate) == (index, index, True)
            assert_allclose(frame.celsius.max(), celsius_frames[index].max(), atol=frame.error_c)


def test_video_truncated_logs_no_decoder_output(builders, celsius, input_directory):
    frames = [builders.convert_to_levels(celsius)] * 40
    for suffix, codec in (("avi", "MJPG"), ("mp4", "mp4v")):
        data = builders.encode_video(frames, codec, suffix)
        (input_directory / f"1.{suffix}").write_bytes(data[: len(data) * 2 // 3])
    # In a new process, because FFmpeg's verbosity is fixed at its first use.
    command = [sys.executable, "-P", "-m", "mastiframe", "inspect", input_directory, "--json"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1, "")
    assert ["cut off" in metadata["error"] for metadata in json.loads(result.stdout)] == [
        True,
        True,
    ]
