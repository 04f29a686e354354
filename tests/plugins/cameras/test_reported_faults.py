"""Faults that users of other readers reported, one test each, under the report's address."""

import base64
import json
from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mastiframe
from mastiframe import InputError, Labelme
from mastiframe.plugins.cameras.fff_layout import BIG, LITTLE
from mastiframe.plugins.cameras.flir_writer import CALIBRATION, LANE

COUNT_C = 0.005


# github.com/gtatters/Thermimage/issues/19
def test_flir_implausible_factory_settings_can_be_overridden(open_bytes, builders, celsius):
    data = builders.encode_fff(celsius, reflected_c=298 + 273.15, window_transmission=0.82)
    (frame,) = open_bytes(data)
    assert frame.parameters["reflected_c"] == pytest.approx(298)
    assert "298 °C and window transmission 0.82" in frame.problem
    (corrected,) = open_bytes(data, reflected_c=20, window_transmission=1)
    assert_allclose(corrected.celsius, celsius, atol=COUNT_C)


# github.com/gtatters/Thermimage/issues/25
def test_flir_air_transmission_matches_vendor_export(real_data):
    (actual,) = mastiframe.read(real_data / "cameras/flir_jpeg/e40bx_sunflower.jpg")
    (expected,) = mastiframe.read(real_data / "cameras/csv/e40bx_sunflower_flirtools.csv")
    assert_allclose(actual.celsius, expected.celsius, atol=0.001, rtol=0)


# github.com/gtatters/Thermimage/issues/6
@pytest.mark.parametrize("name", ["alpha1", "alpha2", "beta1", "beta2", "x"])
def test_flir_atmospheric_constants_come_from_file(open_bytes, builders, celsius, name):
    changed = {name: 1.5 * getattr(CALIBRATION, name)}
    counts = CALIBRATION.convert_to_counts(celsius, LANE)
    expected_values = CALIBRATION._replace(**changed).convert_to_celsius(counts, LANE)
    assert np.abs(expected_values - celsius).max() > 2 * COUNT_C
    assert_allclose(
        open_bytes(builders.encode_fff(celsius, **changed))[0].celsius, expected_values, atol=1e-4
    )


# github.com/OSGeo/gdal/pull/12547 and github.com/gtatters/ThermImageJ/issues/8
@pytest.mark.parametrize("order", [LITTLE, BIG])
def test_flir_png_payload_is_swapped_only_if_little_endian(open_bytes, builders, celsius, order):
    assert_allclose(
        open_bytes(builders.encode_fff(celsius, "png", order=order))[0].celsius,
        celsius,
        atol=COUNT_C,
    )


# github.com/gtatters/Thermimage/issues/14
@pytest.mark.filterwarnings("error")
def test_flir_counts_below_curve_are_nan(open_bytes, builders, celsius):
    celsius[:3] = np.nan
    assert_allclose(open_bytes(builders.encode_fff(celsius))[0].celsius, celsius, atol=COUNT_C)


# github.com/LJMUAstroecology/flirpy/issues/63 and 80
def test_seq_frames_of_different_length_are_read(open_bytes, builders, celsius):
    recording = open_bytes(
        builders.encode_fff(celsius)
        + builders.encode_fff(celsius + 1, "png")
        + builders.encode_fff(celsius + 2)
    )
    rises = [(frame.celsius - celsius).mean() for frame in recording]
    assert rises == pytest.approx([0, 1, 2], abs=COUNT_C)


# github.com/LJMUAstroecology/flirpy/issues/103
def test_seq_false_signature_and_short_last_frame_are_handled(open_bytes, builders, celsius):
    block = builders.encode_fff(celsius)
    recording = open_bytes(block[:-100] + b"FFF\0" + block[-96:] + block + block[:-10])
    assert "only 2 whole frames" in recording.damage
    assert_allclose(recording[1].celsius, celsius, atol=COUNT_C)


# github.com/LJMUAstroecology/flirpy/issues/43 and 28
@pytest.mark.parametrize("order", [LITTLE, BIG])
def test_seq_directory_in_either_byte_order_is_read(open_bytes, builders, order):
    celsius = builders.build_scene(17, 23)
    assert_allclose(
        open_bytes(builders.encode_fff(celsius, order=order) * 2)[1].celsius, celsius, atol=COUNT_C
    )


# github.com/gtatters/Thermimage/issues/3
def test_seq_frame_times_ignore_frame_rate(open_bytes, builders, celsius):
    blocks = (builders.encode_fff(celsius, seconds=10**9 + n, milliseconds=7 * n) for n in (0, 4))
    first, second = open_bytes(b"".join(blocks))
    assert second.time - first.time == timedelta(seconds=4.028)


# github.com/gtatters/ThermImageJ/issues/3
def test_csq_is_decoded_without_external_tools(open_bytes, builders, celsius, monkeypatch):
    monkeypatch.setenv("PATH", "")
    recording = open_bytes(builders.encode_fff(celsius, "jpeg-ls"))
    assert_allclose(recording[0].celsius, celsius, atol=COUNT_C)


# github.com/aloisklink/flirextractor/issues/1 and github.com/gtatters/ThermImageJ/issues/4
def test_flir_plain_jpeg_has_no_temperatures(open_bytes, builders, gray):
    assert (
        "holds no temperatures"
        in open_bytes(builders.encode_picture(gray, "JPEG", model="FLIR C2"))[0].problem
    )


# github.com/gtatters/Thermimage/issues/22
def test_agema_sequence_raises_with_format_name(open_bytes):
    with pytest.raises(InputError, match=r"Agema AFF.*export"):
        open_bytes(b"AFF\0" + bytes(100))


# github.com/LJMUAstroecology/flirpy/issues/94
def test_tiff_16_bit_needs_scale(open_bytes, builders):
    data = builders.encode_tiff(np.full((9, 9), 7750, np.uint16), compression="lzw")
    assert "source.scale" in open_bytes(data)[0].problem
    assert_allclose(open_bytes(data, scale=0.04)[0].celsius, 36.85, atol=1e-4)


# github.com/jaseg/infiray_irg/pull/1
@pytest.mark.parametrize("kind", [(b"\xb0\x0b", 0), (b"\x04\xa0", 0), (b"\xca\xac", 1)])
def test_irg_unverified_variant_needs_scale(open_bytes, builders, celsius, kind):
    data = builders.encode_irg(celsius, *kind, per_kelvin=10)
    (frame,) = open_bytes(data)
    assert (frame.celsius, frame.picture.shape) == (None, celsius.shape)
    assert "unconfirmed" in frame.problem
    assert_allclose(open_bytes(data, scale=0.1)[0].celsius, celsius, atol=0.051)


# github.com/Santi-hr/UNI-T-Thermal-Utilities/issues/2
def test_uni_t_invalid_last_row_and_column_are_replaced(open_bytes, builders):
    gray = np.full((24, 32), 90, np.uint8)
    gray[-1] = gray[:, -1] = 255
    assert_array_equal(open_bytes(builders.encode_uni_t(gray))[0].picture, np.full_like(gray, 90))


# github.com/wkentaro/labelme/issues/1529
@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("rotation", [0, 90])
def test_flir_orientation_matches_visible_image(
    open_bytes, builders, celsius, orientation, rotation
):
    rendering = builders.convert_to_levels(np.rot90(celsius, rotation // 90))
    shown = builders.encode_picture(rendering, "JPEG", orientation, quality=100)
    (frame,) = open_bytes(
        builders.encode_flir_jpeg(builders.encode_fff(celsius, rotation=rotation), shown)
    )
    assert_allclose(frame.celsius, open_bytes(shown, range_c=[20, 40])[0].celsius, atol=0.2)


# github.com/wkentaro/labelme/issues/1569
@pytest.mark.parametrize("inside", [1, 255])
def test_labelme_bitmap_with_fractional_corners_is_rasterized(builders, tmp_path, inside):
    bitmap = base64.b64encode(builders.encode_picture(np.eye(3, dtype=np.uint8) * inside)).decode()
    shape = {"label": "eye", "shape_type": "mask", "points": [[4.9, 2.7], [6.9, 4.7]]}
    mask = Labelme(tmp_path / "a.json", {"shapes": [shape | {"mask": bitmap}]}).rasterize((9, 9))
    assert np.argwhere(mask).tolist() == [[2, 4], [3, 5], [4, 6]]


# github.com/wkentaro/labelme/pull/159
def test_labelme_without_image_data_uses_image_path(builders, tmp_path):
    (tmp_path / "a.jpg").write_bytes(
        builders.encode_picture(np.zeros((80, 40), np.uint8), "JPEG", 6)
    )
    shapes = [{"label": "eye", "shape_type": "rectangle", "points": [[40, 20], [43, 23]]}]
    content = {"shapes": shapes, "imagePath": ".\\a.jpg", "imageData": None}
    (tmp_path / "a.json").write_text(json.dumps(content))
    assert np.argwhere(Labelme.read_file(tmp_path / "a.json").rasterize((10, 20))).tolist() == [
        [5, 10]
    ]
