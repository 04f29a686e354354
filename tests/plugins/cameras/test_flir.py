import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import cv2
import numpy as np
import pytest

from mastiframe import InputError, UsageError
from mastiframe.plugins.cameras import fff_layout as layout
from mastiframe.plugins.cameras.fff_layout import BIG, CAMERA, IMAGE, LITTLE
from mastiframe.plugins.cameras.flir import FlirSource
from mastiframe.plugins.cameras.flir_writer import pack_block, write_seq

COUNT_C = 0.005
CAMERA_START = 128
NAN = float("nan")


def rebuild_block(fff_block, order=LITTLE, png=False, camera_bytes=CAMERA.size, **changes):
    """Return `fff_block` in another byte order or encoding, or with `changes` to its fields."""
    fields = CAMERA.unpack(fff_block, LITTLE, CAMERA_START) | changes
    counts = np.frombuffer(fff_block[CAMERA_START + CAMERA.size + IMAGE.size :], "<u2").reshape(
        24, 32
    )
    payload, subtype = counts.astype(order + "u2").tobytes(), 1 if order == BIG else 2
    if png:
        stored = counts if order == BIG else counts.byteswap()
        payload, subtype = cv2.imencode(".png", stored)[1].tobytes(), 3
    image = (layout.IMAGE_RECORD, subtype, IMAGE.pack(fields, order) + payload)
    camera = (layout.CAMERA_RECORD, 1, CAMERA.pack(fields, order)[:camera_bytes])
    return pack_block([image, camera], order)


def test_write_seq_round_trip_preserves_times_and_parameters(tmp_path, celsius_frames):
    start = datetime(2024, 7, 1, 5, 30, tzinfo=timezone(timedelta(hours=-4, minutes=-30)))
    path = write_seq(
        tmp_path / "v", iter(celsius_frames), start=start, frames_per_second=10, air_c=12
    )
    recording = FlirSource().open(path)
    assert (recording.format, len(recording), recording.damage) == ("FLIR SEQ", 5, None)
    np.testing.assert_allclose([frame.celsius for frame in recording], celsius_frames, atol=COUNT_C)
    frame = recording[-2]
    assert (frame.index, frame.path, frame.problem) == (3, path, None)
    assert frame.celsius.dtype == np.float32
    assert frame.time.isoformat() == "2024-07-01T05:30:00.300000-04:30"
    assert frame.valid_range_c == (-20, 120)
    assert frame.parameters == {
        "camera": "Simulated",
        "emissivity": 0.98,
        "distance_m": 1.8,
        "air_c": 12,
        "reflected_c": 20,
        "humidity": 0.5,
        "window_c": 20,
        "window_transmission": 1,
    }


def test_write_seq_nan_pixel_stays_nan(tmp_path):
    frame = FlirSource().open(write_seq(tmp_path / "v", [[[NAN, 30], [30, 30]]]))[0]
    assert np.isnan(frame.celsius).tolist() == [[True, False], [False, False]]


def test_write_seq_failure_leaves_no_file(tmp_path, celsius_frames):
    with pytest.raises(ValueError, match="unpack"):
        write_seq(tmp_path / "v", [celsius_frames[0], celsius_frames])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("order", [LITTLE, BIG])
@pytest.mark.parametrize("png", [False, True])
def test_flir_any_byte_order_and_payload_is_decoded(
    write_bytes, fff_block, celsius_frames, order, png
):
    recording = FlirSource().open(write_bytes(rebuild_block(fff_block, order, png)))
    assert recording.format == "FLIR FFF"
    np.testing.assert_allclose(recording[0].celsius, celsius_frames[0], atol=COUNT_C)


def test_flir_rotation_field_gives_upright_frame(write_bytes, fff_block, celsius_frames):
    frame = FlirSource().open(write_bytes(rebuild_block(fff_block, rotation=90)))[0]
    np.testing.assert_allclose(frame.celsius, np.rot90(celsius_frames[0]), atol=COUNT_C)
    assert frame.celsius.flags.c_contiguous


def test_flir_short_camera_record_has_no_time(write_bytes, fff_block, celsius_frames):
    frame = FlirSource().open(
        write_bytes(rebuild_block(fff_block, camera_bytes=layout.CALIBRATION_END))
    )[0]
    np.testing.assert_allclose(frame.celsius, celsius_frames[0], atol=COUNT_C)
    assert frame.time is None


def test_flir_jpeg_segments_late_and_unordered_are_joined(
    write_bytes, fff_block, celsius_frames, build_jpeg, split_flir_segments
):
    data = build_jpeg(*[(0xE2, bytes(60_000))] * 3, *reversed(split_flir_segments(fff_block)))
    assert FlirSource().accepts(data[:65536])
    recording = FlirSource().open(write_bytes(data))
    assert recording.format == "FLIR JPEG"
    np.testing.assert_allclose(recording[0].celsius, celsius_frames[0], atol=COUNT_C)


def test_flir_jpeg_without_thermal_image_returns_none(write_bytes, build_jpeg, split_flir_segments):
    assert FlirSource().open(write_bytes(build_jpeg())) is None
    photograph = pack_block([(0x0E, 1, bytes(40))])
    assert FlirSource().open(write_bytes(build_jpeg(*split_flir_segments(photograph)))) is None


@pytest.mark.parametrize(
    ("name", "stored", "shown"),
    [
        ("emissivity", 0.5, "0.5"),
        ("distance_m", 300, "300 m"),
        ("air_c", 93, "93 °C"),
        ("reflected_c", 298, "298 °C"),
        ("window_transmission", 0.82, "0.82"),
        ("humidity", 1.5, "1.5"),
    ],
)
def test_flir_implausible_condition_is_problem_until_overridden(
    tmp_path, celsius_frames, name, stored, shown
):
    path = write_seq(tmp_path / "v", celsius_frames[:1], **{name: stored})
    frame = FlirSource().open(path)[0]
    assert shown in frame.problem
    assert f"source.{name}=" in frame.problem
    assert np.isfinite(frame.celsius).any()
    assert FlirSource(**{name: 0.95}).open(path)[0].problem is None


@pytest.mark.parametrize(
    ("name", "stored", "correct"),
    [("emissivity", 0, 0.98), ("distance_m", -1, 1.8), ("humidity", NAN, 0.5), ("air_c", NAN, 20)],
)
def test_flir_uncomputable_conditions_are_fixed_by_override(
    write_bytes, fff_block, celsius_frames, name, stored, correct
):
    path = write_bytes(rebuild_block(fff_block, **{name: stored}))
    frame = FlirSource().open(path)[0]
    assert frame.celsius is None
    assert frame.picture.shape == (24, 32)
    assert f"source.{name}" in frame.problem
    rescued = FlirSource(**{name: correct}).open(path)[0]
    assert (rescued.problem, rescued.parameters[name]) == (None, correct)
    np.testing.assert_allclose(rescued.celsius, celsius_frames[0], atol=COUNT_C)


def test_flir_window_temperature_without_window_is_ignored(write_bytes, fff_block):
    path = write_bytes(rebuild_block(fff_block, window_c=NAN))
    assert FlirSource().open(path)[0].problem is None
    assert "source.window_c" in FlirSource(window_transmission=0.9).open(path)[0].problem


def test_flir_humidity_percentage_is_normalized(write_bytes, fff_block):
    path = write_bytes(rebuild_block(fff_block, humidity=65))
    assert FlirSource().open(path)[0].parameters["humidity"] == 0.65
    assert FlirSource(humidity=40).open(path)[0].parameters["humidity"] == 0.4


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("emissivity", 98),
        ("emissivity", 0),
        ("emissivity", "high"),
        ("emissivity", True),
        ("distance_m", -1),
        ("air_c", 293.15),
        ("reflected_c", NAN),
        ("humidity", 1.5),
        ("humidity", 101),
        ("window_c", [20]),
        ("window_transmission", 82),
    ],
)
def test_flir_invalid_setting_raises_usage_error(name, value):
    with pytest.raises(UsageError, match=f"source.{name} must"):
        FlirSource(**{name: value})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"width": 65535, "height": 65535}, "65535x65535"),
        ({"width": 31}, "stated size"),
        ({"b": NAN}, "calibration"),
        ({"r2": 0}, "calibration"),
        ({"r1": 1e-30}, "calibration"),
        ({"x": 1e9}, "calibration"),
    ],
)
def test_flir_invalid_size_or_calibration_raises_input_error(
    write_bytes, fff_block, changes, cause
):
    with pytest.raises(InputError, match=cause):
        FlirSource().open(write_bytes(rebuild_block(fff_block, **changes)))[0]


def test_recording_concurrent_reads_give_correct_frames(video, celsius_frames):
    recording, order = FlirSource().open(video), [4, 0, 3, 1, 2] * 20
    with ThreadPoolExecutor(4) as pool:
        frames = [frame.celsius for frame in pool.map(recording.read_frame, order)]
    np.testing.assert_allclose(frames, celsius_frames[order], atol=COUNT_C)


def test_recording_longer_video_uses_same_memory(tmp_path):
    def measure_peak_bytes(frames):
        path = write_seq(tmp_path / "v", (np.full((60, 80), 30.0) for _ in range(frames)))
        FlirSource().open(path)[0]  # builds the look-up table
        tracemalloc.start()
        assert sum(1 for _ in FlirSource().open(path)) == frames
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert measure_peak_bytes(300) - measure_peak_bytes(30) < 2 * 60 * 80
