import csv
import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import mastiframe
from mastiframe.config.overrides import compose_config
from mastiframe.config.registry import create_component
from mastiframe.modeling.classification.evaluator import Evaluator
from mastiframe.modeling.datasets.file_labels import DatasetPaths
from mastiframe.modeling.datasets.training_set import TrainingSet

pytestmark = pytest.mark.training

LABELS = "segmenter=labels"


def test_evaluate_with_scc_sheet_scores_temperature_rule(
    run_cli, input_directory, write_recording, build_celsius, write_table
):
    # The first paper's counts, and a cow whose eye is not in view.
    sides = [(38.5, 900)] * 14 + [(37.2, 900)] + [(38.0, 60)] * 3 + [(37.1, 60)] * 12
    for cow, (udder_c, _) in enumerate(sides):
        write_recording(f"{cow}_left.seq", build_celsius(37, udder_c + cow / 1000))
    write_recording("30_left.seq", shows="udder")
    write_recording("99_left.seq")
    (input_directory / "31_left.seq").write_bytes(b"")
    quarters = {"SCC LF": [50] * 33, "SCC LR": [*(scc for _, scc in sides), 900, 60, 60]}
    sheet = write_table(cow=range(33), **quarters, **{"SCC RF": [5000] * 33})
    result = run_cli(
        "evaluate", input_directory, sheet, LABELS, "sheet.scc_unit=thousands", "--out", "out"
    )
    metrics = json.loads(Path("out/metrics.json").read_text())
    counts = [metrics[name]["value"] for name in ("tp", "fn", "fp", "tn", "undetermined")]
    assert (result.status, counts) == (1, [14, 1, 3, 12, 2])
    assert metrics["auc"]["value"] == pytest.approx(1 - 3 / 225)
    assert "99_left.seq" in result.err and "have no file, such as 32" in result.err
    assert "What the threshold trades" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.fixture
def class_directories(input_directory):
    """Class directories of small crops. A mastitic udder has a bright patch."""
    rng = np.random.default_rng(0)
    for cow in range(24):
        for view in "ab":
            picture = rng.integers(90, 120, (30, 30), np.uint8)
            picture[10:20, 10:20] += np.uint8(60 * (cow % 2))
            directory = input_directory / ("Mastitis" if cow % 2 else "healthy")
            directory.mkdir(exist_ok=True)
            cv2.imwrite(str(directory / f"cow{cow}_{view}.png"), picture)
    return input_directory


ZONE_OVERRIDES = ["experiment=zone_ann", "segmenter=null", "classifier=lda", "folds.repeats=1"]


def test_evaluate_with_same_cow_or_image_assigns_same_group(class_directories, tmp_path):
    shutil.copy(class_directories / "healthy/cow0_a.png", class_directories / "healthy/IMG_77.png")
    mastiframe.evaluate(class_directories, tmp_path / "out", overrides=ZONE_OVERRIDES)
    with (tmp_path / "out/predictions.csv").open() as file:
        group = {Path(row["case"]).stem: row["group"] for row in csv.DictReader(file)}
    assert group["cow0_a"] == group["cow0_b"] == group["IMG_77"] != group["cow2_a"]
    assert len(set(group.values())) == 24


def test_evaluate_with_file_column_needs_no_directory(class_directories, write_table):
    files = sorted(class_directories.rglob("*.png"))
    sheet = write_table(
        file=[path.relative_to(class_directories.parent) for path in files],
        cow=[path.stem[:-2] for path in files],
        CMT=["+" if path.parent.name == "Mastitis" else "N" for path in files],
    )
    metrics = mastiframe.evaluate(sheet, overrides=ZONE_OVERRIDES)
    assert (metrics["auc"]["value"], metrics["per_cow"]["count"]["value"]) == (1, 24)
    for name in ("healthy", "Mastitis"):
        sheet.write_text(sheet.read_text().replace(name, name[::-1]))
        (class_directories / name).rename(class_directories / name[::-1])
    joined = mastiframe.evaluate(class_directories, manifest=sheet, overrides=ZONE_OVERRIDES)
    assert (joined["auc"]["value"], joined["count"]["value"]) == (1, 24)


def test_screen_with_other_feature_kind_is_undetermined(
    class_directories, tmp_path, write_recording
):
    model = mastiframe.train(class_directories, tmp_path / "model", overrides=ZONE_OVERRIDES)
    [cow] = mastiframe.screen(write_recording("1_left.seq"), model=model)
    assert cow.verdict == "undetermined"
    assert "trained on grey pictures, and this file holds temperatures" in cow.reason


def test_evaluate_with_predictive_background_reports_it(
    input_directory, write_recording, build_celsius
):
    rng = np.random.default_rng(0)
    for cow in range(20):
        celsius = build_celsius() + rng.normal(0, 0.2, (60, 80)).astype(np.float32)
        celsius[50:, :30] = 34 + 3 * (cow % 2)
        write_recording(f"{('healthy', 'mastitis')[cow % 2]}/{cow}_left.seq", celsius)
    paths = DatasetPaths.from_paths([input_directory])
    result = Evaluator(paths, compose_config([*ZONE_OVERRIDES, LABELS])).evaluate()
    assert result.metrics["background_auc"]["value"] > 0.95
    assert any("background alone" in finding.text for finding in result.findings)


def test_training_set_without_source_row_drops_its_copies():
    labels, rows = np.array([1, 1, 0, 0, 0, 0]), np.arange(6.0)[:, None]
    origins = np.repeat(np.arange(6), 3)
    training_set = TrainingSet(rows, labels, np.arange(6), None, rows[origins] + 0.5, origins)
    training = training_set.select_rows(np.arange(6) != 0).select_rows(np.arange(5) != 4)
    actual, origins = training.append_copies(np.random.default_rng(0))
    assert set(actual.astype(int).ravel()) == {1, 2, 3, 4}
    assert np.bincount(training.labels[origins]).tolist() == [4, 4]


def test_image_dataset_with_subdirectory_infers_cow_unless_day(class_directories):
    healthy = class_directories / "healthy"
    moves = {"cow0_a": "Bella/x", "cow0_b": "Bella/y", "cow2_a": "day1/2_a", "cow2_b": "day2/2_b"}
    for old, new in moves.items():
        (healthy / new).parent.mkdir(exist_ok=True)
        (healthy / f"{old}.png").rename(healthy / f"{new}.png")
    dataset = Evaluator(
        DatasetPaths.from_paths([class_directories]), compose_config(ZONE_OVERRIDES)
    ).dataset
    cow = {Path(name).stem: cow for name, cow in zip(dataset.names, dataset.cows, strict=True)}
    assert [cow[stem] for stem in ("x", "y", "2_a", "2_b")] == ["Bella", "Bella", "2", "2"]


@pytest.mark.parametrize("frame_count", [1, 20])
def test_evaluate_with_videos_segments_each_frame_once(
    input_directory, write_recording, build_celsius, monkeypatch, frame_count
):
    rng, segmented = np.random.default_rng(0), []
    for cow in range(10):
        frames = build_celsius() + rng.normal(0, 0.2, (frame_count, 60, 80)).astype(np.float32)
        write_recording(f"{('healthy', 'mastitis')[cow % 2]}/{cow}_left.seq", *frames)
    config = compose_config([*ZONE_OVERRIDES, LABELS])
    segmenter_class = type(create_component("segmenter", config.segmenter))
    segment = segmenter_class.segment

    def record_frames(self, frames):
        segmented.extend((frame.path, frame.index) for frame in frames)
        return segment(self, frames)

    monkeypatch.setattr(segmenter_class, "segment", record_frames)
    assert Evaluator(DatasetPaths.from_paths([input_directory]), config).dataset.background
    assert len(segmented) == len(set(segmented)) == 10 * frame_count
