"""Data sets with no outlines, and frames whose cow is known only from a name's prefix."""

import json

import cv2
import numpy as np
import pytest

import mastiframe
from mastiframe import EYE, UDDER, InputError, UsageError
from mastiframe.config.overrides import compose_config
from mastiframe.modeling.datasets.segmentation_dataset import read_datasets
from mastiframe.modeling.segmentation.metrics import compute_pooled_scores, count_mask_overlaps
from mastiframe.modeling.segmentation.splits import assign_splits

pytestmark = [pytest.mark.training, pytest.mark.slow]


def write_pictures(directory, names):
    directory.mkdir(parents=True, exist_ok=True)
    for seed, name in enumerate(names):
        noise = np.random.default_rng(seed).integers(20, 50, (64, 64), np.uint8)
        cv2.imwrite(str(directory / f"{name}.png"), noise)


def write_yolo(root, names, label_text):
    write_pictures(root / "images", names)
    (root / "data.yaml").write_text("names: [udder, eye]")
    if label_text is not None:
        (root / "labels").mkdir(exist_ok=True)
        for name in names:
            (root / "labels" / f"{name}.txt").write_text(label_text)
    return root


@pytest.fixture(params=["pictures", "yolo_no_labels", "yolo_empty_labels", "coco"])
def negatives(request, tmp_path):
    root, names = tmp_path / "empty", [f"scene{index}" for index in range(5)]
    if request.param.startswith("yolo"):
        return write_yolo(root, names, "" if "empty" in request.param else None)
    write_pictures(root, names)
    if request.param == "coco":
        images = [
            {"id": index, "file_name": f"{name}.png", "width": 64, "height": 64}
            for index, name in enumerate(names)
        ]
        content = {"images": images, "annotations": [], "categories": [{"id": 1, "name": "udder"}]}
        (root / "coco.json").write_text(json.dumps(content))
    return root


def test_data_set_without_outlines_is_refused(negatives, tiny_model_overrides, tmp_path):
    with pytest.raises(InputError, match=r"no eye or udder outlines.*data.absent.udder=\[empty\]"):
        mastiframe.train(negatives, tmp_path / "model", overrides=tiny_model_overrides)
    with pytest.raises((InputError, UsageError), match="outlines"):
        mastiframe.evaluate(negatives)


def test_declared_negatives_label_only_declared_region(negatives):
    frames = read_datasets([negatives], compose_config(["data.absent.udder=[empty]"]))
    assert [frame.labelled for frame in frames] == [{UDDER}] * 5
    scores = mastiframe.evaluate(negatives, overrides=["data.absent.udder=[empty]"])
    assert scores["udder_specificity"]["value"] == 1


def test_training_uses_negatives_and_card_states_unknown_groups(
    disc_dataset, tiny_model_overrides, tmp_path
):
    write_pictures(tmp_path / "empty", [f"scene{index}" for index in range(5)])
    overrides = [*tiny_model_overrides, "train.steps=1", "data.absent.udder=[empty]"]
    model = mastiframe.train(
        [disc_dataset, tmp_path / "empty"], tmp_path / "model", overrides=overrides
    )
    card = (model / "MODEL_CARD.md").read_text()
    assert "| empty | udder | 4 | 1 | 0 |" in card
    assert "No cow or group is known for validation frames of: discs, empty" in card
    assert "udder_specificity" in card


def test_udder_specificity_counts_only_frames_known_to_show_no_udder():
    empty, udder = np.zeros((4, 4), np.uint8), np.full((4, 4), UDDER, np.uint8)
    cases = [(empty, empty, UDDER)] * 3 + [(udder, empty, UDDER), (udder, udder, UDDER)]
    cases += [(udder, empty, EYE)]
    counts = [
        count_mask_overlaps(found, truth, frozenset([label])) for found, truth, label in cases
    ]
    assert compute_pooled_scores(np.array(counts))["udder_specificity"] == 0.75


@pytest.mark.parametrize("cows", [["cow14"], ["cow14", "cow15", "0503"]])
def test_frames_with_one_name_prefix_share_split(cows, tmp_path):
    names = [f"{cow}_{index:02d}" for cow in cows for index in range(10)]
    root = write_yolo(tmp_path / "data", names, "0 0.5 0.5 0.3 0.3")
    frames = assign_splits(read_datasets([root], compose_config()), 0.2, seed=0)
    assert len({(frame.path.stem[:-3], frame.split) for frame in frames}) == len(cows)
