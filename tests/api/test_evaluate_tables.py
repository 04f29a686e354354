import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mastiframe
from mastiframe import UsageError

pytestmark = pytest.mark.training

LINEAR_OVERRIDES = ["classifier=logistic_regression", "evaluation.draws=100"]


def read_rows(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_evaluate_with_output_directory_writes_all_files(run_cli, write_table, build_herd_columns):
    columns = build_herd_columns()
    columns["label"] = ["" if index < 3 else value for index, value in enumerate(columns["label"])]
    columns["cow"][-3:] = ["=1+1"] * 3
    path = write_table(**columns, **{"<b>x</b>": np.array(columns["label"]) == "1"})
    result = run_cli("evaluate", path, "--out", "out", *LINEAR_OVERRIDES)
    assert result.status == 0
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert 0.8 < metrics["auc"]["low"] < metrics["auc"]["value"] < metrics["auc"]["high"]
    assert (metrics["set_aside"]["value"], metrics["per_cow"]["count"]["value"]) == (3, 59)
    predictions = read_rows("out/predictions.csv")
    assert (len(predictions), predictions[-1]["cow"]) == (3 * 177, "'=1+1")
    assert len({(row["cow"], row["repeat"], row["fold"]) for row in predictions}) == 3 * 59
    report = Path("out/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;x&lt;/b&gt; is the label" in report and "Calibration" in report
    record = json.loads(Path("out/run.json").read_text())
    assert len(record["job"]["inputs"]["herd.csv"]) == 64 and "scikit-learn" in record["packages"]

    assert run_cli(
        "evaluate", path, "--out", "again", *LINEAR_OVERRIDES, "seed=7", "folds.file=out/folds.csv"
    )
    assert read_rows("again/folds.csv") == read_rows("out/folds.csv")
    assert run_cli("evaluate", path, "--out", "other", *LINEAR_OVERRIDES, "seed=7")
    assert read_rows("other/folds.csv") != read_rows("out/folds.csv")


@pytest.mark.parametrize(
    ("change", "overrides", "message"),
    [
        ({}, ["data.label=lable"], "no column lable; did you mean label"),
        ({}, ["data.features=[warmth,label]"], "which is the label"),
        ({}, ["data.exclude=[warmt]"], "did you mean warmth"),
        ({"label": [0] * 180}, [], "only healthy cows"),
        ({"label": [1] * 9 + [0] * 171}, [], "too few cows: 3 mastitic for 5 folds"),
        ({}, ["classifier.max_dept=2"], "did you mean classifier.max_depth"),
        ({}, ["classifier=xgbost"], "did you mean xgboost"),
        ({}, ["extractor=nine_zones"], "nine_zones needs camera files"),
        ({}, ["experiment=zone_ann"], "needs camera files with labels"),
        ({}, ["folds.kind=farm"], "two or more farms"),
    ],
)
def test_evaluate_with_invalid_data_or_settings_exits_2(
    run_cli, write_table, build_herd_columns, change, overrides, message
):
    result = run_cli(
        "evaluate", write_table(**build_herd_columns() | change), "--out", "out", *overrides
    )
    assert (result.status, len(result.err.splitlines())) == (2, 1)
    assert message in result.err
    assert not Path("out").exists()


@pytest.mark.parametrize("name", ["folds.csv", "audit.txt", "run.json"])
def test_evaluate_with_existing_file_does_not_overwrite(
    run_cli, write_table, build_herd_columns, name
):
    Path(name).write_text("mine")
    result = run_cli(
        "evaluate", write_table(**build_herd_columns()), "--out", ".", *LINEAR_OVERRIDES
    )
    assert (result.status, Path(name).read_text()) == (2, "mine")


@pytest.mark.slow
def test_train_and_screen_with_table_import_no_torch(write_table, build_herd_columns, tmp_path):
    script = (
        "import sys, mastiframe\n"
        "model = mastiframe.train(*sys.argv[1:], overrides=['fit.validate=false'])\n"
        "print(len(mastiframe.screen(sys.argv[1], model=model)), 'torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, write_table(**build_herd_columns()), "model"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).split() == ["180", "False"]


@pytest.fixture
def table_model(write_table, build_herd_columns, tmp_path):
    breeds = np.tile(["Jersey", "Holstein"], 90)
    path = write_table(**build_herd_columns(effect=3), breed=breeds)
    return mastiframe.train(
        path, tmp_path / "model", overrides=[*LINEAR_OVERRIDES, "fit.threshold=youden"]
    )


def test_screen_with_out_of_range_or_missing_values_is_undetermined(table_model, write_table):
    new = write_table(
        "new.csv",
        Breed=["JERSEY", "jersey", "jersey", "Angus", "jersey", "jersey"],
        cow=["007", "2", "3", "4", "5", "6"],
        noise=[0, 0, "", 0, 900, ""],
        WARMTH=[4, -1, -1, -1, -90, 4],
    )
    by_cow = {o.cow: o for o in mastiframe.screen(new, model=table_model)}
    verdicts = [by_cow[cow].verdict for cow in ("007", "2", "3", "4", "5", "6")]
    assert verdicts == ["suspect", "normal", *["undetermined"] * 3, "suspect"]
    assert "no value for noise" in by_cow["3"].reason
    assert "never seen 'angus'" in by_cow["4"].reason
    threshold = json.loads((table_model / "model.json").read_text())["rule"]["threshold"]
    assert threshold != 0.5 and f"{threshold:.2f}" in by_cow["2"].reason
    strict = mastiframe.screen(new, model=table_model, overrides=["rule.threshold=1.1"])
    assert "suspect" not in {o.verdict for o in strict}


def test_screen_with_missing_column_is_undetermined(table_model, write_table, run_cli):
    result = run_cli(
        "screen", write_table("new.csv", cow=[1], noise=[0.5]), "--model", table_model, "--out", "o"
    )
    assert (result.status, read_rows("o/results.csv")[0]["verdict"]) == (1, "undetermined")
    assert "lacks warmth, breed" in result.err


def test_evaluate_with_stored_model_scores_only_unseen_cows(
    table_model, write_table, build_herd_columns
):
    old, new = build_herd_columns(effect=3), build_herd_columns(effect=3, seed=1)
    breeds = ["Jersey"] * 360
    both = write_table("both.csv", **{key: [*old[key], *new[key]] for key in old}, breed=breeds)
    metrics = mastiframe.evaluate(both, model=table_model)
    assert (metrics["count"]["value"], metrics["auc"]["value"] > 0.9) == (180, True)
    with pytest.raises(UsageError, match="trained on all of these cows"):
        mastiframe.evaluate(write_table(**old, breed=breeds[:180]), model=table_model)
    assert not any(b"0-001" in path.read_bytes() for path in table_model.iterdir())


def test_screen_with_overridden_classifier_raises(table_model, write_table):
    with pytest.raises(UsageError, match="holds the classifier logistic_regression"):
        mastiframe.screen(
            write_table(cow=[1], noise=[0]), model=table_model, overrides=["classifier=knn"]
        )


@pytest.mark.slow
def test_compare_with_same_cases_gives_paired_differences(run_cli, write_table, build_herd_columns):
    path = write_table(**build_herd_columns())
    for name, feature in (("good", "warmth"), ("same", "warmth"), ("poor", "noise")):
        run_cli(
            "evaluate",
            path,
            "--out",
            f"runs/{name}",
            *LINEAR_OVERRIDES,
            f"data.features=[{feature}]",
        )
    run_cli(
        "evaluate",
        write_table("other.csv", **build_herd_columns(effect=1, seed=3)),
        "--out",
        "runs/other",
        *LINEAR_OVERRIDES,
    )
    assert run_cli("compare", "runs", "--out", "ranking").status == 0
    good, same, other, poor = read_rows("ranking/comparison.csv")
    assert [row["run"] for row in (good, same, other, poor)] == ["good", "same", "other", "poor"]
    assert float(same["difference_low"]) == float(same["difference_high"]) == 0
    assert float(poor["difference"]) == pytest.approx(float(poor["value"]) - float(good["value"]))
    assert float(poor["difference_high"]) < 0
    assert (other["difference"], "not comparable" in other["note"]) == ("", True)


@pytest.mark.slow
def test_evaluate_with_milkman_table_reaches_known_auc(real_data):
    metrics = mastiframe.evaluate(real_data / "tables/milkman.csv.gz")
    assert 0.67 <= metrics["auc"]["value"] < 0.75
    assert metrics["set_aside"]["value"] + metrics["count"]["value"] == 161_836
    assert metrics["per_cow"]["count"]["value"] <= 222


@pytest.mark.parametrize("name", ["xgboost", "random_forest", "levenberg_marquardt"])
def test_screen_with_format_1_model_gives_stored_scores(name):
    stored = Path(__file__).with_name("format-1")
    scores = {c.cow: c.score for c in mastiframe.screen(stored / "cows.csv", model=stored / name)}
    assert scores == pytest.approx(json.loads((stored / "scores.json").read_text())[name], abs=1e-5)


def test_screen_with_free_form_time_and_quarter_scores_all_rows(
    write_table, build_herd_columns, tmp_path
):
    path = write_table(**build_herd_columns(), time=["AM", "PM"] * 90, quarter=[1, 2, 3, 4] * 45)
    model = mastiframe.train(path, tmp_path / "model", overrides=LINEAR_OVERRIDES)
    assert sum(cow.score is not None for cow in mastiframe.screen(path, model=model)) == 180


def test_evaluate_with_small_table_scores_published_protocol(write_table, build_herd_columns):
    overrides = ["experiment=filter_forest", "classifier.n_estimators=5", "folds.repeats=1"]
    metrics = mastiframe.evaluate(
        write_table(**build_herd_columns()), overrides=[*overrides, "evaluation.draws=20"]
    )
    assert metrics["published_protocol_accuracy"]["value"] > metrics["majority_accuracy"]["value"]
