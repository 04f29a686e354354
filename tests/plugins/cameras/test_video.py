"""Truncated videos against valid ones with odd frame counts, and the range of luma."""

from pathlib import Path

import numpy as np
import pytest

import mastiframe

VIDEOS = Path(__file__).with_name("videos")
OVERRIDES = ["source.range_c=[20,40]"]
RAMP = np.tile(np.linspace(0, 255, 64).round(), (48, 1))
FRAME_COUNTS = {
    "trimmed.mp4": 25,
    "fragmented.mp4": 30,
    "dropped_frames.avi": 30,
    "variable_rate.mkv": 30,
    "live.mkv": 30,
    "plain.wmv": 30,
}


@pytest.mark.parametrize(("name", "frame_count"), FRAME_COUNTS.items())
def test_video_with_odd_frame_count_is_undamaged(name, frame_count):
    recording = mastiframe.read(VIDEOS / name, overrides=OVERRIDES)
    assert (len(recording), recording.damage) == (frame_count, None)


@pytest.mark.parametrize("name", FRAME_COUNTS)
@pytest.mark.parametrize("is_zero_filled", [False, True])
def test_video_truncated_is_damaged(name, is_zero_filled, tmp_path):
    data = (VIDEOS / name).read_bytes()
    indices = data[: len(data) * 11 // 20]
    (tmp_path / name).write_bytes(indices.ljust(len(data), b"\0") if is_zero_filled else indices)
    [metadata] = mastiframe.inspect(tmp_path / name)
    assert "cut off" in metadata["error"]


def test_screen_truncated_matroska_is_undetermined(
    run_cli, builders, input_directory, build_celsius, write_labelme
):
    data = builders.encode_video(
        [builders.convert_to_levels(build_celsius(37, 37))] * 40, "FFV1", "mkv"
    )
    arguments = "screen", input_directory, "segmenter=labels", *OVERRIDES
    write_labelme(input_directory / "1.mkv")
    (input_directory / "1.mkv").write_bytes(data)
    assert "0 undetermined, 1 normal" in run_cli(*arguments, "--out", "whole").out
    (input_directory / "1.mkv").write_bytes(data[: len(data) // 2])
    result = run_cli(*arguments, "--out", "half")
    assert (result.status, "1 undetermined, 0 normal" in result.out) == (1, True)
    assert "cut off" in result.err


@pytest.mark.parametrize(
    ("name", "levels", "max_error_c"),
    [
        ("full_untagged.mp4", RAMP, 0.4),
        ("full_tagged.mp4", RAMP, 0.4),
        ("limited_untagged.mp4", RAMP, 0.4),
        ("full_untagged_midtones.mp4", RAMP.clip(30, 235), 1.7),
    ],
)
def test_h264_any_luma_range_is_within_stated_error(name, levels, max_error_c):
    frame = mastiframe.read(VIDEOS / name, overrides=OVERRIDES)[0]
    error_c = np.abs(frame.celsius - (20 + levels / 255 * 20)).max()
    assert error_c <= min(frame.error_c, max_error_c)


@pytest.mark.parametrize(
    ("udder_columns", "verdict"), [((20, 27), "normal"), ((52, 57), "suspect")]
)
def test_screen_assumed_luma_range_still_gives_verdict(
    input_directory, write_labelme, udder_columns, verdict
):
    path = input_directory / "1.mp4"
    path.write_bytes((VIDEOS / "limited_untagged.mp4").read_bytes())
    udder_box = (udder_columns[0], 20), (udder_columns[1], 40)
    write_labelme(path, {"eye": ((32, 4), (40, 12)), "udder": udder_box}, (64, 48))
    [cow] = mastiframe.screen(path, overrides=["segmenter=labels", "source.range_c=[33,40]"])
    assert cow.verdict == verdict
