import csv

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import mastiframe
from mastiframe import UsageError
from mastiframe.config import registry

pytestmark = pytest.mark.training

FAST_OVERRIDES = ["classifier=logistic_regression", "folds.repeats=1", "evaluation.draws=50"]


def evaluate_auc(path, *overrides, out=None):
    return mastiframe.evaluate(path, out, overrides=[*FAST_OVERRIDES, *overrides])["auc"]["value"]


def read_predictions(directory):
    with (directory / "predictions.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def cow_specific_columns(build_herd_columns):
    """Features that identify each cow and carry no information about the label."""
    columns, rng = build_herd_columns(cows=150, visits=6, effect=0), np.random.default_rng(5)
    for name in "abc":
        columns[name] = np.repeat(rng.normal(size=150), 6) + rng.normal(0, 0.01, 900)
    return columns


@pytest.mark.slow
def test_evaluate_with_cow_specific_features_scores_chance(write_table, cow_specific_columns):
    memorizing = ["classifier=knn", "classifier.n_neighbors=1", "data.features=[a,b,c]"]
    assert evaluate_auc(write_table(**cow_specific_columns), *memorizing, "data.group=none") > 0.95
    assert evaluate_auc(write_table(**cow_specific_columns), *memorizing) < 0.6
    assert (
        evaluate_auc(
            write_table(**cow_specific_columns), *memorizing, "sampler=smote", "fit.calibrate=true"
        )
        < 0.6
    )


def test_evaluate_with_unknown_id_column_raises(write_table, cow_specific_columns):
    cow_specific_columns["Ohrmarke"] = cow_specific_columns.pop("cow")
    with pytest.raises(UsageError, match=r"data\.group=Ohrmarke"):
        evaluate_auc(write_table(**cow_specific_columns))


def test_evaluate_with_duplicate_cow_assigns_same_fold(
    write_table, build_herd_columns, tmp_path, caplog
):
    columns = {name: list(values) for name, values in build_herd_columns().items()}
    for name, values in columns.items():
        values += [f"copy of {cow}" for cow in values[:30]] if name == "cow" else values[:30]
    evaluate_auc(write_table(**columns), out=tmp_path / "out")
    fold = {row["cow"]: row["fold"] for row in read_predictions(tmp_path / "out")}
    assert all(fold[f"copy of {cow}"] == fold[cow] for cow in columns["cow"][:30])
    assert "10 cows repeat another cow" in caplog.text


@pytest.mark.slow
def test_evaluate_with_selection_among_noise_scores_chance(write_table, build_herd_columns):
    columns, rng = build_herd_columns(visits=1, effect=0), np.random.default_rng(0)
    columns |= {f"x{index}": rng.normal(size=60).round(3) for index in range(300)}
    assert (
        evaluate_auc(write_table(**columns), "selector=filters", "selector.keep_above=0.7") < 0.68
    )


class RecordingClassifier(LogisticRegression):
    seen = []  # noqa: RUF012

    def fit(self, X, y):
        self.seen.append(X.tobytes())
        return super().fit(X, y)


@pytest.mark.slow
def test_evaluate_with_changed_test_rows_fits_same_models(
    write_table, build_herd_columns, tmp_path, monkeypatch
):
    monkeypatch.setattr(registry, "_from_python", {})
    mastiframe.register("classifier", "spy", RecordingClassifier)
    overrides = ["classifier=spy", "folds.kind=holdout", "sampler=smote", "selector=filters"]
    overrides += ["fit.tune=true", "+classifier.grid={C:[0.1,1]}", "fit.calibrate=true"]
    overrides += ["fit.threshold=youden", "workers=1"]
    columns, fitted = build_herd_columns(), []
    for name in ("first", "second"):
        RecordingClassifier.seen.clear()
        evaluate_auc(write_table(**columns), *overrides, out=tmp_path / name)
        fitted.append(list(RecordingClassifier.seen))
        tested = np.isin(columns["cow"], [row["cow"] for row in read_predictions(tmp_path / name)])
        columns["noise"] = columns["noise"] + 1000 * tested * columns["label"]
    assert len(fitted[0]) == 2 * 3 + 1
    assert fitted[0] == fitted[1]


@pytest.mark.parametrize(
    "encode_label",
    [
        lambda label: 1 - label,
        lambda label: np.where(label, "Clotted", "clear"),
        lambda label: label * 5 + np.linspace(0, 1, len(label)),
        lambda label: np.where(label, "3.5", ""),
    ],
)
def test_evaluate_with_label_encoding_column_excludes_unless_named(
    write_table, build_herd_columns, caplog, encode_label
):
    columns = build_herd_columns(effect=0)
    path = write_table(**columns, milk=encode_label(columns["label"]))
    assert evaluate_auc(path) < 0.65
    assert "milk is the label" in caplog.text
    evaluate_auc(path, "data.features=[milk,noise]")
    assert "You named it" in caplog.text


def test_evaluate_with_farm_folds_holds_out_each_farm(
    write_table, build_herd_columns, caplog, tmp_path
):
    columns = build_herd_columns(cows=120, visits=1)
    spread = np.random.default_rng(0).random(120)
    farms = np.where(spread < 0.3, "C", np.where(columns["label"], "A", "B"))
    farms[:2], columns["label"][:2] = ("A", "B"), (0, 1)
    evaluate_auc(write_table(**columns, farm=farms), "folds.kind=farm", out=tmp_path / "out")
    assert "The farm alone predicts the label" in caplog.text
    assert ["ABC"[int(row["fold"]) - 1] for row in read_predictions(tmp_path / "out")] == list(
        farms
    )


def test_evaluate_with_time_folds_trains_on_earlier_days(write_table, build_herd_columns, tmp_path):
    columns, days = build_herd_columns(visits=5), np.tile(np.arange(1, 6), 60)
    # On the last day the relation is reversed, which only a leak could learn.
    columns["warmth"] = np.where(days == 5, -30, 1) * columns["warmth"]
    path = write_table(**columns, date=[f"2027-03-0{day}" for day in days])
    assert evaluate_auc(path, "folds.kind=time", out=tmp_path / "out") < 0.2
    assert len(read_predictions(tmp_path / "out")) == 60
