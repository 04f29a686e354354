import numpy as np
import pytest
from sklearn import metrics as reference

from mastiframe import Confusion
from mastiframe.modeling.classification.metrics import compute_metrics
from mastiframe.modeling.classification.predictions import (
    NORMAL,
    SUSPECT,
    UNDETERMINED,
    Predictions,
)

pytestmark = pytest.mark.training


def score_predictions(labels, scores, groups=None, verdicts=None, grades=None):
    groups = np.arange(len(labels)) if groups is None else groups
    verdicts = np.where(scores >= 0.5, SUSPECT, NORMAL) if verdicts is None else verdicts
    cows, folds = list(map(str, groups)), np.zeros((1, len(labels)), int)
    predictions = Predictions(cows, cows, groups, labels, folds, scores[None], verdicts[None])
    return compute_metrics(predictions, 2000, 0, 0.2, grades), predictions


@pytest.mark.slow
def test_compute_metrics_with_groups_matches_scikit_learn_bootstrap():
    rng, groups = np.random.default_rng(1), np.repeat(np.arange(150), 12)
    labels = (rng.random(150) < 0.3).astype(int)[groups]
    scores = (labels + rng.normal(size=150)[groups] + rng.normal(size=len(groups))).round(3)
    actual, _ = score_predictions(labels, scores, groups)
    false, true, _ = reference.roc_curve(labels, scores, drop_intermediate=False)
    assert actual["sensitivity_at_99_specificity"]["value"] == true[false <= 0.01].max()
    assert actual["f1"]["value"] == pytest.approx(reference.f1_score(labels, scores >= 0.5))
    assert actual["auc"]["value"] == pytest.approx(reference.roc_auc_score(labels, scores))
    rows = np.arange(len(groups)).reshape(150, 12)
    draws = (rows[rng.integers(150, size=150)].ravel() for _ in range(400))
    aucs = [reference.roc_auc_score(labels[draw], scores[draw]) for draw in draws]
    bounds = np.percentile(aucs, [2.5, 97.5])
    assert (actual["auc"]["low"], actual["auc"]["high"]) == pytest.approx(bounds, abs=0.012)
    by_rows = score_predictions(labels, scores)[0]["auc"]
    assert np.ptp(bounds) > 1.8 * (by_rows["high"] - by_rows["low"])


def test_compute_metrics_with_grades_matches_scikit_learn():
    rng = np.random.default_rng(0)
    grades = rng.integers(4, size=300)
    scores = grades + rng.normal(0, 0.6, 300)
    predicted = np.clip(np.round(scores), 0, 3)
    actual, _ = score_predictions((grades > 0).astype(int), scores, grades=grades)
    expected = {
        "r": np.corrcoef(grades, scores)[0, 1],
        "r2": reference.r2_score(grades, scores),
        "kappa": reference.cohen_kappa_score(grades, predicted, weights="quadratic"),
        "trace_precision": reference.precision_score(grades, predicted, average=None)[1],
        "plus_2_recall": reference.recall_score(grades, predicted, average=None)[3],
        "plus_1_f1": reference.f1_score(grades, predicted, average=None)[2],
    }
    assert {name: actual[name]["value"] for name in expected} == pytest.approx(expected)


def test_compute_metrics_with_undetermined_cases_counts_them():
    labels, groups = np.array([1, 1, 1, 1, 0, 0]), np.array([0, 0, 1, 1, 2, 2])
    verdicts = np.array([SUSPECT, NORMAL, UNDETERMINED, NORMAL, NORMAL, NORMAL])
    actual, predictions = score_predictions(
        labels, np.array([1, 0, np.nan, 0, 0, 0]), groups, verdicts
    )
    assert [actual[name]["value"] for name in ("tp", "fn", "tn", "undetermined")] == [1, 2, 2, 1]
    assert actual["sensitivity_of_all"]["value"] == 0.25
    assert predictions.aggregate_by_cow().verdicts.tolist() == [[SUSPECT, UNDETERMINED, NORMAL]]


def test_compute_metrics_without_errors_uses_wilson_interval():
    labels = np.arange(20) % 2
    sensitivity = score_predictions(labels, labels * 1.0)[0]["sensitivity"]
    assert (sensitivity["value"], round(sensitivity["low"], 2)) == (1, 0.72)


def test_confusion_with_prevalence_gives_predictive_values():
    counts = Confusion(tp=14, fn=1, fp=3, tn=12)
    assert counts.compute_ppv(0.2) == pytest.approx(0.538, abs=1e-3)
    assert counts.compute_npv(0.5) == pytest.approx(12 / 13)
