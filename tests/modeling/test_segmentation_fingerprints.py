from dataclasses import replace

import numpy as np
import pytest

from mastiframe.config.overrides import compose_config
from mastiframe.io.images import encode_image
from mastiframe.modeling.datasets.segmentation_dataset import read_datasets
from mastiframe.modeling.datasets.training_fingerprints import SPLITS_FILE, TrainingFrames


@pytest.fixture
def read_named(tmp_path, write_labelme):
    """Return a function that outlines a distinct picture for each name, and reads them."""
    generator = np.random.default_rng(0)

    def write_and_read(dataset, names, index=None):
        (directory := tmp_path / dataset).mkdir()
        for path in (directory / f"{name}.png" for name in names):
            path.write_bytes(encode_image(".png", generator.integers(0, 256, (60, 80), np.uint8)))
            write_labelme(path)
        if index:
            (directory / "index.csv").write_text(index)
        return read_datasets([directory], compose_config())

    return write_and_read


def record_training(directory, frames):
    text = TrainingFrames(None).serialize_with([replace(frame, split="train") for frame in frames])
    (directory / SPLITS_FILE).write_text(text)
    return TrainingFrames(directory)


def test_fingerprints_match_cow_in_any_dataset_and_spelling(read_named, tmp_path):
    trained = record_training(tmp_path, read_named("march", ["007_left", "clip_frame000001"]))
    later = read_named("april", ["7_right", "8_right", "clip_frame000002"])
    assert [frame in trained for frame in later] == [True, False, False]


def test_fingerprints_do_not_match_cow_of_other_farm(read_named, tmp_path):
    trained = record_training(tmp_path, read_named("march", "a", "file,cow,farm\na.png,12,North"))
    index = "file,cow,farm\na.png,12,South\nb.png,012,north\nc.png,12,\n"
    assert [frame in trained for frame in read_named("april", "abc", index)] == [False, True, True]


def test_fingerprints_without_cow_column_match_groups(read_named, tmp_path):
    (tmp_path / SPLITS_FILE).write_text(
        "dataset,file,group,split,fingerprint\nmarch,x,007,train,f\n"
    )
    frames = read_named("march", ["7_left", "8_left"])
    assert [frame in TrainingFrames(tmp_path) for frame in frames] == [True, False]
