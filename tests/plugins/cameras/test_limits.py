import json
import struct

import numpy as np
import pytest

from mastiframe import InputError, Labelme, UsageError, limits
from mastiframe.pipeline.discovery import find_input_files


@pytest.mark.parametrize("kind", ["seq", "csq", "float tiff", "npy", "mp4"])
def test_source_too_many_frames_raises(open_bytes, camera_files, monkeypatch, kind):
    monkeypatch.setattr(limits, "MAX_FRAMES", 1)
    with pytest.raises(InputError, match="limit of 1 frames"):
        open_bytes(camera_files[kind])


@pytest.mark.parametrize(
    "kind",
    [
        "seq",
        "csq",
        "flir jpeg",
        "irg",
        "is2",
        "bmt",
        "p2 pro",
        "float tiff",
        "npy",
        "npz",
        "png",
        "mp4",
    ],
)
def test_source_too_many_pixels_raises(open_bytes, camera_files, monkeypatch, kind):
    monkeypatch.setattr(limits, "MAX_PIXELS", 24 * 32 - 1)
    with pytest.raises(InputError, match="32x24 pixels"):
        open_bytes(camera_files[kind])[0]


@pytest.mark.parametrize("kind", ["bare csv", "titled csv", "xlsx"])
@pytest.mark.parametrize("things", ["rows", "columns", "cells"])
def test_matrix_oversized_sheet_raises(open_bytes, camera_files, monkeypatch, kind, things):
    monkeypatch.setattr(limits, f"MAX_{things.upper()}", 10)
    with pytest.raises(InputError, match=f"limit of 10 {things}"):
        open_bytes(camera_files[kind])


@pytest.fixture(scope="module")
def camera_files(builders):
    return builders.build_camera_files()


def test_workbook_far_cell_raises_before_allocation(open_bytes, builders):
    with pytest.raises(InputError, match="stray cells"):
        open_bytes(builders.encode_xlsx([[1]], far_cell="XFD1048576"))


@pytest.mark.parametrize("member", ["a.npy", "xl/workbook.xml", "CameraInfo.gpbenc"])
def test_archive_limit_applies_to_uncompressed_size(open_bytes, builders, monkeypatch, member):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)
    with pytest.raises(InputError, match="limit of 10,000 bytes"):
        open_bytes(builders.encode_zip({member: bytes(20_000)}))


def test_csq_size_mismatch_raises(open_bytes, builders, celsius):
    data = builders.encode_fff(celsius, "jpeg-ls")
    with pytest.raises(InputError, match="corrupt"):
        open_bytes(data.replace(struct.pack(">BHH", 16, 24, 32), b"\x10" + b"\xff" * 4))[0]


def test_read_json_nesting_ignores_brackets_in_strings(write_bytes):
    deepest = "[" * limits.MAX_NESTING + json.dumps('\\"[[[\\') + "]" * limits.MAX_NESTING
    assert limits.read_json(write_bytes(deepest.encode())) == json.loads(deepest)
    for text in (f"[{deepest}]", '{"a":' * 10**5):
        with pytest.raises(InputError, match="64 levels of nesting"):
            Labelme.read_file(write_bytes(text.encode()))


@pytest.mark.parametrize(("shapes", "points", "cause"), [(1001, 3, "outl"), (1, 10_001, "points")])
def test_labelme_too_many_shapes_or_points_raises(tmp_path, shapes, points, cause):
    shape = {"label": "eye", "points": np.ones((points, 2)).tolist()}
    with pytest.raises(InputError, match=f"limit of [0-9,]+ {cause}"):
        Labelme(tmp_path, {"shapes": [shape] * shapes}).rasterize((9, 9))


def test_discovery_excessive_nesting_raises(tmp_path):
    tmp_path.joinpath(*"a" * (limits.MAX_NESTING + 1)).mkdir(parents=True)
    assert find_input_files(tmp_path / "a") == []
    with pytest.raises(UsageError, match="64 deep"):
        find_input_files(tmp_path)
