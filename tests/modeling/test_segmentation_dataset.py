import json
from pathlib import Path

import cv2
import numpy as np
import pytest

import mastiframe
from mastiframe import EYE, UDDER, InputError, OutlinedFrame, UsageError
from mastiframe.config.overrides import compose_config
from mastiframe.modeling.bootstrap import ClusterBootstrap, summarize_replicates
from mastiframe.modeling.datasets.segmentation_dataset import read_datasets
from mastiframe.modeling.segmentation.evaluation import compute_mask_replicates
from mastiframe.modeling.segmentation.metrics import (
    compute_pooled_scores,
    count_mask_overlaps,
)
from mastiframe.modeling.segmentation.splits import assign_splits

pytestmark = pytest.mark.training

BLANK = np.zeros((40, 50), np.uint8)
SQUARE = BLANK.copy()
SQUARE[10:21, 20:31] = 1


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        cv2.imwrite(str(path), content)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))


def read_frames(directory, *overrides):
    return read_datasets([directory], compose_config(overrides))


def test_binary_masks_in_split_directories_are_read(input_directory):
    for split in ("train", "test"):
        write_file(input_directory / f"data/images/{split}/a.jpg", BLANK)
        write_file(input_directory / f"data/masks/{split}/a.png", SQUARE * 255)
    frames = read_frames(input_directory)
    assert [(frame.split, frame.labelled) for frame in frames] == [
        ("test", {UDDER}),
        ("train", {UDDER}),
    ]
    assert np.array_equal(frames[0].load()[1], SQUARE * UDDER)
    assert read_frames(input_directory, "data.white=eye")[0].labelled == {EYE}
    assert read_frames(input_directory, "data.absent.eye=[barn]")[0].labelled == {EYE, UDDER}


def test_index_file_sets_groups_and_splits(input_directory):
    for name in "ab":
        write_file(input_directory / f"images/{name}.png", BLANK)
        write_file(input_directory / f"masks/{name}.png", SQUARE)
    write_file(
        input_directory / "index.csv",
        "image,split,cow,Farm\nimages/a.png,val,007,x\nimages/b.png,,7,y\n",
    )
    assert [(frame.group, frame.split) for frame in read_frames(input_directory)] == [
        ("007", "val"),
        ("7", None),
    ]
    assert [frame.group for frame in read_frames(input_directory, "data.group=Farm")] == ["x", "y"]


def test_mask_with_unknown_value_or_missing_file_raises(input_directory):
    write_file(input_directory / "images/a.png", BLANK)
    write_file(input_directory / "masks/a.png", SQUARE * 128)
    with pytest.raises(InputError, match="a mask must hold"):
        read_frames(input_directory)
    (input_directory / "masks/a.png").rename(input_directory / "masks/b.png")
    with pytest.raises(InputError, match="has no mask"):
        read_frames(input_directory)


def test_yolo_box_is_ellipse_and_polygon_is_unchanged(input_directory):
    write_file(input_directory / "data.yaml", "names: [eye, head, udder]")
    for name in "abc":
        write_file(input_directory / f"valid/images/{name}.jpg", BLANK)
    write_file(input_directory / "valid/labels/a.txt", "1 .5 .5 .9 .9\n0 .5 .5 .4 .25\n")
    write_file(input_directory / "valid/labels/b.txt", "2 .4 .25 .6 .25 .6 .5 .4 .5")
    box, polygon, nothing = (frame.load()[1] for frame in read_frames(input_directory))
    assert cv2.boundingRect(box) == (15, 15, 20, 10)
    assert box.sum() == pytest.approx(np.pi * 10 * 5, rel=0.06)
    assert np.array_equal(polygon, SQUARE * UDDER)
    assert not nothing.any()
    assert read_frames(input_directory)[0].split == "val"


@pytest.mark.parametrize(
    "segmentation",
    [
        [[20, 10, 31, 10, 31, 21, 20, 21]],
        {"size": [40, 50], "counts": [810, *[11, 29] * 10, 11, 779]},
        {"size": [40, 50], "counts": "Zi0;m00000000000000000000^g0"},  # as pycocotools writes it
    ],
)
def test_coco_polygon_and_run_lengths_give_same_mask(input_directory, segmentation):
    write_file(input_directory / "pictures/a.jpg", BLANK)
    content = {
        "images": [{"id": 4, "file_name": "a.jpg"}],
        "categories": [{"id": 9, "name": "Udder"}],
        "annotations": [{"image_id": 4, "category_id": 9, "segmentation": segmentation}],
    }
    write_file(input_directory / "annotations/instances_train.json", content)
    [frame] = read_frames(input_directory)
    assert (frame.split, frame.labelled) == ("train", {UDDER})
    assert np.array_equal(frame.load()[1], SQUARE * UDDER)


def test_unchecked_proposals_are_excluded(write_recording, input_directory, tmp_path):
    for name in "abc":
        write_recording(f"{name}.fff")
    output_directory = tmp_path / "output_directory"
    mastiframe.segment(input_directory, output_directory, overrides=["segmenter=labels"])
    assert len(read_frames(output_directory)) == 3
    moved, checked = (json.loads((output_directory / f"{name}.json").read_text()) for name in "ab")
    moved["shapes"][0]["points"][0][0] += 1.5
    checked["flags"]["checked"] = True
    checked["imageData"] = None  # as newer versions of Labelme save it
    write_file(output_directory / "a.json", moved)
    write_file(output_directory / "b.json", checked)
    assert [frame.name for frame in read_frames(output_directory)] == ["a.json", "b.json"]
    assert np.array_equal(*(frame.load()[0].picture for frame in read_frames(output_directory)))


def test_frames_of_one_cow_or_video_share_group(input_directory, write_labelme):
    for name in ("12_left", "12_right_frame000004", "clip_frame000001", "clip_frame000009", "x"):
        write_labelme(input_directory / f"{name}.jpg")
    assert [frame.group for frame in read_frames(input_directory)] == [
        "12",
        "12",
        "clip",
        "clip",
        None,
    ]


def build_frames(*details):
    return [
        OutlinedFrame(Path(f"{index:03d}"), None, frozenset(), group=group, split=split)
        for index, (group, split) in enumerate(details)
    ]


@pytest.mark.parametrize("seed", range(5))
def test_assign_splits_keeps_groups_whole(seed):
    frames = assign_splits(build_frames(*[(f"cow{n % 10}", None) for n in range(50)]), 0.2, seed)
    held_out = {frame.group for frame in frames if frame.split == "val"}
    assert len(held_out) == 2
    assert not held_out & {frame.group for frame in frames if frame.split == "train"}


def test_assign_splits_without_groups_holds_out_contiguous_range():
    frames = assign_splits(build_frames(*[(None, None)] * 20), 0.2, 0)
    held_out = [int(frame.path.name) for frame in frames if frame.split == "val"]
    assert held_out == list(range(held_out[0], held_out[0] + 4))


def test_assign_splits_with_divided_cow_raises():
    with pytest.raises(UsageError, match="both train and test"):
        assign_splits(build_frames(("7", "train"), ("7", "test")), 0.2, 0)


def test_scores_pool_pixels_and_ignore_unlabeled_regions():
    truth = SQUARE * UDDER
    predicted = np.roll(truth, 2, axis=1)
    predicted[:3, :3] = EYE
    scores = compute_pooled_scores(count_mask_overlaps(predicted, truth, frozenset({UDDER}))[None])
    assert scores["udder_iou"] == 9 / 13
    assert scores["miou"] == (9 / 13 + (2000 - 143) / (2000 - 99)) / 2
    assert "eye_precision" not in scores
    assert (
        compute_pooled_scores(count_mask_overlaps(predicted, truth, frozenset({EYE, UDDER}))[None])[
            "eye_precision"
        ]
        == 0
    )


def test_intervals_resample_groups():
    hit, miss = (
        count_mask_overlaps(predicted, SQUARE, frozenset({EYE})) for predicted in (SQUARE, BLANK)
    )
    counts = np.array([hit] * 50 + [miss] * 50)

    def estimate_recall(groups):
        replicates = compute_mask_replicates(counts, ClusterBootstrap(groups, 2000, 0))
        return summarize_replicates([replicates["eye_recall"]])

    assert estimate_recall(np.arange(100) // 50) == {"value": 0.5, "low": 0, "high": 1}
    assert estimate_recall(np.arange(100))["low"] > 0.35
    assert estimate_recall(np.zeros(100)) == {"value": 0.5, "low": None, "high": None}


def test_cow_group_ignores_spelling_but_not_farm(input_directory, write_labelme):
    for name in ("007_left", "7_right", "a", "b"):
        write_labelme(input_directory / f"{name}.jpg")
    assert [frame.group for frame in read_frames(input_directory)] == ["007", "007", None, None]
    rows = "007_left.jpg,12,North\n7_right.jpg,12,South\na.jpg,012,south\nb.jpg,12.0,\n"
    write_file(input_directory / "index.csv", f"image,cow,farm\n{rows}")
    assert [frame.group for frame in read_frames(input_directory)] == [
        "12",
        "12 (South)",
        "12 (South)",
        "12",
    ]
