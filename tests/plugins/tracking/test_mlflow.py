import subprocess
import sys
from pathlib import Path

import pytest

import mastiframe
from mastiframe.config.plugin_loading import get_plugin_manager


@pytest.fixture
def register_plugins():
    manager, plugins = get_plugin_manager(), []
    yield lambda *new: plugins.extend(plugin for plugin in new if manager.register(plugin))
    for plugin in plugins:
        manager.unregister(plugin)


def test_run_finished_reaches_every_plugin_although_one_fails(
    register_plugins, write_recording, tmp_path, caplog
):
    runs = []

    class Recorder:
        @mastiframe.hookimpl
        def mastiframe_run_finished(self, run):
            runs.append((run.verb, run.config["seed"], (run.directory / "results.csv").exists()))

    class Failing:
        @mastiframe.hookimpl
        def mastiframe_run_finished(self):
            raise OSError("the store is full")

    register_plugins(Recorder(), Failing())
    overrides = {"segmenter": "labels", "seed": [1, 2]}
    jobs = mastiframe.sweep(
        "screen", write_recording("1.seq"), tmp_path / "out", overrides=overrides
    )
    assert [job.error for job in jobs] == [None, None]
    assert runs == [("screen", 1, True), ("screen", 2, True)]
    assert caplog.text.count("the store is full") == 2


@pytest.mark.slow
@pytest.mark.training
def test_mlflow_local_store_receives_settings_and_metrics(
    write_table, build_herd_columns, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    mlflow = pytest.importorskip("mlflow")
    monkeypatch.setenv("MASTIFRAME_MLFLOW_URI", uri := f"sqlite:///{tmp_path}/mlflow.db")
    overrides = {"classifier": "lda", "folds.repeats": 1, "evaluation.draws": 20}
    metrics = mastiframe.evaluate(write_table(**build_herd_columns()), "first", overrides=overrides)
    client = mlflow.MlflowClient(uri)
    [run] = client.search_runs([client.get_experiment_by_name("mastiframe").experiment_id])
    assert (run.info.run_name, run.info.status) == ("first", "FINISHED")
    assert run.data.params["classifier.name"] == "lda"
    assert run.data.metrics["auc"] == metrics["auc"]["value"]
    assert run.data.metrics["per_cow.auc.low"] == metrics["per_cow"]["auc"]["low"]
    assert Path(run.data.tags["directory"]) == tmp_path / "first"


def test_mlflow_telemetry_is_off_before_the_import(tmp_path):
    # A stand-in for MLflow reports what the real one would see.
    (tmp_path / "mlflow.py").write_text(
        "import os, sys; print(os.environ['MLFLOW_DISABLE_TELEMETRY']); sys.exit()"
    )
    program = (
        "import os; os.environ['MLFLOW_DISABLE_TELEMETRY'] = 'false'\n"
        "import mastiframe.plugins.tracking.mlflow_store"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).split() == [
        b"true"
    ]
