"""A test of the software. No public pictures carry mastitis labels."""

import shutil
import zlib

import cv2
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import mastiframe
from mastiframe.config.overrides import compose_config
from mastiframe.domain.features import Features
from mastiframe.domain.frames import UDDER
from mastiframe.modeling.classification.trainer import ClassifierTrainer
from mastiframe.modeling.datasets.training_set import TrainingSet
from mastiframe.plugins.zone_ann.extractor import NineZones
from mastiframe.testing.synthetic_frames import InMemoryClip

pytestmark = [pytest.mark.slow, pytest.mark.training]


@pytest.fixture(scope="module")
def planted_dataset(real_data, tmp_path_factory):
    """Real udders on a synthetic scale of 22 to 37 °C. Every other one gets a patch 2 °C warmer."""
    root, rng = tmp_path_factory.mktemp("planted"), np.random.default_rng(0)
    for split, step in (("train", 1), ("test", 3)):
        for index, path in enumerate(
            sorted((real_data / "udders/images" / split).iterdir())[::step]
        ):
            celsius = 22 + cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) * np.float32(15 / 255)
            udder = cv2.imread(str(real_data / "udders/masks" / split / f"{path.stem}.png"), 0)
            if index % 2:
                depth = cv2.distanceTransform(udder, cv2.DIST_L2, 3)
                center = rng.choice(np.argwhere(depth > 0.6 * depth.max()))[::-1].tolist()
                radius = round(np.sqrt(np.count_nonzero(udder) / 4 / np.pi))
                celsius += 2 * (cv2.circle(0 * udder, center, radius, 1, cv2.FILLED) & udder)
            directory = root / split / ("healthy", "mastitis")[index % 2]
            directory.mkdir(parents=True, exist_ok=True)
            np.save(directory / f"{split}{index}.npy", celsius)
    return root


def assert_patch_detected(labels, scores, flags):
    auc = roc_auc_score(labels, scores)
    print(f"AUC {auc:.3f}, accuracy {np.mean(np.equal(flags, labels)):.3f} on {len(labels)}")
    assert auc >= 0.9
    assert np.mean(np.equal(flags, labels)) > 0.75


def train_and_screen(training_directory, test_directory, output_directory, overrides):
    """Assert the result of the `train` and `screen` verbs, and return the first observation."""
    overrides = [*overrides, "fit.validate=false"]
    model = mastiframe.train(training_directory, output_directory / "model", overrides=overrides)
    cows = mastiframe.screen(test_directory, output_directory / "out", model=model)
    scored = [cow for cow in cows if cow.score is not None]
    assert len(scored) > 0.95 * len(cows)
    assert_patch_detected(
        [cow.files[0].parent.name == "mastitis" for cow in scored],
        [cow.score for cow in scored],
        [cow.verdict == "suspect" for cow in scored],
    )
    return cows[0]


def jitter_mask(mask, seed):
    """Move the udder's outline by a pixel or two, as bf16 or a retrained segmenter does."""
    noise = np.random.default_rng(seed).normal(size=(12, 16)).clip(-2, 2)
    noise = cv2.resize(noise, mask.shape[::-1], interpolation=cv2.INTER_LINEAR)
    blurred = cv2.GaussianBlur((mask == UDDER).astype(np.float32), (0, 0), 3)
    return np.where(blurred + 0.15 * noise > 0.5, UDDER, 0).astype(np.uint8)


@pytest.fixture
def recorded_features(monkeypatch):
    """For each file that the verbs segment, its features under its own and a jittered outline."""
    recorded, extract = {}, NineZones.extract

    def extract_and_record(extractor, clips):
        extraction = extract(extractor, clips)
        frame, mask = extraction.evidence[0].frame, extraction.evidence[0].mask
        jittered_mask = jitter_mask(mask, zlib.crc32(frame.path.name.encode()))
        jittered = extract(extractor, [InMemoryClip([(frame, jittered_mask)])])
        if extraction.features and jittered.features:
            recorded[frame.path] = {"original": extraction.features, "jittered": jittered.features}
        return extraction

    monkeypatch.setattr(NineZones, "extract", extract_and_record)
    return recorded


def test_zone_ann_detects_a_warm_patch_for_five_seeds(planted_dataset, tmp_path, recorded_features):
    def get_split(split, outlines):
        paths = sorted(path for path in recorded_features if path.parts[-3] == split)
        labels = np.array([path.parent.name == "mastitis" for path in paths], int)
        return Features.from_rows([recorded_features[path][outlines] for path in paths]), labels

    first = train_and_screen(
        planted_dataset / "train", planted_dataset / "test", tmp_path, ["experiment=zone_ann"]
    )
    assert "where the model looked" not in first.pictures[-1].caption
    # The verbs ran seed 0 on the original outlines.
    for seed, training_outlines in enumerate(["jittered", *["original"] * 4]):
        features, labels = get_split("train", training_outlines)
        trainer = ClassifierTrainer(compose_config(["experiment=zone_ann", f"seed={seed}"]))
        fitted = trainer.fit(TrainingSet(features.matrix, labels, np.arange(len(labels))), features)
        for test_outlines in ("original", "jittered"):
            features, labels = get_split("test", test_outlines)
            scores = fitted.score_features(features)[0]
            assert_patch_detected(labels, scores, scores >= 0.5)


def test_efficientnet_detects_a_warm_patch(planted_dataset, tmp_path, monkeypatch):
    for name in ("healthy", "mastitis"):
        files = sorted((planted_dataset / "train" / name).iterdir())
        (tmp_path / "data" / name).mkdir(parents=True)
        for file in files[:: len(files) // 30]:
            shutil.copy(file, tmp_path / "data" / name)
    monkeypatch.setattr("mastiframe.pipeline.runner._MAX_ATTENTION_MAPS", 1)
    overrides = ["experiment=efficientnet", "fit.copies=1"]
    first = train_and_screen(tmp_path / "data", planted_dataset / "test", tmp_path, overrides)
    assert "where the model looked" in first.pictures[-1].caption
