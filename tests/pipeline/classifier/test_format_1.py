"""Model directories written by release 0.1.0 give the outputs that it gave."""

import json
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import mastiframe
from mastiframe.config import registry
from mastiframe.pipeline import model_store

pytestmark = pytest.mark.training

SCRIPT = runpy.run_path(str(Path(__file__).with_name("make_format_1.py")))
TABLE_MODELS = [*SCRIPT["TABLE_MODELS"], *SCRIPT["GRADED_MODELS"]]


def assert_released_results(format_1, name, input_name, tolerance):
    expected = json.loads((format_1 / "expected.json").read_text())[name]
    results = mastiframe.screen(format_1 / input_name, model=format_1 / "models" / name)
    assert len({row["score"] for row in expected.values()}) > 1
    assert {result.cow: result.score for result in results} == pytest.approx(
        {cow: row["score"] for cow, row in expected.items()}, abs=tolerance
    )
    assert {result.cow for result in results if result.verdict == "suspect"} == {
        cow for cow, row in expected.items() if row["verdict"] == "suspect"
    }


@pytest.fixture
def float32_inference(monkeypatch):
    """The expected outputs were computed without bf16."""
    network = partial(mastiframe.sdk.Network, float32=True)
    monkeypatch.setattr("mastiframe.plugins.segmentation.learner.Network", network)


def test_fixture_archive_covers_every_built_in_classifier():
    classifiers = registry.get_components("classifier").values()
    assert {item.name for item in classifiers if item.package == "mastiframe"} <= {
        *TABLE_MODELS,
        "sklearn",
    }


@pytest.mark.parametrize("name", TABLE_MODELS)
def test_table_model_gives_its_released_scores(format_1, name):
    assert_released_results(format_1, name, "cows.csv", 1e-6 if "xgboost" in name else 1e-10)


@pytest.mark.slow
def test_picture_pipeline_gives_its_released_scores(format_1, float32_inference):
    assert_released_results(format_1, "zone_ann", "frames", 1e-6)


def test_segmenter_gives_its_released_masks(format_1, float32_inference):
    segmenter = model_store.load_segmenter(
        *model_store.load_run_config([], format_1 / "models/segmenter")
    )
    paths = sorted((format_1 / "frames").iterdir())
    masks = np.array(segmenter.segment([mastiframe.Frame(celsius=np.load(path)) for path in paths]))
    expected = np.load(format_1 / "expected_masks.npy")
    assert expected.any(axis=(1, 2)).all()
    assert np.count_nonzero(masks != expected) <= 0.002 * np.count_nonzero(expected)


@pytest.mark.slow
def test_scoring_imports_no_training_library(format_1):
    """Only `knn` and `levenberg_marquardt` need scikit-learn, and only its public API."""
    program = """
import sys, mastiframe
for name in sys.argv[1:]:
    assert mastiframe.screen("cows.csv", model=f"models/{name}")[0].score is not None
assert not {"sklearn", "skops", "xgboost", "torch"} & sys.modules.keys()
"""
    names = [name for name in TABLE_MODELS if not name.startswith(("knn", "leven", "graded_net"))]
    subprocess.run([sys.executable, "-c", program, *names], cwd=format_1, check=True)


def test_load_run_config_old_model_omits_newer_defaults(format_1):
    config, _ = model_store.load_run_config([], format_1 / "models/zone_ann")
    assert "start_count" in model_store.compose_config(["experiment=zone_ann"]).classifier
    assert "start_count" not in config.classifier
