import csv
import json
import statistics
from pathlib import Path

import pytest

import mastiframe

pytestmark = [pytest.mark.slow, pytest.mark.training]
FAST_OVERRIDES = {"folds.repeats": 1, "folds.count": 2, "evaluation.draws": 20}


def read_metric(directory, name):
    return json.loads(Path(directory, "metrics.json").read_bytes())[name]["value"]


def test_compare_groups_seeds_and_tabulates_sampler_by_classifier(
    run_cli, write_table, build_herd_columns
):
    path = write_table(**build_herd_columns(effect=1))
    swept = {"classifier": "glob([lda,naive*])", "sampler": [None, "under"], "seed": range(2)}
    jobs = mastiframe.sweep("evaluate", path, "runs", overrides=FAST_OVERRIDES | swept)
    assert repr(jobs) == "<Sweep of 8 jobs, 0 failed, 0 done before>"
    assert jobs.to_frame().groupby("classifier")["seed"].sum().to_dict() == {
        "lda": 2,
        "naive_bayes": 2,
    }
    result = run_cli("compare", "runs", "--out", "ranking")
    with Path("ranking/summary.csv").open(encoding="utf-8") as file:
        summary = {(row["classifier"], row["sampler"]): row for row in csv.DictReader(file)}
    assert len(summary) == 4
    for name in ("auc", "f1", "precision", "tp"):
        values = [read_metric(f"runs/classifier=lda,sampler=under,seed={s}", name) for s in "01"]
        assert float(summary["lda", "under"][name]) == pytest.approx(statistics.mean(values))
        assert float(summary["lda", "under"][f"{name}_sd"]) == pytest.approx(
            statistics.stdev(values)
        )
    grid = [line.split() for line in result.out.splitlines()[-4:-1]]
    assert [row[0] for row in grid] == ["sampler", "null", "under"]
    assert grid[2][1] == f"{float(summary['lda', 'under']['auc']):.3f}"
    page = Path("ranking/report.html").read_text("utf-8")
    assert (page.count("<svg"), page.count(": AUC "), page.count("<caption")) == (1, 4, 5)
    comparison = mastiframe.compare("runs")
    assert comparison.settings == ["classifier", "sampler"]
    assert comparison.to_frame()["value"].is_monotonic_decreasing
    assert repr(comparison).startswith("<Comparison of 8 runs; best: auc 0.")


def test_compare_never_averages_runs_on_different_data_or_settings(
    tmp_path, write_table, build_herd_columns
):
    for index, (data_seed, overrides) in enumerate(
        [(0, {"seed": 0}), (0, {"seed": 1}), (0, {"seed": 1}), (1, {}), (0, {"fit.target": 0.5})]
    ):
        path = write_table(**build_herd_columns(seed=data_seed))
        overrides |= FAST_OVERRIDES | {"classifier": "lda"}
        mastiframe.evaluate(path, tmp_path / f"runs/{index}", overrides=overrides)
    comparison = mastiframe.compare(tmp_path / "runs")
    assert comparison.settings == ["fit.target", "inputs"]
    assert sorted(comparison.summary["seeds"]) == [1, 1, 2]
    assert mastiframe.compare(tmp_path / "runs/0")[0]["sd"] is None
