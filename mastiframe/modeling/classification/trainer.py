"""Everything that is learned from labels. It has access only to the rows that it is given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, MinMaxScaler
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from mastiframe.config.registry import create_component
from mastiframe.config.schema import Config
from mastiframe.domain.features import Features
from mastiframe.errors import UsageError
from mastiframe.modeling.datasets.training_set import TrainingSet
from mastiframe.pipeline.classifier.fitted import FittedClassifier, FloatArray, convert_to_dense

_SAMPLE_ROW_COUNT = 128


def _create_estimator(kind: str, config: Config) -> Any:
    section = config.get_component(kind)
    estimator = create_component(kind, section and {k: section[k] for k in section if k != "grid"})
    if hasattr(estimator, "get_params"):
        # XGBoost gets one thread, since the folds run concurrently.
        thread_count = {"n_jobs": 1} if hasattr(estimator, "get_booster") else {}
        defaults = {"random_state": config.seed} | thread_count
        for key, value in estimator.get_params().items():  # A nested key is `step__name`.
            if value is None and (name := key.rpartition("__")[2]) in defaults:
                estimator.set_params(**{key: defaults[name]})
    return estimator


def _fit_estimator(estimator: Any, rows: Any, targets: Any, **optional: Any) -> None:
    accepted = {key: value for key, value in optional.items() if has_fit_parameter(estimator, key)}
    estimator.fit(rows, targets, **accepted)


def _list_input_adapters(estimator: Any) -> list[Any]:
    """Return the steps that `estimator` needs if its tags rule out standardized rows."""
    tags = get_tags(estimator).input_tags if isinstance(estimator, BaseEstimator) else None
    if tags and tags.categorical and (tags.positive_only or not is_classifier(estimator)):
        return [KBinsDiscretizer(encode="ordinal", strategy="uniform", subsample=None)]
    return [MinMaxScaler(clip=True)] if tags and tags.positive_only else []


def _compute_medians(rows: NDArray[Any]) -> FloatArray:
    if not (is_missing := np.isnan(rows)).any():
        return np.median(rows, axis=0)
    return np.nanmedian(np.where(is_missing.all(axis=0), 0, rows), axis=0)


class ClassifierTrainer:
    """Fits the sampler, selector and classifier of `config`, then calibration and a threshold.

    A selector with `get_support` picks columns of the unscaled rows. Any other is a transformer of
    the standardized rows.
    """

    def __init__(self, config: Config) -> None:
        self.seed, self.settings, section = config.seed, config.fit, config.classifier or {}
        self.name = self.description = section["name"]
        self.classifier, self.selector, self.sampler = (
            _create_estimator(kind, config) for kind in ("classifier", "selector", "sampler")
        )
        if not hasattr(self.classifier, "fit"):
            raise UsageError(f"the classifier {self.name} has no `fit` method")
        is_estimator = isinstance(self.classifier, BaseEstimator)
        if is_estimator and not get_tags(self.classifier).target_tags.single_output:
            raise UsageError(f"the classifier {self.name} needs several labels per row, not one")
        steps = _list_input_adapters(self.classifier)
        self.has_support = hasattr(self.selector, "get_support")
        if self.selector is not None and not self.has_support:
            if not (hasattr(self.selector, "fit") and hasattr(self.selector, "transform")):
                name = config.selector["name"]
                raise UsageError(
                    f"the selector {name} needs `fit`, and `get_support` or `transform`"
                )
            self.description += f" after {config.selector['name']}"
            steps = [*_list_input_adapters(self.selector), self.selector, *steps]
        self.transformer = make_pipeline(*steps) if len(steps) > 1 else next(iter(steps), None)
        has_probabilities = hasattr(self.classifier, "predict_proba")
        has_margins = hasattr(self.classifier, "decision_function")
        self.is_regressor = not (has_probabilities or has_margins)
        # Uncalibrated, a margin of 0 is a score of 0.5, so that verdicts match `predict`.
        self.sigmoid = (1.0, 0.0) if has_margins and not has_probabilities else None
        if config.fit.tune and not section.get("grid"):
            raise UsageError("fit.tune needs values to try; add '+classifier.grid={setting:[1,2]}'")
        self.candidates = list(ParameterGrid(section["grid"] if config.fit.tune else {}))

    def _fit_candidate(
        self, data: TrainingSet, schema: Features, parameters: Mapping[str, Any]
    ) -> FittedClassifier:
        if len(np.unique(data.labels)) < 2:
            raise UsageError(
                "a training fold holds only one class, so there are too few cows of the other; "
                "add cows, or choose other folds"
            )
        fill_values = _compute_medians(data.rows)
        rows, origins = data.append_copies(np.random.default_rng(self.seed))
        rows = np.where(np.isnan(rows), fill_values, rows)
        low, high = rows.min(axis=0), rows.max(axis=0)
        grades = data.grades if self.is_regressor else None
        targets, groups = (data.labels if grades is None else grades)[origins], data.groups[origins]
        if self.sampler is not None:
            sampler = clone(self.sampler, safe=False)
            rows, targets = sampler.fit_resample(rows, targets)
            # Synthetic rows follow the real ones, and belong to no group.
            padded = np.append(groups, np.full(max(len(rows) - len(groups), 0), -1))
            groups = padded[getattr(sampler, "sample_indices_", slice(len(rows)))]
        support = np.ones(len(schema.names), bool)
        if self.has_support:
            selector = clone(self.selector, safe=False)
            _fit_estimator(selector, rows, (targets > 0).astype(int), names=schema.names)
            support = selector.get_support()
        rows, estimator = rows[:, support], clone(self.classifier, safe=False)
        fitted = FittedClassifier(
            estimator.set_params(**parameters) if parameters else estimator,
            [name for name, is_kept in zip(schema.names, support, strict=True) if is_kept],
            fill=fill_values[support],
            mean=rows.mean(axis=0),
            spread=np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1),
            low=low[support],
            high=high[support],
            kind=schema.kind,
            categories=schema.categories,
            graded=grades is not None,
            sigmoid=self.sigmoid,
            tuned=parameters,
            sample_rows=rows[:: 1 + len(rows) // _SAMPLE_ROW_COUNT].copy(),
        )
        rows = fitted.standardize_rows(rows)
        if self.transformer is not None:
            fitted.transformer = clone(self.transformer, safe=False)
            # `fit_transform` differs for a cross-fitting transformer, such as `TargetEncoder`.
            if hasattr(fitted.transformer, "fit_transform"):
                rows = convert_to_dense(fitted.transformer.fit_transform(rows, targets))
            else:
                rows = convert_to_dense(fitted.transformer.fit(rows, targets).transform(rows))
        _fit_estimator(estimator, rows, targets, groups=groups)
        return fitted

    def _predict_inner_margins(
        self, data: TrainingSet, schema: Features, parameters: Mapping[str, Any]
    ) -> FloatArray:
        """Return each row's margin from a model fitted without its group or their copies."""
        margins = np.empty(len(data.labels))
        for is_held_out in data.split_by_group(self.settings.inner_folds, self.seed):
            fitted = self._fit_candidate(data.select_rows(~is_held_out), schema, parameters)
            rows = Features(schema.names, data.rows[is_held_out]).select_columns(fitted.names)
            margins[is_held_out] = fitted.compute_margins(rows)
        return margins

    def _select_threshold(self, labels: NDArray[Any], scores: FloatArray) -> float:
        fpr, tpr, thresholds = roc_curve(labels, scores, drop_intermediate=False)
        index = {
            "youden": np.argmax(tpr - fpr),
            "sensitivity": np.argmax(tpr >= self.settings.target),
            "specificity": np.flatnonzero(1 - fpr >= self.settings.target)[-1],
        }[str(self.settings.threshold)]
        thresholds = np.concatenate([[thresholds[1] + 1e-6], thresholds[1:], thresholds[-1:]])
        return float(thresholds[index : index + 2].mean())

    def _fit_with_inner_folds(self, data: TrainingSet, schema: Features) -> FittedClassifier:
        is_calibrated = self.settings.calibrate and not self.is_regressor
        if len(self.candidates) == 1 and not (is_calibrated or self.settings.threshold):
            return self._fit_candidate(data, schema, self.candidates[0])
        trials = ((self._predict_inner_margins(data, schema, c), c) for c in self.candidates)
        margins, parameters = max(trials, key=lambda trial: roc_auc_score(data.labels, trial[0]))
        fitted = self._fit_candidate(data, schema, parameters)
        if is_calibrated:
            scale = margins.std() or 1
            platt = LogisticRegression(C=10).fit(margins[:, None] / scale, data.labels)
            # A negative slope would give a model with no skill an AUC above chance.
            slope = max(float(platt.coef_[0, 0]), 0.01) / scale
            center = platt.decision_function([[margins.mean() / scale]])[0]
            fitted.sigmoid = slope, float(center - slope * margins.mean())
        if self.settings.threshold:
            scores = margins if self.is_regressor else fitted.calibrate_margins(margins)
            fitted.threshold = self._select_threshold(data.labels, scores)
        return fitted

    def fit(self, data: TrainingSet, schema: Features) -> FittedClassifier:
        """Fit to `data`, whose columns `schema` names. Raise `UsageError` for invalid settings."""
        try:
            return self._fit_with_inner_folds(data, schema)
        except (ValueError, TypeError, IndexError, AttributeError) as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            message = f"{self.description} cannot be trained with these settings: {cause}"
            raise UsageError(message) from error
