import json
import shutil
from pathlib import Path

import pytest
import yaml

import mastiframe
from mastiframe.pipeline import model_store, provenance

pytestmark = [pytest.mark.slow, pytest.mark.training]

FAST_OVERRIDES = ["folds.repeats=1", "evaluation.draws=20"]


def test_sweep_shares_folds_survives_failure_and_skips_finished_jobs(
    run_cli, write_table, build_herd_columns
):
    path, out = (
        write_table(
            "größe, a=b.csv", **build_herd_columns(), Größe=build_herd_columns(seed=1)["noise"]
        ),
        "r=1, ${é}'s",
    )
    arguments = ["evaluate", "-m", path, "--out", out, *FAST_OVERRIDES, "data.exclude=[Größe]"]
    arguments += ["classifier=lda,naive_bayes", "sampler=null,smote", "fit.inner_folds=1,2"]
    result = run_cli(*arguments)
    assert (result.status, result.out.count("failed"), result.out.count("done")) == (2, 4, 4)
    assert "fit.inner_folds must be" in result.err
    assert len({file.read_text() for file in Path(out).glob("*/folds.csv")}) == 1

    before = {file: file.stat().st_mtime_ns for file in Path(out).glob("*/metrics.json")}
    assert run_cli(*arguments).out.count("done before") == len(before) == 4
    assert all(file.stat().st_mtime_ns == time for file, time in before.items())
    assert len(mastiframe.compare(out)) == 4

    write_table(path.name, **build_herd_columns(seed=2))
    result = run_cli(*arguments)
    assert (result.out.count("done"), "done before" in result.out) == (4, False)
    assert len(list(Path(out).glob(".superseded/*/metrics.json"))) == 4
    assert len(mastiframe.compare(out)) == 4


def list_skipped(verb, paths, *overrides, **options):
    jobs = mastiframe.sweep(verb, paths, "out", overrides=[*overrides, "seed=range(1)"], **options)
    assert [job.error for job in jobs] == [None]
    return [job.skipped for job in jobs]


@pytest.mark.parametrize("layout", ["directory", "file", "outline_directory"])
def test_job_reruns_after_annotation_change(
    run_cli, write_recording, build_celsius, write_labelme, tmp_path, layout
):
    path = write_recording("1_left.seq", build_celsius(37, 39))
    outline_path, overrides = path, ["segmenter=labels"]
    if layout == "outline_directory":
        (tmp_path / "outlines").mkdir()
        write_labelme(outline_path := tmp_path / "outlines" / path.name)
        overrides.append("segmenter.folder=outlines")
    arguments = "screen", path if layout == "file" else path.parent, *overrides
    assert [list_skipped(*arguments) for _ in range(2)] == [[False], [True]]
    assert ",suspect," in Path("out/seed=0/results.csv").read_text("utf-8")
    write_labelme(outline_path, "eye")
    assert list_skipped(*arguments) == [False]
    assert ",suspect," not in Path("out/seed=0/results.csv").read_text("utf-8")


def test_job_reruns_after_listed_file_change(run_cli, write_recording, build_celsius, write_table):
    files = [write_recording(f"{cow}_left.seq", build_celsius(37, 37.1 + cow)) for cow in range(2)]
    arguments = (
        "evaluate",
        write_table(file=files, label=[0, 1]),
        "segmenter=labels",
        *FAST_OVERRIDES,
    )
    assert [list_skipped(*arguments) for _ in range(2)] == [[False], [True]]
    write_recording("1_left.seq", build_celsius(37, 37.3))
    assert list_skipped(*arguments) == [False]


def test_job_reruns_after_weights_version_defaults_or_outputs_change(
    run_cli, write_recording, monkeypatch
):
    path = write_recording("1_left.seq")
    weights = Path(shutil.copytree(shipped := model_store.locate_model("shipped"), "weights"))
    find_weights, compose = model_store.find_segmenter_directory, model_store.compose_with_model
    monkeypatch.setattr(
        model_store,
        "find_segmenter_directory",
        lambda *a: weights if find_weights(*a) == shipped else None,
    )
    changes = [
        lambda: None,
        lambda: (weights / "segmenter.safetensors").write_bytes(b"new"),
        lambda: monkeypatch.setattr("mastiframe.modeling.job_dependencies.__version__", "99.0"),
        lambda: monkeypatch.setattr(provenance, "get_package_versions", lambda: {"numpy": "99"}),
        lambda: monkeypatch.setattr(
            model_store, "compose_with_model", lambda *a: compose(*a).replace_fields(join_minutes=5)
        ),
        lambda: Path("out/seed=0/results.csv").unlink(),
    ]
    for change in changes:
        change()
        assert [list_skipped("screen", path) for _ in range(2)] == [[False], [True]]


def test_job_with_leak_is_marked_and_ranked_last(run_cli, write_table, build_herd_columns):
    columns = build_herd_columns()
    path = write_table(**columns, copy=columns["label"])
    arguments = [*FAST_OVERRIDES, "classifier=naive_bayes", "data.features=[copy,noise],[warmth]"]
    assert run_cli("evaluate", "-m", path, "--out", "out", *arguments).out.count("(not sound)") == 1
    sound, leaky = mastiframe.compare("out")
    assert (sound["value"] < leaky["value"], "Not sound" in leaky["note"]) == (True, True)


def test_train_and_screen_sweeps_record_inputs(write_table, build_herd_columns, tmp_path):
    path, overrides = (
        write_table(**build_herd_columns()),
        [*FAST_OVERRIDES, "classifier=lda", "seed=3,4"],
    )
    jobs = mastiframe.sweep("train", path, tmp_path / "models", overrides=overrides)
    assert [(job.name, job.value > 0.8) for job in jobs] == [("seed=3", True), ("seed=4", True)]
    assert len(mastiframe.compare(tmp_path / "models")) == 2
    for skipped in (False, True):
        options = {"model": tmp_path / "models/seed=3", "overrides": ["rule.threshold=0.1,0.9"]}
        jobs = mastiframe.sweep("screen", path, tmp_path / "lists", **options)
        assert [(job.error, job.skipped) for job in jobs] == [(None, skipped)] * 2
    record = json.loads((tmp_path / "lists/rule.threshold=0.1/run.json").read_text())
    assert {"herd.csv", "seed=3/classifier.safetensors"} <= set(record["job"]["inputs"])


def test_optuna_maximizes_the_metric(run_cli, write_table, build_herd_columns):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    sweeper = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=6", "hydra.sweeper.n_jobs=1"]
    arguments = [
        *FAST_OVERRIDES,
        "classifier=knn",
        "classifier.n_neighbors=int(interval(1,40))",
        *sweeper,
    ]
    assert (
        run_cli(
            "evaluate", "-m", write_table(**build_herd_columns()), "--out", "out", *arguments
        ).status
        == 0
    )
    best = yaml.safe_load(Path("out/.hydra/optimization_results.yaml").read_text())
    assert best["best_value"] == mastiframe.compare("out")[0]["value"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-m", "seed=1"], "several values"),
        (["-m", "seed=1,2", "hydra/launcher=jobli"], "is not installed"),
        (["hydra/launcher=joblib"], "add -m"),
        (["seed=range(3)"], "add -m"),
        (["-m", "classifier=glob(zz*)"], "matches nothing"),
        (["-m", "seed=glob(*)"], "chooses among the options"),
    ],
)
def test_sweep_invalid_usage_gives_one_line(
    run_cli, write_table, build_herd_columns, arguments, message
):
    result = run_cli("evaluate", write_table(**build_herd_columns()), *arguments)
    assert (result.status, len(result.err.splitlines()), message in result.err) == (2, 1, True)


def test_sweep_of_a_data_frame_reruns_only_after_a_cell_changes(build_herd_columns, tmp_path):
    import pandas as pd

    frame = pd.DataFrame(build_herd_columns())
    overrides = [*FAST_OVERRIDES, "classifier=lda", "seed=range(1)"]
    for value, is_skipped in ((0.5, False), (0.5, True), (0.6, False)):
        frame.loc[0, "noise"] = value
        [job] = mastiframe.sweep("evaluate", frame, tmp_path / "out", overrides=overrides)
        assert (job.error, job.skipped) == (None, is_skipped)
