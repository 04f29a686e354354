"""Real cameras' files against reference temperatures and FLIR's own exports."""

import json
from datetime import datetime

import cv2
import numpy as np
import pytest

import mastiframe
from mastiframe.io import images
from mastiframe.pipeline.discovery import find_input_files
from mastiframe.plugins.cameras.flir import FlirSource
from mastiframe.plugins.cameras.picture import PictureSource

TOLERANCE_C = 0.005


@pytest.fixture
def list_samples(real_data):
    """Gives (path, expected) for every sample in a folder."""
    cameras = real_data / "cameras"
    files = json.loads((cameras / "expected.json").read_text())["files"]

    def list_samples(directory):
        actual_values = [
            (cameras / name, files[name]) for name in files if name.startswith(f"{directory}/")
        ]
        assert actual_values
        return actual_values

    return list_samples


@pytest.mark.parametrize("directory", ["flir_jpeg", "flir_fff", "flir_seq", "flir_csq"])
def test_flir_samples_match_reference(list_samples, directory):
    for path, expected in list_samples(directory):
        assert FlirSource().accepts(path.read_bytes()[:65536])
        recording = FlirSource().open(path)
        frames, first = list(recording), expected["first_frame"]
        assert (len(frames), recording.damage) == (expected["frames"], None), path
        times = [frame.time.isoformat(timespec="milliseconds") for frame in frames]
        assert times == expected["timestamps"]
        stored = np.rot90(frames[0].celsius, -expected["rotation_field"] // 90)
        assert stored.shape == (expected["height"], expected["width"])
        assert np.isnan(stored).sum() == first["nan_pixels"]
        pairs = [(np.nanmin(stored), first["min_c"]), (np.nanmax(stored), first["max_c"])]
        pairs += [
            (stored[pixel["row"], pixel["col"]], pixel["value_c"]) for pixel in first["pixels"]
        ]
        means = [np.nanmean(frame.celsius, dtype=float) for frame in frames]
        pairs += zip(means, expected.get("frame_mean_c", [first["mean_c"]]), strict=True)
        actual_values, expected_values = np.array(pairs, float).T
        np.testing.assert_allclose(
            actual_values, expected_values, atol=TOLERANCE_C, rtol=0, err_msg=str(path)
        )
        calibrated = expected["parameters"]["calibrated_range_c"]
        assert frames[0].valid_range_c == pytest.approx(calibrated, abs=0.05)
        # Only the two drones store conditions that a barn cannot have.
        assert (frames[0].problem is not None) == (path.stem in ("zenmuse_xtr", "duo_pro_r"))


def test_flir_overrides_match_vendor_export(real_data):
    cameras = real_data / "cameras"
    text = (cameras / "csv/sc660_iguana_e096_window070.csv").read_text(encoding="utf-8-sig")
    export = np.loadtxt(text.replace(";", ",").splitlines(), delimiter=",")
    source = FlirSource(emissivity=0.96, window_transmission=0.7)
    (frame,) = source.open(cameras / "flir_jpeg/sc660_iguana.jpg")
    assert frame.problem is None
    # The export has one decimal.
    np.testing.assert_allclose(frame.celsius, export, atol=0.05 + TOLERANCE_C, rtol=0)


def test_flir_plain_samples_have_no_temperatures(list_samples):
    for path, expected in list_samples("not_radiometric"):
        assert FlirSource().open(path) is None
        (frame,) = PictureSource().open(path)
        assert "holds no temperatures" in frame.problem
        assert sorted(frame.shape) == sorted((expected["height"], expected["width"]))


@pytest.mark.parametrize("directory", ["csv", "tiff", "infiray", "hti"])
def test_other_radiometric_samples_match_reference(list_samples, directory):
    for path, expected in list_samples(directory):
        (frame,) = mastiframe.read(path)
        assert frame.shape == (expected["height"], expected["width"])
        if "raw_counts" in expected:
            assert frame.celsius is None
            assert "source.scale" in frame.problem
            if expected["first_frame"] is None:
                continue
            (frame,) = mastiframe.read(path, overrides=["source.scale=0.04"])
        first, celsius = expected["first_frame"], frame.celsius
        actual_values = [celsius.min(), celsius.max(), celsius.mean(dtype=float)]
        actual_values += [celsius[pixel["row"], pixel["col"]] for pixel in first["pixels"]]
        expected_values = [first["min_c"], first["max_c"], first["mean_c"]]
        expected_values += [pixel["value_c"] for pixel in first["pixels"]]
        np.testing.assert_allclose(
            actual_values, expected_values, atol=TOLERANCE_C, rtol=0, err_msg=str(path)
        )
        assert frame.problem is None
        assert frame.parameters.get("emissivity") == expected["emissivity"]


def test_uni_t_samples_give_gray_plane_and_readings(list_samples):
    for path, expected in list_samples("unit_bmp"):
        (frame,) = mastiframe.read(path, overrides=["source.range_c=[20,40]"])
        assert frame.celsius is None
        assert "UNI-T" in frame.problem
        pixels = expected["first_frame"]["pixels"]
        for name, pixel in zip(("min", "max", "centre"), pixels, strict=True):
            assert frame.parameters[f"camera_{name}_c"] == pixel["value_c"]
            assert frame.picture[pixel["row"], pixel["col"]] == pixel["grey"]


@pytest.mark.parametrize("name", ["c2_rotation_flag", "ax8_pipe", "e5_pip", "b60_pip_sky"])
def test_flir_visible_image_aligns_with_matrix(real_data, name):
    path = real_data / f"cameras/flir_jpeg/{name}.jpg"
    celsius = mastiframe.read(path)[0].celsius
    shown = cv2.resize(
        images.decode_gray_image(path.read_bytes()),
        celsius.shape[::-1],
        interpolation=cv2.INTER_AREA,
    )
    # The middle, because the edges hold print and, in a picture-in-picture, a photograph.
    top, left = (side // 3 for side in celsius.shape)
    middle = shown[top:-top, left:-left].astype(np.float32)
    correlation = cv2.matchTemplate(celsius, middle, cv2.TM_CCOEFF_NORMED)
    assert np.unravel_index(correlation.argmax(), correlation.shape) == pytest.approx(
        (top, left), abs=1
    )


def test_discovery_real_visible_light_image_is_skipped(real_data, tmp_path):
    names = {
        "FLIR0007.jpg": "flir_jpeg/c2_stored_portrait.jpg",
        "FLIR0008.jpg": "not_radiometric/c2_visible_exif6.jpg",
        "FLIR0009.jpg": "not_radiometric/duo_pro_r_preview.jpg",
    }
    for name, sample in names.items():
        (tmp_path / name).symlink_to(real_data / "cameras" / sample)
    assert [path.name for path in find_input_files(tmp_path)] == ["FLIR0007.jpg", "FLIR0009.jpg"]


def test_fluke_testo_and_p2_pro_samples_match_reference(real_data):
    directory = real_data / "more_cameras"
    for name, expected in json.loads((directory / "expected.json").read_text()).items():
        (frame,) = mastiframe.read(directory / name)
        actual = frame.celsius.min(), frame.celsius.max(), frame.celsius.mean(dtype=float)
        assert actual == pytest.approx(
            [expected[f"{n}_c"] for n in ("min", "max", "mean")], abs=0.001
        )
        size = expected["height"], expected["width"]
        assert frame.shape == (size[::-1] if "p2pro" in name else size)
        assert frame.problem is None
        if "emissivity" in expected:
            assert frame.parameters["emissivity"] == expected["emissivity"]
        if "time" in expected:
            assert frame.time == datetime.fromisoformat(expected["time"])


@pytest.mark.parametrize(
    ("name", "vendor"),
    [("more_cameras/dji/m3t.jpg", "DJI"), ("faults/exports/sdmp.jpg", "HIKMICRO")],
)
def test_unsupported_vendor_samples_are_named_and_not_scaled(real_data, name, vendor):
    [metadata] = mastiframe.inspect(real_data / name, overrides=["source.range_c=[20,40]"])
    assert vendor in metadata["format"]
    assert metadata["max_c"] is None
    assert "source.range_c does not apply; export" in metadata["problem"]
