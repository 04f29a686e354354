"""Input directories with mixed formats, system files and visible-light images."""

import subprocess
import sys
from unicodedata import normalize

import numpy as np
import pytest

import mastiframe
from mastiframe.pipeline.discovery import find_input_files

EXIF_TAGS = {"model": "C2", "capture_time": "2025:01:02 03:04:05"}


def test_screen_mixed_formats_with_unusual_names_are_read(
    run_cli, builders, tmp_path, build_celsius, write_labelme
):
    directory = tmp_path / "Kühe, Stall=2 (früh) [%d] ${x}"
    (directory / "@eaDir").mkdir(parents=True)
    celsius = build_celsius(36, 39.4)
    files = {
        "1.csq": builders.encode_fff(celsius, "jpeg-ls"),
        "2.irg": builders.encode_irg(celsius),
        "3.jpg": builders.encode_hti(celsius),
        "4.csv": builders.encode_text(builders.format_cells(celsius)),
        "5.tif": builders.encode_tiff(celsius),
        "6.npy": builders.encode_npy(celsius),
        "7 %03d.mkv": builders.encode_video(
            [builders.convert_to_levels(celsius)] * 2, "FFV1", "mkv"
        ),
        normalize("NFD", "Zoë.xlsx"): builders.encode_xlsx(celsius.tolist()),
    }
    for name, data in files.items():
        (directory / name).write_bytes(data)
        write_labelme(directory / normalize("NFC", name))
    for system_name in ("Thumbs.db", "._1.csq", "~$Zoë.xlsx", "desktop.ini", "@eaDir/1.csq"):
        (directory / system_name).write_text("x")
    result = run_cli(
        "screen", directory, "segmenter=labels", "source.range_c=[20,40]", "--out", "out"
    )
    assert (result.status, result.err) == (0, "")
    assert "8 suspect, 0 undetermined, 0 normal" in result.out


@pytest.mark.parametrize(
    ("name", "tags", "is_skipped"),
    [
        ("DC_0002.jpg", EXIF_TAGS, True),
        ("IR_0001.VIS.jpeg", {}, True),
        ("0001-photo.JPG", {}, True),
        ("DC_0002.jpg", EXIF_TAGS | {"capture_time": "2025:01:02 03:04:45"}, False),
        ("DC_0002.jpg", EXIF_TAGS | {"model": "Phone"}, False),
        ("other/DC_0001.jpg", EXIF_TAGS, False),
    ],
)
def test_discovery_visible_light_image_is_skipped_unless_named(
    builders, input_directory, celsius, gray, name, tags, is_skipped
):
    thermal, photo = input_directory / "IR_0001.jpg", input_directory / name
    thermal.write_bytes(
        builders.encode_flir_jpeg(
            builders.encode_fff(celsius), builders.encode_picture(gray, "JPEG", **EXIF_TAGS)
        )
    )
    photo.parent.mkdir(exist_ok=True)
    photo.write_bytes(builders.encode_picture(gray, "JPEG", **tags))
    assert set(find_input_files(input_directory)) == ({thermal} if is_skipped else {thermal, photo})
    assert photo in find_input_files([input_directory, photo])
    assert len(mastiframe.inspect(input_directory)) == 2


def test_discovery_without_thermal_file_keeps_pictures(builders, input_directory, gray):
    for name in ("1.jpg", "1_vis.jpg"):
        (input_directory / name).write_bytes(builders.encode_picture(gray, "JPEG", **EXIF_TAGS))
    (input_directory / "1.seq").write_bytes(b"FFF\0")
    assert len(find_input_files(input_directory)) == 3


@pytest.mark.slow
def test_read_flir_file_imports_no_other_decoder(builders, write_bytes):
    program = "import sys, mastiframe; mastiframe.read(sys.argv[1])[0]; print(*sys.modules)"
    command = [
        sys.executable,
        "-P",
        "-c",
        program,
        write_bytes(builders.encode_fff(np.full((9, 9), 30.0))),
    ]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "mastiframe.plugins.cameras.matrix" in loaded
    assert not loaded & {"tifffile", "imagecodecs", "python_calamine", "pandas", "sklearn", "torch"}
