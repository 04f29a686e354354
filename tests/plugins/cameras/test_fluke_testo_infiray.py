"""Fluke IS2, Testo BMT and InfiRay P2 Pro files, and the variants that are only named."""

import io
import zipfile
from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mastiframe
from mastiframe import InputError

COUNT_C = 0.012


@pytest.mark.parametrize("offset_c", [0, -30])
def test_is2_counts_are_converted_on_each_piece(open_bytes, builders, celsius, offset_c):
    recording = open_bytes(builders.encode_is2(celsius + offset_c))
    (frame,) = recording
    assert_allclose(frame.celsius, celsius + offset_c, atol=COUNT_C)
    assert (recording.format, frame.problem, frame.valid_range_c) == ("Fluke IS2", None, (-20, 100))
    conditions = {"emissivity": 0.97, "reflected_c": 22, "window_transmission": 1}
    assert frame.parameters == {"camera": "Ti401P", **conditions}


@pytest.mark.parametrize(
    ("year", "expected"), [(2025, datetime(2025, 3, 4, 5, 6, 8)), (1980, None)]
)
def test_is2_time_comes_from_archive_member(open_bytes, builders, celsius, year, expected):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in builders.build_is2_members(celsius).items():
            archive.writestr(zipfile.ZipInfo(name, (year, 3, 4, 5, 6, 8)), data)
    assert open_bytes(file.getvalue())[0].time == expected


@pytest.mark.parametrize(
    ("stored", "setting"),
    [
        ({"emissivity": 0.6}, "emissivity"),
        ({"emissivity": 0.0}, "emissivity"),
        ({"reflected_c": 150.0}, "reflected_c"),
        ({"transmission": 0.95}, "window_transmission"),
    ],
)
def test_is2_wrong_stored_condition_is_problem_until_overridden(
    open_bytes, builders, celsius, stored, setting
):
    info = "Images/Main/IRImageInfo.gpbenc"
    members = builders.build_is2_members(celsius)
    data = builders.encode_zip(
        members | {info: builders.build_is2_members(celsius, **stored)[info]}
    )
    assert f"source.{setting}=" in open_bytes(data)[0].problem
    (frame,) = open_bytes(data, emissivity=0.97, reflected_c=22, window_transmission=1)
    assert frame.problem is None
    assert_allclose(frame.celsius, celsius, atol=COUNT_C)


def test_is2_unsupported_variant_is_named_with_export_advice(tmp_path, builders, celsius):
    members = builders.build_is2_members(celsius)
    variants = [
        builders.encode_is2(celsius, table_count=2),
        builders.encode_zip({"CameraInfo.gpbenc": members["CameraInfo.gpbenc"]}),
        builders.encode_zip({"ImageProperties.json": "{}", "Images/Main/IR.data": bytes(99)}),
        bytes(range(256)),
    ]
    for data in variants:
        (tmp_path / "IR1.IS2").write_bytes(data)
        with pytest.raises(InputError, match=r"Fluke IS2.*not supported; export"):
            mastiframe.read(tmp_path / "IR1.IS2")


def test_is2_corrupt_or_oversized_member_raises(open_bytes, builders, celsius):
    members, pieces = builders.build_is2_members(celsius), builders.FLUKE_PIECES
    for data, cause in [
        (builders.encode_zip(members)[:-200], "IS2 file is cut off"),
        (builders.encode_zip(members | {"Images/Main/IR.data": bytes(64)}), "stated size of 32x24"),
        (
            builders.encode_zip(members | {"CameraInfo.gpbenc": b"\x08\1" * 10**6}),
            "limit of 262,144",
        ),
        (
            builders.encode_is2(celsius, pieces=[*pieces[:2], (0.0, 3500.0, 55.0, 0.4)]),
            "calibration",
        ),
        (builders.encode_is2(celsius, pieces=pieces[:1]), "calibration"),
    ]:
        with pytest.raises(InputError, match=cause):
            open_bytes(data)


def test_bmt_matrix_and_metadata_are_read(open_bytes, builders, celsius):
    recording = open_bytes(builders.encode_bmt(celsius), range_c=[0, 1], emissivity=0.5)
    (frame,) = recording
    assert_allclose(frame.celsius, celsius, atol=1e-5)
    assert (recording.format, frame.problem, frame.valid_range_c) == ("Testo BMT", None, (-20, 100))
    assert frame.time == datetime(2025, 3, 4, 5, 6, 7, tzinfo=UTC)
    assert frame.parameters == {"camera": "testo 882", "emissivity": 0.95, "humidity": 0.5}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"max_c": 39}, "stored maximum of 39.00"),
        ({"min_x": 9, "min_y": 8}, "stored minimum"),
        ({"max_y": 999}, "stored maximum"),
        ({"width": 31}, "stated size"),
        ({"settings_length": 28}, "Testo BMT.*not supported; export"),
    ],
)
def test_bmt_failed_self_check_or_unknown_layout_raises(
    open_bytes, builders, celsius, changes, cause
):
    with pytest.raises(InputError, match=cause):
        open_bytes(builders.encode_bmt(celsius, **changes), range_c=[20, 40])[0]


def test_bmt_with_too_many_records_raises(open_bytes, builders, celsius):
    with pytest.raises(InputError, match="limit of 1,000 records"):
        open_bytes(builders.encode_bmt(celsius) + b"\x09\0\0\0\0\0\0\0" * 2000)[0]


def test_p2_pro_matrix_and_metadata_are_read(open_bytes, builders, celsius):
    recording = open_bytes(builders.encode_p2_pro(celsius))
    (frame,) = recording
    assert_allclose(frame.celsius, np.rot90(celsius, -1), atol=COUNT_C)
    assert (recording.format, frame.problem) == ("InfiRay JPEG", None)
    assert frame.time == datetime(2025, 3, 4, 5, 6, 7)
    assert frame.parameters == {"camera": "P2_USB_IR", "emissivity": 0.98}


@pytest.mark.parametrize("turn_count", range(4))
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_p2_pro_matrix_follows_orientation_of_picture(
    open_bytes, builders, turn_count, is_mirrored
):
    celsius = builders.build_scene(48, 64)
    expected = np.rot90(celsius[:, ::-1] if is_mirrored else celsius, turn_count)
    black_hot = 255 - builders.convert_to_levels(expected)
    (frame,) = open_bytes(builders.encode_p2_pro(celsius, black_hot))
    assert_allclose(frame.celsius, expected, atol=COUNT_C)


def test_p2_pro_missing_segment_or_unknown_layout_raises(open_bytes, builders, celsius):
    data = builders.encode_p2_pro(celsius)
    with pytest.raises(InputError, match="thermal data is missing"):
        open_bytes(data.replace(b"\xff\xe3", b"\xff\xe4", 1))[0]
    with pytest.raises(InputError, match=r"InfiRay JPEG.*not supported; export"):
        open_bytes(builders.encode_p2_pro(celsius, bit_count=16))[0]
    assert open_bytes(builders.encode_p2_pro(celsius + 200))[0].celsius is None


@pytest.mark.parametrize("format", ["bmt", "p2_pro"])
def test_finished_temperatures_with_low_emissivity_have_problem(
    open_bytes, builders, celsius, format
):
    data = getattr(builders, f"encode_{format}")(celsius, emissivity=0.6)
    assert "emissivity 0.6," in open_bytes(data)[0].problem


@pytest.mark.parametrize("format", ["is2", "bmt", "p2_pro"])
def test_truncated_file_is_not_scaled_as_picture(open_bytes, builders, celsius, format):
    with pytest.raises(InputError, match="cut off"):
        open_bytes(getattr(builders, f"encode_{format}")(celsius)[:-150], range_c=[20, 40])[0]


@pytest.mark.parametrize("vendor", ["DJI", "HIKMICRO", "Testo"])
def test_unsupported_jpeg_is_named_and_not_scaled(open_bytes, build_jpeg, vendor):
    data = {
        "DJI": build_jpeg((0xE1, b"XMP DJI"), *[(0xE3, bytes(2**15))] * 20),
        "HIKMICRO": build_jpeg((0xE3, b"SDMP" + bytes(60))),
        "Testo": build_jpeg() + b"<ToFo version='1'>",
    }[vendor]
    recording = open_bytes(data, range_c=[20, 40])
    assert vendor in recording.format
    assert recording[0].celsius is None
    assert "source.range_c does not apply; export" in recording[0].problem


def test_dji_photograph_is_an_ordinary_picture(open_bytes, build_jpeg):
    assert open_bytes(build_jpeg((0xE1, b"XMP DJI"), (0xE3, bytes(900)))).format == "JPEG"


@pytest.mark.parametrize("format", ["is2", "bmt", "p2_pro"])
def test_screen_new_format_gives_verdict(
    builders, input_directory, build_celsius, write_labelme, format
):
    celsius = build_celsius(36, 38.5) + builders.build_scene(60, 80) % 0.2
    options = {"pixels": builders.convert_to_levels(celsius)} if format == "p2_pro" else {}
    path = input_directory / "503_left.dat"
    path.write_bytes(getattr(builders, f"encode_{format}")(celsius, **options))
    write_labelme(path)
    [observation] = mastiframe.screen(path, overrides=["segmenter=labels"])
    assert observation.verdict == "suspect"
