"""Baseline methods on the same folds, and the audit findings that compare a method with them."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from mastiframe.config.overrides import compose_config
from mastiframe.config.schema import Config
from mastiframe.domain.metrics import Metric
from mastiframe.modeling.classification.cross_validation import cross_validate
from mastiframe.modeling.classification.folds import Folds, make_cow_folds
from mastiframe.modeling.classification.metrics import compute_roc_metrics, count_by_score
from mastiframe.modeling.classification.predictions import NORMAL, SUSPECT, Predictions
from mastiframe.modeling.datasets.dataset import Finding, LabeledDataset
from mastiframe.modeling.datasets.stumps import Stumps

_ACCURACY_TOLERANCE, _MIN_ACCURACY_GAIN = 0.01, 0.02
_MIN_CONFOUNDER_AUC, _AUC_TOLERANCE, _IMPLAUSIBLE_TABLE_AUC = 0.6, 0.05, 0.99
_FOLD_KINDS = {"farm": "farm", "date": "time"}
"""The `folds.kind` that keeps a confounder from raising the metrics."""


def predict_majority(dataset: LabeledDataset, folds: Folds) -> Predictions:
    predictions = Predictions.make_empty(dataset, folds)
    for repeat, train, test in folds:
        is_mostly_positive = 2 * dataset.labels[train].sum() > train.sum()
        predictions.verdicts[repeat, test] = SUSPECT if is_mostly_positive else NORMAL
    return predictions


def predict_one_rule(dataset: LabeledDataset, folds: Folds) -> tuple[Predictions, str, str]:
    """Return a stump's predictions, the column that most folds chose, and its commonest rule."""
    predictions, matrix = Predictions.make_empty(dataset, folds), dataset.features.matrix
    search, stumps = Stumps(matrix), []
    for repeat, train, test in folds:
        stumps.append(search.find_best((2 * dataset.labels - 1) * (train & dataset.is_usable)))
        test = test & dataset.is_usable
        predictions.scores[repeat, test] = flags = stumps[-1].predict(matrix[test])
        predictions.verdicts[repeat, test] = np.where(flags, SUSPECT, NORMAL)
    [(column, _)] = Counter(stump.column for stump in stumps).most_common(1)
    name = dataset.features.names[column]
    [(rule, _)] = Counter(s.format_rule(name) for s in stumps if s.column == column).most_common(1)
    return predictions, name, rule


def predict_with_classifier(
    dataset: LabeledDataset, folds: Folds, config: Config, name: str
) -> Predictions:
    """Cross-validate the classifier `name` with its default settings."""
    defaults = compose_config([f"classifier={name}"])
    keys = ("classifier", "selector", "sampler", "rule", "fit")
    config = config.replace_fields(**{key: getattr(defaults, key) for key in keys})
    return cross_validate(dataset, folds, config)[0]


def predict_from_background(
    dataset: LabeledDataset, folds: Folds, config: Config
) -> Predictions | None:
    if dataset.background is None:
        return None
    masked = replace(dataset, features=dataset.background, copies=None, origins=None)
    if any(len(np.unique(dataset.labels[train & masked.is_usable])) < 2 for _, train, _ in folds):
        return None
    return predict_with_classifier(masked, folds, config, "logistic_regression")


def predict_published_protocol(dataset: LabeledDataset, config: Config) -> Predictions:
    """Reproduce the leak of over-sampling the minority class before splitting by rows."""
    rows = np.flatnonzero(dataset.is_usable)
    minority, majority = sorted((rows[dataset.labels[rows] == label] for label in (0, 1)), key=len)
    rng = np.random.default_rng(config.seed)
    rows = np.append(rows, rng.choice(minority, len(majority) - len(minority)))
    leaky = LabeledDataset(
        groups=np.arange(len(rows)),
        labels=dataset.labels[rows],
        features=dataset.features.select_rows(rows),
        get_observations=lambda: list(map(dataset.get_observations().__getitem__, rows.tolist())),
    )
    config = config.replace_fields(sampler=None, rule=compose_config(["rule=threshold"]).rule)
    return cross_validate(leaky, make_cow_folds(leaky, 5, 1, config.seed), config)[0]


def _score_confounders(dataset: LabeledDataset, seed: int) -> Iterator[tuple[str, float]]:
    """Yield each covariate that predicts other cows' labels beyond chance, with its AUC."""
    labels, counts = dataset.labels, dataset.class_group_counts
    min_auc = 0.5 + 2.5 * np.sqrt((sum(counts) + 1) / (12 * counts[0] * counts[1]))
    dates = None if dataset.days is None else np.unique(dataset.days, return_inverse=True)[1]
    for name, levels in {**dataset.covariates, "farm": dataset.farms, "date": dates}.items():
        if levels is None:
            continue
        scores = np.zeros(len(dataset))
        for _, train, test in make_cow_folds(dataset, 5, 1, seed):
            residuals = labels[train] - labels[train].sum() / max(int(train.sum()), 1)
            level_counts = np.bincount(levels[train], minlength=levels.max() + 1)
            rates = np.bincount(levels[train], residuals, len(level_counts)) / (level_counts + 1)
            scores[test] = rates.round(9)[levels[test]]
        auc = compute_roc_metrics(*count_by_score(scores, labels)[2:])[0]
        if auc >= max(_MIN_CONFOUNDER_AUC, min_auc):
            yield name, float(auc)


def find_confounders(
    dataset: LabeledDataset, metrics: Mapping[str, Metric], seed: int, fold_kind: str | None
) -> Iterator[Finding]:
    """Yield a finding for each confounder. It is a leak if it explains a fitted method's AUC.

    `fold_kind` is `folds.kind`, or None if nothing was fitted to `dataset`.
    """

    def is_leak(auc: float, controlling_kind: str | None) -> bool:
        is_explained = _MIN_CONFOUNDER_AUC <= (metrics["auc"]["value"] or 0) <= auc + _AUC_TOLERANCE
        return is_explained and fold_kind not in (None, controlling_kind)

    for name, auc in _score_confounders(dataset, seed):
        text = f"The {name} alone predicts the label (AUC {auc:.2f}), so the model may have learnt"
        advice = f" Try folds.kind={kind}." if (kind := _FOLD_KINDS.get(name)) else ""
        yield Finding(f"{text} the {name}.{advice}", is_leak(auc, kind))
    if ((background := metrics.get("background_auc", {})).get("low") or 0) > 0.5:
        yield Finding(
            f"With the udder hidden, the background alone predicts the label (AUC "
            f"{background['value']:.2f}), so the model may not be looking at the udder.",
            is_leak(background["value"] or 0, None),
        )


def audit_metrics(
    metrics: Mapping[str, Metric], column: str, rule: str, is_table: bool
) -> Iterator[Finding]:
    """Compare the method with its baselines. `column` and `rule` are the best stump's."""
    values = {name: metric["value"] or 0 for name, metric in metrics.items()}
    accuracy, stump, majority = (values[f"{k}accuracy"] for k in ("", "one_rule_", "majority_"))
    if stump >= accuracy - _ACCURACY_TOLERANCE and stump > majority + _MIN_ACCURACY_GAIN:
        yield Finding(
            f"{column} alone does as well: the rule “{rule}” has accuracy {stump:.3f}, and this "
            f"method {accuracy:.3f}."
        )
    if accuracy <= majority + _ACCURACY_TOLERANCE:
        yield Finding(
            f"Giving every cow the commoner verdict has accuracy {majority:.3f}, and this method "
            f"{accuracy:.3f}. Judge it by its AUC, and see fit.threshold."
        )
    if (published := values.get("published_protocol_accuracy")) is not None:
        yield Finding(
            "The published protocol, which over-samples and then splits rows, would claim accuracy "
            f"{published:.3f}. With cows kept apart it is {accuracy:.3f}."
        )
    if values["undetermined"]:
        yield Finding(
            f"{values['undetermined']:,.0f} of {values['count']:,.0f} observations are "
            f"undetermined. Counted as misses, they leave accuracy {values['accuracy_of_all']:.3f} "
            f"and sensitivity {values['sensitivity_of_all']:.3f}."
        )
    if is_table and values["auc"] >= _IMPLAUSIBLE_TABLE_AUC:
        yield Finding(
            f"An AUC of {values['auc']:.3f} is implausible for herd records. Check that the label "
            "was not derived from the features."
        )
