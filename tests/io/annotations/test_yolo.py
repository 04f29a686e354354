import cv2
import pytest

from mastiframe import EYE, UDDER, InputError

BOX = "0 .5 .5 .4 .25"
BOX_BOUNDS = (15, 15, 20, 10)
NAMES = "names: [udder]\n"


def get_bounds(frame):
    return cv2.boundingRect(frame.load()[1])


def get_splits(frames):
    return {name: frame.split for name, frame in frames.items()}


def build_files(*names):
    """Return a picture and a label file for each of `names`, below images/ and labels/."""
    return {f"images/{n}.png": None for n in names} | {f"labels/{n}.txt": BOX for n in names}


@pytest.mark.parametrize(
    ("keypoint_shape", "keypoints"),
    [("[4, 2]", ".1 .1 .9 .1 .9 .9 .1 .9"), ("[2, 3]", ".1 .1 2 0 0 0"), ("[1, 3]", ".1 .1 1")],
)
def test_pose_line_gives_box(read_files, keypoint_shape, keypoints):
    files = {"data.yaml": f"{NAMES}kpt_shape: {keypoint_shape}", "images/a.png": None}
    [frame] = read_files(files | {"labels/a.txt": f"{BOX} {keypoints}"}).values()
    assert get_bounds(frame) == BOX_BOUNDS


def test_oriented_box_is_filled_between_corners(read_files):
    files = {"data.yaml": NAMES, "images/a.png": None}
    [frame] = read_files(files | {"labels/a.txt": "0.0 .5 .25 .7 .5 .5 .75 .3 .5"}).values()
    assert get_bounds(frame) == (15, 10, 21, 21)
    assert (frame.load()[1] == UDDER).sum() == 10**2 + 11**2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 .5 .5 .4 .25", "class 1 has no name"),
        ("0 25 20 20 10", "far outside"),
        ("0 .5 .5 .4 nan", "far outside"),
        ("0 .5 .5 -.4 .25", "negative size"),
        ("0 .5 .5 .4 .25 .93", "5 values"),
    ],
)
def test_invalid_line_raises(read_files, line, cause):
    with pytest.raises(InputError, match=f"a.txt: line 3: .*{cause}"):
        read_files({"data.yaml": NAMES, "images/a.png": None, "labels/a.txt": f"{BOX}\n\n{line}"})


@pytest.mark.parametrize("prefix", ["./", "", "data/", "/content/cows/", "C:\\cows\\", "{root}/"])
def test_list_files_select_images_and_splits(read_files, input_directory, prefix):
    prefix = prefix.format(root=input_directory)
    lists = {
        "data.yaml": f"{NAMES}path: ../datasets/cows\ntrain: train.txt\nval: lists/held_out.txt",
        "train.txt": f"{prefix}images/a.png\r\n{prefix}images/b.png\r\n\r\n",
        "lists/held_out.txt": f"{prefix}images/c.png",
    }
    frames = read_files(build_files("a", "b", "c", "unlisted") | lists)
    expected = {"images/a.png": "train", "images/b.png": "train", "images/c.png": "val"}
    assert get_splits(frames) == expected
    assert {get_bounds(frame) for frame in frames.values()} == {BOX_BOUNDS}


def test_missing_list_or_image_raises(read_files):
    with pytest.raises(InputError, match=r"list file train\.txt is missing"):
        read_files(build_files("a") | {"data.yaml": f"{NAMES}train: train.txt"})
    with pytest.raises(InputError, match=r"images/b\.png is missing"):
        read_files({"train.txt": "images/b.png"})


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("train: [images/x, images/y]\nval: images/z", ["train", "train", "val"]),
        (
            "train: ../images/x\nvalidation: ../images/y\ntest: ../images/z",
            ["train", "val", "test"],
        ),
        ("path: images\ntrain: x\nval: y\ntest: z", ["train", "val", "test"]),
        ("train: images\nval: images/y", ["train", "val", "train"]),
        ("train: images\nval: images", [None, None, None]),
        ("train: images\nval: images/z\ntest: images/z", ["train", "train", "val"]),
        ("train: images\nval: ../valid/images", [None, None, None]),
    ],
)
def test_description_sets_split_per_directory(read_files, keys, expected):
    frames = read_files(build_files("x/a", "y/a", "z/a") | {"data.yaml": NAMES + keys})
    assert list(get_splits(frames).values()) == expected
    assert {get_bounds(frame) for frame in frames.values()} == {BOX_BOUNDS}


@pytest.mark.parametrize(
    ("table", "picture", "label_file"),
    [
        ("data.yaml", "images/train/images/a.png", "images/train/labels/a.txt"),
        ("data.yaml", "images/day.1/a.b.png", "labels/day.1/a.b.txt"),
        ("data.yaml", "train/a.png", "train/a.txt"),
        ("cows.yml", "images/a.png", "labels/a.txt"),
        ("export/data.yaml", "export/images/a.png", "export/labels/a.txt"),
        ("classes.txt", "images/a.png", "labels/a.txt"),
        ("labels/classes.txt", "images/a.png", "labels/a.txt"),
        ("obj.names", "obj_train_data/a.png", "obj_train_data/a.txt"),
    ],
)
def test_tool_layout_is_read(read_files, table, picture, label_file):
    names = "names: {0: udder}" if table.endswith("ml") else "udder\n"
    notes = {"notes.json": {"categories": [{"id": 0, "name": "udder"}]}}
    frames = read_files({table: names, picture: None, label_file: BOX} | notes)
    assert get_bounds(frames[picture]) == BOX_BOUNDS


def test_class_without_shapes_is_not_labeled(read_files):
    files = build_files("a", "b") | {"data.yaml": "names: [udder, eye]"}
    assert read_files(files)["images/a.png"].labelled == {UDDER}
    assert read_files({"labels/b.txt": "1 .5 .5 .1 .1"})["images/a.png"].labelled == {EYE, UDDER}


def test_split_without_label_files_is_excluded(read_files, caplog):
    files = build_files("train/a") | {"images/train/b.png": None, "images/test/c.png": None}
    frames = read_files(files | {"data.yaml": NAMES})
    assert list(frames) == ["images/train/a.png", "images/train/b.png"]
    assert "the test split has no annotations" in caplog.text


def test_frames_in_cow_directory_share_group(read_files):
    files = build_files("cow1/FLIR10", "cow1/FLIR11", "cow2/FLIR12") | {"data.yaml": NAMES}
    assert [frame.group for frame in read_files(files).values()] == ["cow1", "cow1", "cow2"]
