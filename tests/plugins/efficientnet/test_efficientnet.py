import os
import subprocess
import sys

import numpy as np
import pytest

import mastiframe
from mastiframe import Confusion, create_component
from mastiframe.config.overrides import compose_config
from mastiframe.testing.synthetic_frames import InMemoryClip, make_scene

pytestmark = pytest.mark.training

# TP, FP, TN, FN; accuracy; precision, recall and F1 of the healthy class, then of mastitis.
PUBLISHED = """
logistic_regression 38 24 118 16 0.7959 0.88 0.83 0.86 0.61 0.70 0.66
random_forest       26 19 123 28 0.7602 0.81 0.87 0.84 0.58 0.48 0.53
extra_trees         27 20 122 27 0.7602 0.82 0.86 0.84 0.57 0.50 0.53
adaboost            31 25 117 23 0.7551 0.84 0.82 0.83 0.55 0.57 0.56
svm                 41 19 123 13 0.8367 0.90 0.87 0.88 0.68 0.76 0.72
knn                 35 18 124 19 0.8112 0.87 0.87 0.87 0.66 0.65 0.65
mlp                 40 13 129 14 0.8622 0.90 0.91 0.91 0.75 0.74 0.75
decision_tree       32 36 106 22 0.7041 0.83 0.75 0.79 0.47 0.59 0.52
naive_bayes         21 20 122 33 0.7296 0.79 0.86 0.82 0.51 0.39 0.44
lda                 33 31 111 21 0.7347 0.84 0.78 0.81 0.52 0.61 0.56
"""
ROWS = [line.split() for line in PUBLISHED.strip().splitlines()]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_confusion_published_counts_give_published_metrics(row):
    tp, fp, tn, fn = map(int, row[1:5])
    mastitis, healthy = Confusion(tp, fn, fp, tn), Confusion(tn, fp, fn, tp)
    proportions = [
        f"{v:.2f}" for c in (healthy, mastitis) for v in (c.precision, c.sensitivity, c.f1)
    ]
    assert [f"{mastitis.accuracy:.4f}", *proportions] == row[5:]


@pytest.fixture(scope="module")
def extractor():
    instance = create_component("extractor", compose_config(["extractor=efficientnet"]).extractor)
    instance.load(None)
    return instance


@pytest.mark.slow
def test_extract_features_match_timm(extractor):
    import timm
    import torch

    view = mastiframe.UdderView(*make_scene())
    pixels = torch.from_numpy(extractor._preprocess_view(view)).permute(2, 0, 1)[None] / 255
    mean, std = (
        torch.tensor(v).view(3, 1, 1) for v in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    )
    with torch.no_grad():
        network = timm.create_model("efficientnet_b3.ra2_in1k", pretrained=True).eval()
        maps = network.forward_features((pixels - mean) / std)[0].flatten(1)
    expected = torch.cat([maps.mean(1), maps.amax(1)]).numpy()
    actual = extractor.extract([InMemoryClip([make_scene()])]).features.array
    assert len(actual) == 3072
    assert actual @ expected / np.linalg.norm(actual) / np.linalg.norm(expected) >= 0.999


@pytest.mark.slow
def test_explain_warm_patch_has_peak_attention(extractor):
    frame, mask = make_scene(240, 320)
    baseline = extractor.extract([InMemoryClip([(frame, mask)])]).features.array
    frame.celsius[170:185, 225:240] += 2.5
    clip = InMemoryClip([(frame, mask)])
    towards_patch = extractor.extract([clip]).features.array - baseline
    attention = extractor.explain([clip], lambda rows: rows @ towards_patch).attention
    row, column = np.unravel_index(attention.argmax(), attention.shape)
    assert abs(row - 177) < 12 and abs(column - 232) < 12


@pytest.fixture
def image_directory(input_directory, write_recording, build_celsius):
    rng = np.random.default_rng(0)
    for cow in range(12):
        celsius = build_celsius(37, 36 + cow % 2) + rng.normal(0, 0.2, (60, 80)).astype(np.float32)
        write_recording(f"{('healthy', 'mastitis')[cow % 2]}/{cow}_left.seq", celsius)
    return input_directory


FAST_OVERRIDES = [
    "experiment=efficientnet",
    "segmenter=labels",
    "fit.copies=1",
    "fit.calibrate=false",
]
FAST_OVERRIDES += ["folds.count=2", "folds.repeats=1"]


@pytest.mark.slow
def test_evaluate_rerun_extracts_only_after_setting_change(image_directory, monkeypatch):
    computed, calls, infer = [], [], mastiframe.sdk.Network.__call__
    monkeypatch.setattr(
        mastiframe.sdk.Network, "__call__", lambda *arguments: calls.append(1) or infer(*arguments)
    )
    for clahe in (1.5, 1.5, 0):
        calls.clear()
        mastiframe.evaluate(
            image_directory,
            overrides=[*FAST_OVERRIDES, "classifier=lda", f"extractor.clahe={clahe}"],
        )
        computed.append(len(calls))
    assert computed == [36, 0, 36]  # each udder, its copy and its background


@pytest.mark.slow
def test_parallel_sweep_extracts_each_image_once(image_directory, extractor, tmp_path, monkeypatch):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    # Python runs this in each worker, where it records every image that enters the network.
    (tmp_path / "sitecustomize.py").write_text(
        "from mastiframe.sdk import Network, compute_digest\n"
        "call = Network.__call__\n"
        "def record_call(self, pixels):\n"
        f"    with open({str(tmp_path / 'calls')!r}, 'a') as file:\n"
        "        file.write(compute_digest(pixels.tobytes()) + '\\n')\n"
        "    return call(self, pixels)\n"
        "Network.__call__ = record_call\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    names = ",".join([*(row[0] for row in ROWS), "xgboost"])
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "evaluation.explained=0"]
    arguments = [
        "evaluate",
        "-m",
        image_directory,
        "--out",
        "out",
        *FAST_OVERRIDES,
        f"classifier={names}",
        *launcher,
    ]
    subprocess.run([sys.executable, "-m", "mastiframe", *arguments], cwd=tmp_path, check=True)
    assert len(list((tmp_path / "out").glob("*/metrics.json"))) == 11
    calls = (tmp_path / "calls").read_text().split()
    assert len(calls) == len(set(calls)) == 36
