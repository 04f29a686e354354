import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from mastiframe import EYE, UDDER, InputError

SQUARE = [20, 10, 30, 10, 30, 20, 20, 20]
OTHER_SQUARE = [2, 2, 6, 2, 6, 6, 2, 6]
EYE_ANNOTATION = {"category_id": 1, "segmentation": [OTHER_SQUARE]}


def build_document(*annotations, file_name="a.png", categories=("eye", "udder")):
    return {
        "images": [{"id": 1, "file_name": file_name, "width": 50, "height": 40}],
        "categories": [{"id": n, "name": name} for n, name in enumerate(categories, 1)],
        "annotations": [
            {"image_id": 1, "category_id": 2} | annotation for annotation in annotations
        ],
    }


@pytest.fixture
def rasterize(read_files):
    def load_mask(**annotation):
        frames = read_files({"a.png": None, "set.json": build_document(annotation)})
        return frames["a.png"].load()[1] // UDDER

    return load_mask


# The run lengths and areas are those of pycocotools 2.0.11's `frPyObjects` and `area`.
@pytest.mark.parametrize(
    ("polygon", "counts", "area"),
    [
        (SQUARE, "Zi0:n000000000000000000fh0", 100),
        (
            [3.2, 4.7, 41.5, 9.1, 17.8, 33.3],
            "U52V12N2N2N2O1N2N2N2N2N2N2N2N2OO0O1O1O1O1O1N2O1O2N1O1O1O1O1O1O1O1O2N1O1O1O1OP;",
            510,
        ),
        (
            [-4, 5, 30, -3, 55, 20, 21.5, 44.5, 24, 18],
            "43U1001N101O001N101O001N101O001O0O101O001O001O0K6CQ6L_J0O1O1O101N2N2O1N2N2N2O1N2N1O2O1"
            "N2N2N2O1NB",
            1009,
        ),
        (
            [5, 5, 40, 30, 40, 5, 5, 30],
            "]6i0`0N2N1O2O1N2N101N2N1O2O1N2N101N2NY10gN2N2O0O2N2N101N2N2O0O2N2N101N2N2Z<",
            438,
        ),
    ],
    ids=["square", "fractional", "beyond the edges", "self-intersecting"],
)
def test_polygon_matches_pycocotools(rasterize, polygon, counts, area):
    expected = rasterize(segmentation={"size": [40, 50], "counts": counts}, iscrowd=1)
    assert expected.sum() == area
    assert np.array_equal(rasterize(segmentation=[polygon]), expected)


def test_polygon_with_several_parts_is_their_union(rasterize):
    assert rasterize(segmentation=[SQUARE, OTHER_SQUARE, SQUARE, [40, 30]]).sum() == 116


@pytest.mark.parametrize("segmentation", [None, [], [[]], [[10, 10, 30, 20]]])
def test_annotation_without_polygon_uses_bbox(rasterize, segmentation):
    mask = rasterize(segmentation=segmentation, bbox=[10, 10, 20, 10])
    assert cv2.boundingRect(mask) == (10, 10, 20, 10)


def test_cvat_box_with_rotation_turns_clockwise(rasterize):
    def rotate_box(degrees):
        return rasterize(bbox=[10, 15, 30, 10], attributes={"rotation": degrees})

    assert cv2.boundingRect(rotate_box(90)) == (20, 5, 10, 30)
    assert np.array_equal(rotate_box(180), rotate_box(0))
    assert (rotate_box(45)[28, 33], rotate_box(45)[11, 33]) == (1, 0)
    assert rotate_box(30).sum() == pytest.approx(np.pi * 15 * 5, rel=0.03)


def test_run_lengths_of_transposed_image_raise(rasterize):
    with pytest.raises(InputError, match="drawn on a 40x50 picture"):
        rasterize(segmentation={"size": [50, 40], "counts": [810, 100, 1090]})


def test_annotations_with_exif_rotation_match_upright_image(read_files):
    upright = np.zeros((40, 50), np.uint8)
    upright[10:20, 20:30] = 200
    stored = Image.fromarray(np.rot90(upright))
    stored.getexif()[ExifTags.Base.Orientation] = 6
    files = {"a.png": stored, "set.json": build_document({"segmentation": [SQUARE]})}
    frame, mask = read_files(files)["a.png"].load()
    assert np.array_equal(frame.picture > 0, mask > 0)


def test_category_without_annotations_is_not_labeled(read_files):
    document = build_document({"segmentation": [SQUARE]}, categories=("eyes", "udder"))
    document["categories"][1]["supercategory"] = "eyes"
    frames = read_files({"train/a.png": None, "train/_annotations.coco.json": document})
    assert frames["train/a.png"].labelled == {UDDER}


def test_cvat_subsets_keep_images_and_share_categories(read_files):
    frames = read_files(
        {
            "images/Train/a.png": None,
            "images/Validation/a.png": None,
            "annotations/instances_Train.json": build_document(EYE_ANNOTATION),
            "annotations/instances_Validation.json": build_document({"segmentation": [SQUARE]}),
        }
    )
    assert {name: (f.split, f.labelled, f.load()[1].max()) for name, f in frames.items()} == {
        "images/Train/a.png": ("train", {EYE, UDDER}, EYE),
        "images/Validation/a.png": ("val", {EYE, UDDER}, UDDER),
    }


def test_file_name_with_directories_matches_by_suffix(read_files):
    document = build_document(EYE_ANNOTATION, file_name="C:\\barn\\val\\a.png")
    frames = read_files({"x/train/a.png": None, "x/val/a.png": None, "set.json": document})
    assert {name: frame.split for name, frame in frames.items()} == {"x/val/a.png": "val"}


def test_two_files_for_one_image_merge(read_files):
    udders = build_document({"segmentation": [SQUARE]})
    files = {"a.png": None, "eyes.json": build_document(EYE_ANNOTATION), "udders.json": udders}
    [frame] = read_files(files).values()
    assert np.bincount(frame.load()[1].ravel()).tolist() == [1884, 16, 100]
    with pytest.raises(InputError, match="different outlines"):
        read_files({"old.json": build_document({"segmentation": [OTHER_SQUARE]})})
    with pytest.raises(InputError, match="both the test and train"):
        read_files({"train.json": udders, "test.json": udders})


def test_ids_as_strings_match_numbers(rasterize):
    assert rasterize(segmentation=[SQUARE], image_id="1", category_id="2").sum() == 100


def test_inconsistent_ids_raise(read_files):
    document = build_document(EYE_ANNOTATION, {"category_id": 0, "segmentation": [SQUARE]})
    with pytest.raises(InputError, match="category_id 0"):
        read_files({"a.png": None, "b.png": None, "set.json": document})
    document = build_document(EYE_ANNOTATION)
    document["images"].append({"id": 1, "file_name": "b.png"})
    with pytest.raises(InputError, match="two images have the same id"):
        read_files({"set.json": document})


def test_polygon_in_fractions_raises(rasterize):
    with pytest.raises(InputError, match="holds no eye or udder outlines"):
        rasterize(segmentation=[[0.1, 0.1, 0.4, 0.1, 0.4, 0.4]])


def test_polygon_without_outer_list_is_not_a_box(rasterize):
    assert rasterize(segmentation=SQUARE, bbox=[20, 10, 10, 10]).sum() == 100


def test_split_without_annotations_is_excluded(read_files):
    files = {"train/a.png": None, "train/set.json": build_document({"segmentation": [SQUARE]})}
    files |= {"test/a.png": None, "test/set.json": build_document()}
    assert list(read_files(files)) == ["train/a.png"]
