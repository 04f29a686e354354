"""Held-out predictions of a method, which is fitted on each fold or applied without fitting."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_limits

from mastiframe.config.registry import create_components, resolve_components
from mastiframe.config.schema import Config
from mastiframe.domain.observations import Verdict
from mastiframe.errors import UsageError
from mastiframe.modeling.classification.folds import Folds
from mastiframe.modeling.classification.predictions import VERDICTS, Predictions
from mastiframe.modeling.classification.trainer import ClassifierTrainer
from mastiframe.modeling.datasets.dataset import LabeledDataset
from mastiframe.modeling.datasets.training_set import BoolMask
from mastiframe.pipeline.classifier.fitted import FittedClassifier
from mastiframe.pipeline.decision import decide_verdicts
from mastiframe.pipeline.runner import attach_score
from mastiframe.sdk.charts import RegressionFit
from mastiframe.sdk.concurrency import resolve_worker_count
from mastiframe.sdk.margins import compute_verdict_index
from mastiframe.sdk.progress import show_progress

_MIN_VECTORIZED_ROWS = 200
"""From this many test rows of a table, a `score_only` rule is applied to all scores at once."""

HeldOutModel = tuple[FittedClassifier, BoolMask]
"""A model, and cases that it was not trained on."""


class FoldSummary(NamedTuple):
    feature_names: Sequence[str]
    tuned_parameters: dict[str, Any]
    grade_fits: dict[str, float]
    """R and R² on the training, validation and test cases, such as `r2_test`."""
    regression_fits: dict[str, RegressionFit]


def get_rule_section(config: Config, fitted: FittedClassifier) -> dict[str, Any]:
    """Return `config.rule`, with the threshold of `fitted` if it has one."""
    if fitted.threshold is None:
        return config.rule
    if "threshold" not in config.rule:
        raise UsageError("fit.threshold needs a rule with a threshold; add rule=threshold")
    return config.rule | {"threshold": fitted.threshold}


def predict_cases(
    fitted: FittedClassifier, dataset: LabeledDataset, test: BoolMask, config: Config
) -> tuple[NDArray[np.float64], NDArray[np.int_]]:
    """Return the scores and verdict codes that `screen` would give the cases in `test`."""
    scores, warnings = fitted.score_features(dataset.features.select_rows(test))
    rules = create_components("rule", get_rule_section(config, fitted))
    rule, *other_rules = rules.values()
    is_large = len(scores) >= _MIN_VECTORIZED_ROWS and dataset.is_table
    if is_large and not other_rules and resolve_components("rule", config.rule)[0].score_only:
        is_scored, is_blocked = ~np.isnan(scores), np.isin(np.arange(len(scores)), list(warnings))
        indices = compute_verdict_index(rule.flags(scores) & is_scored, is_scored, is_blocked)
        return scores, np.array([VERDICTS.index(verdict) for verdict in Verdict])[indices]
    tested = enumerate(map(dataset.get_observations().__getitem__, np.flatnonzero(test).tolist()))
    scored = [attach_score(case, scores[row], warnings.get(row), fitted) for row, case in tested]
    decided = decide_verdicts(rules, scored, join_minutes=config.join_minutes)
    return scores, np.array([VERDICTS.index(case.verdict) for case in decided])


def apply_rules(dataset: LabeledDataset, folds: Folds, config: Config) -> Predictions:
    """Predict with rules alone. The score is the urgency, or the verdict if no case has one."""
    rules = create_components("rule", config.rule)
    decided = decide_verdicts(rules, dataset.get_observations(), join_minutes=config.join_minutes)
    predictions = Predictions.make_empty(dataset, folds)
    predictions.verdicts[:] = codes = [VERDICTS.index(case.verdict) for case in decided]
    urgency = np.array([case.urgency for case in decided], float)
    predictions.scores[:] = np.take([0, np.nan, 1], codes) if np.isnan(urgency).all() else urgency
    return predictions


def _compute_regression_fits(
    fitted: FittedClassifier, dataset: LabeledDataset, train: BoolMask, test: BoolMask
) -> tuple[dict[str, float], dict[str, RegressionFit]]:
    """Return the `grade_fits` and the `regression_fits` of a regressor's `FoldSummary`."""
    all_targets = dataset.labels if dataset.grades is None else dataset.grades
    all_scores = fitted.compute_scores(dataset.features.select_columns(fitted.names))
    held_out = train & np.isin(dataset.groups, getattr(fitted.estimator, "validation_groups_", ()))
    metrics, fits = dict[str, float](), {}
    for name, mask in (("train", train & ~held_out), ("validation", held_out), ("test", test)):
        targets, scores = (v[mask & dataset.is_usable] for v in (all_targets, all_scores))
        if len(targets) > 2 and targets.var() and scores.var():
            r, step = float(np.corrcoef(scores, targets)[0, 1]), 1 + (len(targets) - 1) // 500
            metrics |= {f"r_{name}": r, f"r2_{name}": r2_score(targets, scores)}
            fits[name] = RegressionFit(r, targets[::step].copy(), scores[::step].copy())
    return metrics if fitted.graded else {}, fits


def cross_validate(
    dataset: LabeledDataset, folds: Folds, config: Config
) -> tuple[Predictions, list[FoldSummary], list[HeldOutModel]]:
    """Return the held-out predictions, a summary of each split, and the first repeat's models."""
    trainer, predictions = ClassifierTrainer(config), Predictions.make_empty(dataset, folds)
    splits, first_models = list(folds), {}

    def run_split(index: int) -> FoldSummary:
        repeat, train, test = splits[index]
        fitted = trainer.fit(dataset.select_training_set(train), dataset.features)
        result = predict_cases(fitted, dataset, test, config)
        predictions.scores[repeat, test], predictions.verdicts[repeat, test] = result
        if repeat == 0:
            first_models[index] = fitted, test
        advance(1)
        fits = (
            _compute_regression_fits(fitted, dataset, train, test)
            if trainer.is_regressor
            else ({}, {})
        )
        return FoldSummary(fitted.names, dict(fitted.tuned), *fits)

    worker_count = resolve_worker_count(config.workers)
    pool_size = min(worker_count, len(splits))
    with (
        show_progress(f"Folds of {trainer.name}", len(splits)) as advance,
        threadpool_limits(worker_count // pool_size),
        ThreadPoolExecutor(pool_size) as pool,
    ):
        summaries = list(pool.map(run_split, range(len(splits)), buffersize=2 * pool_size))
    return predictions, summaries, [first_models[index] for index in sorted(first_models)]
