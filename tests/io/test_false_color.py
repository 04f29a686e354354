import cv2
import numpy as np
import pytest
from PIL import Image

import mastiframe
from mastiframe import Frame, InputError, intensity
from mastiframe.io.false_color import SCALE_BAR, fit_palette
from mastiframe.io.images import convert_to_gray
from mastiframe.io.palettes import PALETTE_NAMES, get_palette, resample_palette

UNKNOWN_PALETTE = resample_palette(
    np.array([[0, 120, 60], [150, 220, 255], [200, 90, 160], [90, 60, 0]])
)


@pytest.fixture(scope="module")
def gray():
    noise = cv2.GaussianBlur(np.random.default_rng(0).random((120, 160)), (0, 0), 9)
    return cv2.normalize(noise, None, 0, 255, cv2.NORM_MINMAX).round().astype(np.uint8)


def apply_palette(gray, palette):
    return palette.clip(0, 255).round().astype(np.uint8)[gray]


def compress_jpeg(rgb):
    _, data = cv2.imencode(
        ".jpg", np.ascontiguousarray(rgb[..., ::-1]), (cv2.IMWRITE_JPEG_QUALITY, 75)
    )
    return cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)


def draw_scale_bar(rgb, palette):
    rgb = rgb.copy()
    rgb[9:111, 143:155] = 0
    rgb[10:110, 144:154] = apply_palette(np.linspace(255, 0, 100).astype(int), palette)[:, None]
    return rgb


def correlate_ranks(first, second):
    return np.corrcoef(*(image.ravel().argsort().argsort() for image in (first, second)))[0, 1]


def compute_correlation(rgb, expected):
    """Return the rank correlation of the recovered levels, left of any scale bar."""
    return correlate_ranks(intensity(Frame(picture=rgb))[:, :140], expected[:, :140])


@pytest.mark.parametrize("name", PALETTE_NAMES)
def test_intensity_known_palette_gives_ordered_levels(gray, name):
    rgb = apply_palette(gray, get_palette(name))
    assert compute_correlation(rgb, gray) > 0.99
    assert compute_correlation(compress_jpeg(rgb), gray) > 0.98


@pytest.mark.parametrize("name", ["iron", "rainbow", "spectrum_black_white"])
@pytest.mark.parametrize("seed", range(3))
def test_intensity_vendor_variant_of_palette_gives_ordered_levels(gray, name, seed):
    offsets = resample_palette(np.random.default_rng(seed).uniform(-35, 35, (6, 3)))
    assert (
        compute_correlation(compress_jpeg(apply_palette(gray, get_palette(name) + offsets)), gray)
        > 0.97
    )


@pytest.mark.parametrize(
    "palette", [UNKNOWN_PALETTE, get_palette("iron")[::-1]], ids=["unknown", "inverted"]
)
def test_intensity_vertical_scale_bar_gives_order(gray, palette):
    assert (
        compute_correlation(
            compress_jpeg(draw_scale_bar(apply_palette(gray, palette), palette)), gray
        )
        > 0.98
    )


@pytest.mark.parametrize(("name", "turn_count"), [(None, -1), ("rainbow", -1), ("rainbow", 1)])
def test_intensity_horizontal_scale_bar_gives_order(gray, name, turn_count):
    palette = get_palette(name) if name else UNKNOWN_PALETTE
    rgb = np.rot90(draw_scale_bar(apply_palette(gray, palette), palette), turn_count).copy()
    actual = np.rot90(intensity(Frame(picture=rgb)), -turn_count)
    assert correlate_ranks(actual[:, :140], gray[:, :140]) > 0.99


@pytest.mark.parametrize("columns", [slice(None, 10), slice(-10, None)])
def test_fit_palette_scale_bar_at_border_is_found(gray, columns):
    rgb = apply_palette(gray, UNKNOWN_PALETTE)
    rgb[:, columns] = apply_palette(np.linspace(255, 0, 120).astype(int), UNKNOWN_PALETTE)[:, None]
    assert correlate_ranks(intensity(Frame(picture=rgb))[:, 10:-10], gray[:, 10:-10]) > 0.99
    assert fit_palette(rgb).name == SCALE_BAR


def test_intensity_gray_picture_with_colored_marker_keeps_its_levels(gray):
    rgb = cv2.drawMarker(np.dstack([gray] * 3), (150, 20), (0, 255, 0))
    np.testing.assert_array_equal(intensity(Frame(picture=rgb))[:, :140], gray[:, :140])


def test_intensity_unexplained_colors_raise_but_can_be_displayed(gray):
    noise = np.random.default_rng(0).integers(0, 256, (*gray.shape, 3), np.uint8)
    photograph = np.dstack([gray, gray[::-1], gray[:, ::-1]])
    for rgb in (apply_palette(gray, UNKNOWN_PALETTE), noise, photograph):
        with pytest.raises(InputError, match="no known thermal palette"):
            intensity(Frame(picture=rgb))
        assert convert_to_gray(Frame(picture=rgb), None).shape == gray.shape


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (700, 2), (33, 33)])
def test_intensity_tiny_picture_is_read(shape):
    assert intensity(Frame(picture=np.full((*shape, 3), (0, 0, 255), np.uint8))).shape == shape


def test_intensity_stated_black_hot_is_inverted(gray, tmp_path):
    cv2.imwrite(tmp_path / "a.png", 255 - gray)
    (frame,) = mastiframe.read(tmp_path / "a.png", overrides=["source.palette=black_hot"])
    np.testing.assert_array_equal(intensity(frame), gray)


@pytest.mark.parametrize(
    ("name", "palette"),
    [
        ("c2_stored_portrait", SCALE_BAR),
        ("e25_bigendian", SCALE_BAR),
        ("e40bx_sunflower", SCALE_BAR),
        ("e60_floor", SCALE_BAR),
        ("i7_ducks", SCALE_BAR),
        ("infracam_wire", SCALE_BAR),
        ("t420_upscaled", SCALE_BAR),
        ("sc660_iguana", "iron"),
    ],
)
def test_intensity_real_flir_picture_follows_its_temperatures(real_data, name, palette):
    path = real_data / f"cameras/flir_jpeg/{name}.jpg"
    rgb, celsius = np.array(Image.open(path)), mastiframe.read(path)[0].celsius
    assert fit_palette(rgb).name == palette
    levels = cv2.resize(
        intensity(Frame(picture=rgb)), celsius.shape[::-1], interpolation=cv2.INTER_AREA
    )
    top, left = (side // 4 for side in celsius.shape)  # the margins hold text
    assert correlate_ranks(*(image[top:-top, left:-left] for image in (levels, celsius))) > 0.85


@pytest.mark.parametrize(
    "name",
    ["not_radiometric/c2_visible_exif6.jpg", "labelme/primitives.jpg", "flir_jpeg/e5_pip.jpg"],
)
def test_fit_palette_real_photograph_matches_nothing(real_data, name):
    assert fit_palette(np.array(Image.open(real_data / "cameras" / name))) is None


@pytest.mark.slow
def test_verbs_palette_pictures_and_video_get_same_outlines_as_gray(real_data, tmp_path):
    source = min((real_data / "udders/images/val").iterdir())
    gray, directory = cv2.imread(source, cv2.IMREAD_GRAYSCALE), tmp_path / "in"
    directory.mkdir()
    cv2.imwrite(directory / "gray.png", gray)
    for name in ("iron", "rainbow"):
        Image.fromarray(apply_palette(gray, get_palette(name))).save(directory / f"{name}.jpg")
    writer = cv2.VideoWriter(
        directory / "video.avi", cv2.VideoWriter.fourcc(*"MJPG"), 9, (320, 240)
    )
    writer.write(cv2.applyColorMap(gray, cv2.COLORMAP_JET))
    writer.release()
    Image.fromarray(apply_palette(gray, UNKNOWN_PALETTE)).save(directory / "unknown.png")
    results = mastiframe.segment(directory, tmp_path / "out")
    assert [result.path.name for result in results if result.error] == ["unknown.png"]
    masks = {path.stem: cv2.imread(path, 0) == 2 for path in (tmp_path / "out").glob("*.png")}
    expected = masks.pop("gray")
    assert len(masks) == 3
    assert all((mask & expected).sum() / (mask | expected).sum() > 0.9 for mask in masks.values())
    reasons = {row.cow: row.reason for row in mastiframe.screen(directory)}
    assert "holds no temperatures" in reasons["unknown"]
    assert "holds no temperatures" in reasons["rainbow"]
