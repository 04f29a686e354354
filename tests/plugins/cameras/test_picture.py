import struct
from unittest import mock

import cv2
import numpy as np
import pytest
from PIL import Image

import mastiframe
from mastiframe import UsageError
from mastiframe.plugins.cameras.flir import FlirSource
from mastiframe.plugins.cameras.picture import PictureSource

SCALED = PictureSource(range_c=[20, 40])


def encode_image(suffix, pixels, *options):
    return cv2.imencode(suffix, pixels, options)[1].tobytes()


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".tif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_picture_gray_needs_range_for_temperatures(write_bytes, gray, suffix, channels):
    path = write_bytes(encode_image(suffix, np.dstack([gray] * channels)))
    assert PictureSource().accepts(path.read_bytes())
    (bare,) = PictureSource().open(path)
    assert bare.celsius is None
    assert "holds no temperatures" in bare.problem
    assert "source.range_c" in bare.problem
    np.testing.assert_array_equal(bare.picture, gray)

    (frame,) = SCALED.open(path)
    np.testing.assert_allclose(frame.celsius, 20 + gray / 255 * 20, atol=1e-5)
    assert frame.celsius.dtype == np.float32
    assert (frame.problem, frame.valid_range_c) == (None, (20, 40))
    assert frame.parameters == {"range_c": [20, 40], "palette": "grey"}
    assert frame.approximate
    assert frame.error_c == pytest.approx(10 / 255)


def test_picture_16_bit_keeps_precision(write_bytes):
    levels = np.array([[0, 1, 32768, 65535]], np.uint16)
    (frame,) = SCALED.open(write_bytes(encode_image(".png", levels)))
    np.testing.assert_allclose(frame.celsius, 20 + levels / 65535 * 20, atol=1e-5)
    assert frame.error_c == pytest.approx(10 / 65535)
    assert frame.picture.dtype == np.uint8


def test_picture_scale_ends_bound_valid_range(write_bytes, gray):
    (frame,) = PictureSource(range_c=(20.1, 39.3)).open(write_bytes(encode_image(".png", gray)))
    assert frame.valid_range_c == (float(frame.celsius.min()), float(frame.celsius.max()))


@pytest.mark.parametrize("quality", [60, 80, 95])
def test_picture_jpeg_error_covers_most_pixels(write_bytes, gray, quality):
    (frame,) = SCALED.open(
        write_bytes(encode_image(".jpg", gray, cv2.IMWRITE_JPEG_QUALITY, quality))
    )
    errors = np.abs(frame.celsius - (20 + gray / 255 * 20))
    assert np.percentile(errors, 90) <= frame.error_c <= 3 * errors.max()


def test_picture_faint_tint_is_gray(write_bytes, gray):
    tinted = np.dstack([gray, gray, cv2.add(gray, 2)])
    assert SCALED.open(write_bytes(encode_image(".jpg", tinted)))[0].celsius is not None


def test_picture_color_is_not_read_as_gray(write_bytes, gray):
    alarm = np.dstack([gray] * 3)
    alarm[gray == 255] = (0, 0, 255)
    for bgr in (cv2.applyColorMap(gray, cv2.COLORMAP_INFERNO), alarm):
        (frame,) = SCALED.open(write_bytes(encode_image(".png", bgr)))
        assert frame.celsius is None
        assert "source.palette" in frame.problem
        np.testing.assert_array_equal(frame.picture, bgr[..., ::-1])


def test_picture_exif_orientation_is_applied(write_bytes, build_jpeg):
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 3, 1, 6, 0)
    stored = PictureSource().open(write_bytes(build_jpeg()))[0].picture
    upright = PictureSource().open(write_bytes(build_jpeg((0xE1, exif))))[0].picture
    np.testing.assert_array_equal(upright, np.rot90(stored, -1))


@pytest.mark.parametrize("name", ["InfiRay", "HIKMICRO", "HTI", "FLIR", "UNI-T", "TIFF"])
def test_picture_vendor_format_is_named_and_not_scaled(
    name, write_bytes, builders, gray, build_jpeg, fff_block, split_flir_segments
):
    data = {
        "InfiRay": build_jpeg((0xE2, bytes(4) + b"IJPEG\0" + bytes(70))),
        "HIKMICRO": build_jpeg() + b"HDRI" + bytes(200),
        "HTI": build_jpeg() * 2 + struct.pack("<HH", 8, 6) + bytes(8 * 6 * 3 + 116),
        "FLIR": build_jpeg(*split_flir_segments(fff_block)),
        "UNI-T": builders.encode_uni_t(gray),
        "TIFF": encode_image(".tif", gray.astype(np.uint16)),
    }[name]
    recording = SCALED.open(write_bytes(data))
    (frame,) = recording
    assert name in recording.format
    assert name in frame.problem
    assert "holds no temperatures" not in frame.problem
    assert frame.celsius is None
    assert (frame.picture.shape, frame.picture.dtype) == (gray.shape, np.uint8)


def test_picture_appended_jpeg_is_not_vendor_format(write_bytes, build_jpeg):
    assert SCALED.open(write_bytes(build_jpeg() * 2))[0].celsius is not None


@pytest.mark.parametrize("head", [b"", b"BMI,cow,weight\n1,2,3\n4,5,6\n", b"%PDF-1.7", b"{}"])
def test_sources_unknown_signature_is_not_accepted(head):
    assert not PictureSource().accepts(head)
    assert not FlirSource().accepts(head)


@pytest.mark.parametrize(
    "range_c", [[40, 20], [20, 20], [20], [1, 2, 3], 30, "24", ["a", "b"], [20, float("inf")]]
)
def test_picture_invalid_range_raises_usage_error(range_c):
    with pytest.raises(UsageError, match=r"source\.range_c"):
        PictureSource(range_c=range_c)


def test_picture_decoder_exception_becomes_input_error(tmp_path):
    Image.new("L", (16, 16)).save(tmp_path / "a.jpg")
    with mock.patch("PIL.ImageOps.exif_transpose", side_effect=IndexError):  # as an empty tag gives
        [metadata] = mastiframe.inspect(tmp_path / "a.jpg")
    assert "cut off or corrupt" in metadata["error"]
