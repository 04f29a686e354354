import runpy
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch

import mastiframe
from mastiframe import Decision, Extraction, UsageError, Verdict
from mastiframe.config import registry
from mastiframe.testing import parametrize_with_checks
from mastiframe.testing.checks import CHECKS
from mastiframe.testing.subject import Subject

pytestmark = pytest.mark.training

DIRECTORY = tempfile.TemporaryDirectory()
TINY = ["segmenter.size=[64,64]", "segmenter.width=2"]
FROM_LIBRARY = ("unet", "unetplusplus", "deeplabv3plus", "pspnet")


def write_samples():
    camera_files = runpy.run_path(str(Path(__file__).parents[1] / "fuzz/builders.py"))[
        "build_camera_files"
    ]()
    formats = {
        "fluke": "is2",
        "testo": "bmt",
        "flir": "seq",
        "infiray": "irg",
        "hti": "hti",
        "matrix": "npy",
        "video": "avi",
    }
    files = {source: camera_files[name] for source, name in (formats | {"picture": "jpeg"}).items()}
    mastiframe.sdk.write_files(Path(DIRECTORY.name), files | {"table": "cow,scc\n1,90\n2,400\n"})
    return {path.name: path for path in Path(DIRECTORY.name).iterdir()}


@pytest.fixture(autouse=True)
def isolated_registry(monkeypatch):
    monkeypatch.setattr(registry, "_from_python", {})
    mastiframe.register("segmenter", "plain", torch.nn.Conv2d)


CONVOLUTION = "+segmenter.options={in_channels:3,out_channels:3,kernel_size:1}"


@parametrize_with_checks(
    "mastiframe",
    samples=write_samples(),
    overrides={
        **dict.fromkeys(("cle_unet", "segnet"), TINY),
        **dict.fromkeys(FROM_LIBRARY, (*TINY, "segmenter.pretrained=false")),
        "torch_module": ["segmenter=plain", "segmenter.channels=3", CONVOLUTION],
        "preset": ["selector.columns=[a,c]"],
    },
)
@pytest.mark.slow
def test_built_in_component_passes_check(check, tmp_path):
    check(tmp_path)


class KelvinExtractor:
    def extract(self, clips):
        return Extraction({"udder_c": float(clips[0][0][0].celsius.max()) + 273.15})


class AlwaysNormalRule:
    def decide(self, observations, history):
        return [Decision(Verdict.NORMAL, "Fine.") for _ in observations]


class TransposedSegmenter:
    trusted = False

    def segment(self, frames):
        return [np.zeros(frame.shape[::-1], np.uint8) for frame in frames]


class InvertedClassifier:
    def fit(self, rows, labels): ...
    def predict(self, rows):
        return -rows[:, 0]


@pytest.mark.parametrize(
    ("kind", "faulty"),
    [
        ("extractor", KelvinExtractor),
        ("rule", AlwaysNormalRule),
        ("segmenter", TransposedSegmenter),
        ("classifier", InvertedClassifier),
    ],
)
def test_checks_faulty_component_fails(kind, faulty, tmp_path):
    mastiframe.register(kind, "faulty", faulty)
    subject = Subject(registry.get_components(kind)["faulty"], None, ())
    with pytest.raises(AssertionError):
        for check in CHECKS[kind].values():
            check(subject, tmp_path)


def test_register_scikit_learn_classifier_is_evaluated(write_table, build_herd_columns):
    from sklearn.svm import LinearSVC

    mastiframe.register("classifier", "mine", LinearSVC)
    metrics = mastiframe.evaluate(
        write_table(**build_herd_columns()), overrides=["classifier=mine", "classifier.C=0.1"]
    )
    assert metrics["auc"]["value"] > 0.85
    with pytest.raises(UsageError, match="not an instance"):
        mastiframe.register("rule", "other", AlwaysNormalRule())
    with pytest.raises(UsageError, match="mastiframe already provides"):
        mastiframe.register("classifier", "svm", LinearSVC)
