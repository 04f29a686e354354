import numpy as np
import pytest
from PIL import Image

from mastiframe import EYE, UDDER, InputError

EXPECTED = np.zeros((40, 50), np.uint8)
EXPECTED[2:6, 2:6], EXPECTED[10:20, 20:30] = EYE, UDDER
# As a tool numbers the classes: background, udder, leg, eye.
INDICES = np.array([0, 3, 1], np.uint8)[EXPECTED]
INDICES[30:, :10] = 2
COLORS = np.array([[0, 128, 0], [250, 50, 83], [9, 9, 9], [0, 0, 0]], np.uint8)
LABELMAP = """# label:color_rgb:parts:actions
background:0,128,0::
udder:250,50,83::
leg:9,9,9::
eye:0,0,0::
"""
VOC_COLORS = np.zeros((256, 3), np.uint8)
VOC_COLORS[[1, 2, 3, 255]] = [128, 0, 0], [0, 128, 0], [128, 128, 0], [224, 224, 192]
UDDER_ONLY = (EXPECTED == UDDER).astype(np.uint8)


def build_palette_image(indices, colors):
    image = Image.fromarray(indices)
    image.putpalette(np.array(colors, np.uint8).tobytes())
    return image


@pytest.mark.parametrize(
    "mask",
    [COLORS[INDICES], INDICES, build_palette_image(3 - INDICES, COLORS[::-1])],
    ids=["colors", "indices", "palette"],
)
def test_cvat_masks_use_label_map_and_image_sets(read_files, mask):
    files = {"labelmap.txt": LABELMAP, "ImageSets/Segmentation/Validation.txt": "day 1/a.b\n"}
    files |= {"JPEGImages/day 1/a.b.jpg": None, "SegmentationClass/day 1/a.b.png": mask}
    [frame] = read_files(files | {"SegmentationObject/day 1/a.b.png": None}).values()
    assert (frame.split, frame.labelled) == ("val", {EYE, UDDER})
    assert np.array_equal(frame.load()[1], EXPECTED)


@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        ("JPEGImages/a.jpg", "SegmentationClass/a.png"),
        ("JPEGImages/a.jpg", "SegmentationClassPNG/a.png"),
        ("images/a.jpg", "masks/a.png"),
        ("images/train/images/a.png", "images/train/masks/a.png"),
        ("images/train/images/a.png", "masks/train/images/a.png"),
    ],
)
def test_labelme_masks_use_class_names(read_files, picture, mask):
    indices = INDICES.copy()
    indices[-1, -1] = 255
    files = {picture: None, mask: build_palette_image(indices, VOC_COLORS)}
    [frame] = read_files(files | {"class_names.txt": "_background_\nudder\nleg\neye"}).values()
    assert np.array_equal(frame.load()[1], EXPECTED)


def test_roboflow_masks_use_class_table(read_files):
    table = "Pixel Value, Class\n0, background\n1, udder\n2, leg\n3, eye\n"
    files = {"valid/_classes.csv": table, "valid/a.jpg": None, "valid/a_mask.png": INDICES}
    [frame] = read_files(files).values()
    assert frame.split == "val"
    assert np.array_equal(frame.load()[1], EXPECTED)


@pytest.mark.parametrize(
    ("mask", "table"),
    [
        (build_palette_image(UDDER_ONLY, [[0] * 3, [255] * 3]), {}),
        (build_palette_image(1 - UDDER_ONLY, [[255] * 3, [0] * 3]), {}),
        (build_palette_image(UDDER_ONLY, [[0] * 3, [2] * 3]), {}),
        (np.dstack([np.full((40, 50, 3), 255, np.uint8), UDDER_ONLY * 255]), {}),
        (UDDER_ONLY > 0, {}),
        (UDDER_ONLY.astype(np.uint16) * 2, {}),
        (UDDER_ONLY, {"classes.txt": "udder"}),
        (UDDER_ONLY * 255, {"classes.txt": "udder"}),
    ],
    ids=["palette", "inverted", "grey palette", "alpha", "1 bit", "16 bits", "table", "white"],
)
def test_single_region_mask_in_any_encoding_is_read(read_files, mask, table):
    [frame] = read_files({"images/a.jpg": None, "masks/a.png": mask} | table).values()
    assert np.array_equal(frame.load()[1], UDDER_ONLY * UDDER)


def test_mask_with_unlisted_value_raises(read_files):
    dark_blue = np.dstack([0 * UDDER_ONLY, 0 * UDDER_ONLY, 10 * UDDER_ONLY])
    with pytest.raises(InputError, match="a mask must hold"):
        read_files({"images/a.jpg": None, "masks/a.png": dark_blue})
    with pytest.raises(InputError, match=r"labelmap\.txt does not list"):
        read_files({"labelmap.txt": LABELMAP})
