"""Views, quarters, shortened names and blank cows in a manifest."""

import pytest

import mastiframe
from mastiframe import InputError
from mastiframe.io.manifest import read_manifest


def read_entries(directory, text):
    (directory / "m.csv").write_text(text)
    return list(read_manifest(directory / "m.csv").values())


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("view", "Rear", (None, "rear", None)),
        ("view", "from behind", (None, "rear", None)),
        ("side", "rear", (None, "rear", None)),
        ("view", "left side", ("left", None, None)),
        ("view,side", "side,R", ("right", None, None)),
        ("view,side", "eye,left", ("left", None, None)),
        ("view,side", "rear,left", ("left", "rear", None)),
        ("quarter", "LH", ("left", None, "LR")),
        ("side", "rear right", ("right", None, "RR")),
        ("side,quarter", "left,rear", ("left", None, "LR")),
        ("side,quarter", "L,front", ("left", None, "LF")),
        ("view,quarter", "rear,RH", ("right", "rear", "RR")),
        ("view,side,quarter", ",,", (None, None, None)),
    ],
)
def test_read_manifest_location_is_parsed(tmp_path, columns, cells, expected):
    [entry] = read_entries(tmp_path, f"file,cow,{columns}\na.jpg,1,{cells}\n")
    assert (entry.side, entry.view, entry.quarter) == expected


@pytest.mark.parametrize("cells", ["left,RF", "rear,LF", "above,", ",3", "left,3"])
def test_read_manifest_conflicting_or_unknown_location_raises(tmp_path, cells):
    with pytest.raises(InputError, match="line 2"):
        read_entries(tmp_path, f"file,cow,view,quarter\na.jpg,1,{cells}\n")


@pytest.mark.parametrize(
    ("quarters", "expected"), [("LR RR", (None, "rear", None)), ("RF RH", ("right", None, None))]
)
def test_read_manifest_one_row_per_quarter_is_merged(tmp_path, quarters, expected):
    rows = "".join(f"a.jpg,1,{quarter}\n" for quarter in quarters.split())
    [entry] = read_entries(tmp_path, f"file,cow,quarter\n{rows}")
    assert (entry.side, entry.view, entry.quarter) == expected


def test_read_manifest_file_name_fills_blank_view(tmp_path):
    entries = read_entries(tmp_path, "file,cow,side\nx_rear.jpg,1,\n2_LH.jpg,2,\n3_LH.jpg,3,right")
    assert [(e.side, e.view, e.quarter) for e in entries] == [
        (None, "rear", None),
        ("left", None, "LR"),
        ("right", None, None),
    ]


@pytest.mark.parametrize("cell", ["FLIR0101", "flir0101", "101", "0101", "101.0"])
def test_screen_shortened_name_finds_file_in_subdirectory(write_recording, input_directory, cell):
    write_recording("DCIM/FLIR0101.seq")
    write_recording("DCIM/FLIR1010.seq")
    (manifest := input_directory / "m.csv").write_text(f"file,cow\n{cell},7\nFLIR1010,\n")
    results = mastiframe.screen(input_directory, manifest=manifest, overrides=["segmenter=labels"])
    assert {o.files[0].stem: (o.cow, o.verdict) for o in results} == {
        "FLIR0101": ("7", "normal"),
        "FLIR1010": ("FLIR1010", "undetermined"),
    }


def test_read_manifest_ambiguous_number_raises(tmp_path):
    for name in ("FLIR0101.jpg", "IR_101.jpg"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"FLIR0101\.jpg or .*IR_101\.jpg"):
        read_entries(tmp_path, "file,cow\n101,7\n")
