"""Write `format-1.tar.xz`: model directories of release 0.1.0, their inputs and their outputs.

Run it with the Python of that release, outside any checkout: `python make_format_1.py ARCHIVE`.
All inputs are simulated. The archive is frozen: a later format gets an archive of its own.
"""

import contextlib
import csv
import json
import sys
import tarfile
import tempfile
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np

import mastiframe
from mastiframe import cli

FOREST = "classifier.n_estimators=4"
BOOSTING = "classifier=xgboost classifier.n_estimators=5"
MLP = "classifier=mlp classifier.hidden_layer_sizes=[5,3] classifier.max_iter=60"
NETWORK = "classifier=levenberg_marquardt classifier.hidden=[4,2]"
TABLE_MODELS = {
    "adaboost": "classifier=adaboost classifier.n_estimators=6",
    "decision_tree": "classifier=decision_tree",
    "extra_trees": f"classifier=extra_trees {FOREST}",
    "knn": "classifier=knn",
    "lda": "classifier=lda",
    "levenberg_marquardt": NETWORK,
    "logistic_regression": "classifier=logistic_regression",
    "mlp": MLP,
    "naive_bayes": "classifier=naive_bayes",
    "random_forest": f"classifier=random_forest {FOREST}",
    "ridge": "classifier=ridge",
    "svm": "classifier=svm",
    "xgboost": BOOSTING,
    "knn_weighted": "classifier=knn +classifier.weights=distance +classifier.algorithm=ball_tree",
    "knn_cosine": "classifier=knn +classifier.metric=cosine",
    "lda_shrunk": "classifier=lda classifier.solver=eigen +classifier.shrinkage=auto",
    "mlp_tanh": f"{MLP} +classifier.activation=tanh +classifier.solver=sgd",
    "svm_poly": "classifier=svm classifier.kernel=poly +classifier.coef0=1.0",
    "svm_platt": "classifier=svm +classifier.probability=true",
    "xgboost_dart": f"{BOOSTING} +classifier.booster=dart",
    "xgboost_linear": f"{BOOSTING} +classifier.booster=gblinear",
    "filters_smote": f"classifier=random_forest {FOREST} selector=filters sampler=smote",
    "preset_over": "classifier=lda selector=f1 selector.columns=[warmth,yield] sampler=over",
    "tuned_under": "classifier=decision_tree sampler=under fit.tune=true",
    "calibrated_svm": "classifier=svm fit.calibrate=true fit.threshold=youden",
    "calibrated_bayes": "classifier=naive_bayes fit.calibrate=true",
    "calibrated_forest": f"classifier=random_forest {FOREST} fit.calibrate=true",
    "calibrated_xgboost": f"{BOOSTING} fit.calibrate=true fit.threshold=sensitivity",
}
GRADED_MODELS = {"graded_ridge": "classifier=ridge", "graded_network": NETWORK}
SEGMENTER = (
    "segmenter=cle_unet segmenter.width=2 segmenter.size=[64,64] train.crop=[64,64] "
    "train.batch_size=4 train.learning_rate=0.02 train.steps=120 train.augment=false "
    "data.simulated=0"
)
ZONES = "experiment=zone_ann classifier.hidden=[4] classifier.max_epochs=3 fit.validate=false"


def run_command(command_line):
    assert cli.main(command_line.split()) == 0, command_line


def write_table(path, row_count, seed, label_column=None):
    rng = np.random.default_rng(seed)
    grades = rng.choice(4, row_count, p=[0.6, 0.2, 0.1, 0.1])
    columns = {
        "cow": [f"{seed}{index:03d}" for index in range(row_count)],
        "warmth": (37 + 0.4 * grades + rng.normal(0, 0.4, row_count)).round(2),
        "yield": (28 - 2 * grades + rng.normal(0, 4, row_count)).round(1),
        "parity": rng.integers(1, 5, row_count),
        "noise": ["" if value > 1.3 else f"{value:.3f}" for value in rng.normal(size=row_count)],
        "breed": rng.choice(["holstein", "jersey"], row_count),
    }
    if label_column == "label":
        columns["label"] = (grades > 0).astype(int)
    elif label_column == "scc":
        columns["scc"] = np.array([90_000, 300_000, 800_000, 2_000_000])[grades]
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def simulate_frame(rng, udder_c):
    """Return 64x64 temperatures with a warm ellipse, and the mask of that ellipse."""
    mask = np.zeros((64, 64), np.uint8)
    center, axes = rng.integers(22, 42, 2).tolist(), rng.integers(10, 17, 2).tolist()
    cv2.ellipse(mask, center, axes, rng.uniform(0, 180), 0, 360, 1, cv2.FILLED)
    celsius = np.where(mask, udder_c, 22) + rng.normal(0, 0.3, mask.shape)
    return celsius.round(1).astype(np.float32), mask


def write_frames():
    rng = np.random.default_rng(0)
    for split, frame_count in (("train", 16), ("val", 3)):
        for index in range(frame_count):
            celsius, mask = simulate_frame(rng, 35)
            gray = cv2.normalize(celsius, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
            for kind, image in (("images", gray), ("masks", 255 * mask)):
                Path("outlines", kind, split).mkdir(parents=True, exist_ok=True)
                cv2.imwrite(f"outlines/{kind}/{split}/{index}.png", image)
    for index in range(46):
        directory = Path("sorted", ("healthy", "mastitis")[index % 2])
        directory = directory if index < 40 else Path("frames")
        directory.mkdir(parents=True, exist_ok=True)
        celsius, _ = simulate_frame(rng, 34 + 2 * (index % 2) + rng.normal(0, 1))
        np.save(directory / f"{index}_left.npy", celsius)


def write_models():
    write_table("labelled.csv", 80, seed=1, label_column="label")
    write_table("graded.csv", 80, seed=1, label_column="scc")
    write_table("cows.csv", 24, seed=2)
    write_frames()
    inputs = {}
    for table, settings in (("labelled.csv", TABLE_MODELS), ("graded.csv", GRADED_MODELS)):
        for name, overrides in settings.items():
            run_command(f"train {table} --out models/{name} fit.validate=false {overrides}")
            inputs[name] = "cows.csv"
    run_command(f"train outlines --out models/segmenter {SEGMENTER}")
    run_command(f"train sorted --model models/segmenter --out models/zone_ann {ZONES}")
    inputs["zone_ann"] = "frames"
    expected = {
        name: {
            observation.cow: {"score": observation.score, "verdict": observation.verdict}
            for observation in mastiframe.screen(path, model=f"models/{name}")
        }
        for name, path in inputs.items()
    }
    Path("expected.json").write_text(json.dumps(expected, indent=1))
    models = import_module("mastiframe.models")  # a module of release 0.1.0
    segmenter = models.load_segmenter(*models.open_settings([], "models/segmenter"))
    frames = [mastiframe.Frame(celsius=np.load(path)) for path in sorted(Path("frames").iterdir())]
    np.save("expected_masks.npy", np.array(segmenter.segment(frames)))


def clear_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    assert import_module("mastiframe.models").FORMAT_VERSION == 1, (
        "run this script with release 0.1.0"
    )
    archive_path = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        write_models()
        with tarfile.open(archive_path, "w:xz") as archive:
            for name in ("models", "frames", "cows.csv", "expected.json", "expected_masks.npy"):
                archive.add(name, filter=clear_owner)
