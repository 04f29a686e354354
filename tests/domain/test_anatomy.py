import pytest

from mastiframe.domain.anatomy import parse_quarter
from mastiframe.domain.file_names import guess_cow_and_side, parse_file_identity


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        *(("LF", "LF"), ("rh", "RR"), ("udder_LH", "LR"), ("Front right quarter", "RF")),
        *(("udderRF", "RF"), ("left hind leg", None), ("left", None), ("LF RF", None), ("", None)),
    ],
)
def test_parse_quarter_accepts_only_one_quarter(label, expected):
    assert parse_quarter(label) == expected


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        ("503_rear_left", ("503", "left", None, "LR")),
        ("503 right front", ("503", "right", None, "RF")),
        ("504_LH", ("504", "left", None, "LR")),
        ("cow504-rf_2027-03-14", ("cow504", "right", None, "RF")),
        ("506_L", ("506", "left", None, None)),
        ("506_R", ("506", "right", None, None)),
        ("507_rear", ("507", None, "rear", None)),
        ("DE-12-345_udder_rear", ("DE-12-345", None, "rear", None)),
        ("507_rear_2", None),
        ("507_left_right", None),
        ("DJI_0001_R", None),
        ("20270314_101530_R", None),
        ("FLIR0101_L", None),
        ("123_HR", None),
    ],
)
def test_parse_file_identity_reads_view_and_quarter(stem, expected):
    assert parse_file_identity(stem) == expected


@pytest.mark.parametrize("stem", ["503_rear_left", "503_LH", "503_rear_left_2"])
def test_guess_cow_and_side_excludes_position_from_cow(stem):
    assert guess_cow_and_side(stem) == ("503", "left")
