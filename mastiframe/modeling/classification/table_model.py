"""A trained table model as a scikit-learn estimator."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import yaml
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from mastiframe.config.compatibility import has_row_source
from mastiframe.config.schema import Config, parse_config
from mastiframe.domain.features import Features
from mastiframe.domain.observations import Verdict
from mastiframe.errors import InputError, UsageError
from mastiframe.io.containment import confine_settings
from mastiframe.io.tables import Sheet
from mastiframe.io.tables.data_frames import convert_data_frame
from mastiframe.io.tables.milk_sheet import resolve_column
from mastiframe.modeling.classification.trainer import ClassifierTrainer
from mastiframe.modeling.datasets.dataset import encode_labels
from mastiframe.modeling.datasets.training_set import TrainingSet
from mastiframe.pipeline import model_store, table_rows
from mastiframe.pipeline.classifier import store
from mastiframe.pipeline.classifier.fitted import FittedClassifier
from mastiframe.sdk.margins import compute_verdict_index

_TRAINING_SECTIONS = ("selector", "sampler", "fit", "seed")


def _add_training_settings(config: Config, directory: Path) -> Config:
    """Return `config` with the `_TRAINING_SECTIONS` of the model's `config.yaml`."""
    path = directory / "config.yaml"
    try:
        saved = yaml.safe_load(path.read_bytes())
        sections = {key: saved[key] for key in _TRAINING_SECTIONS}
        sections["fit"] = config.to_dict("fit")["fit"] | sections["fit"]
        for group in ("selector", "sampler"):
            confine_settings(directory, group, sections[group], ())
    except (OSError, yaml.YAMLError, LookupError, TypeError, AttributeError) as error:
        raise InputError(path, "is missing or damaged; copy the model directory again") from error
    return parse_config(config.to_dict() | sections)


class TableModel(ClassifierMixin, BaseEstimator):
    """The estimator that `load_model` returns. Class 1 is mastitis.

    `X` is a DataFrame, whose columns are matched by name, or an array whose columns are
    `feature_names_in_`. Further columns are ignored, and missing values are imputed as in `screen`.
    A model with time-series features also needs the cow and date columns, and the earlier rows.

    Args:
        directory: The model directory, which is never changed.
        overrides: Settings, such as `["rule.threshold=0.3"]`.

    Attributes:
        feature_names_in_: The columns that the model needs.
        threshold_: The score from which `predict` gives 1.
    """

    def __init__(self, directory: str, overrides: Sequence[str] = ()) -> None:
        self.directory = directory
        self.overrides = overrides

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.classifier_tags.multi_class = False
        return tags

    def _read_directory(self) -> tuple[Config, FittedClassifier]:
        config, directory = model_store.load_run_config(self.overrides, self.directory)
        if not (directory and model_store.is_pipeline(directory) and has_row_source(config)):
            raise UsageError(
                f"{self.directory} was not trained on a table; give it to `screen` as `model`"
            )
        return config, store.load_classifier(directory, config)

    def _set_state(self, config: Config, fitted: FittedClassifier, threshold: float | None) -> Self:
        self._config, self._fitted, self.classes_ = config, fitted, np.array([0, 1])
        self.feature_names_in_ = np.array(fitted.columns, object)
        self.n_features_in_ = len(fitted.columns)
        self.threshold_ = config.rule.get("threshold", 0.5) if threshold is None else threshold
        return self

    def load_weights(self) -> Self:
        """Make this estimator the stored, fitted model, and return it."""
        return self._set_state(*self._read_directory(), threshold=None)

    def _extract_features(
        self, X: Any, columns: Sequence[str], config: Config
    ) -> tuple[Sheet, Features]:
        if not isinstance(X, pd.DataFrame):
            if (X := np.asarray(X)).shape[1:] != (len(columns),):
                raise ValueError(f"X has shape {X.shape}, but needs the columns {list(columns)}")
            X = pd.DataFrame(X, columns=list(columns))
        sheet = table_rows.open_table(convert_data_frame(X), config)
        return sheet, table_rows.extract_features(sheet, columns, config)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train anew with the model's columns and settings, as scikit-learn's tools do on a clone.

        Args:
            X: The training rows.
            y: 0 or 1 per row. A row with NaN is not trained on, but serves as history.
            groups: Each row's cow, for the inner splits. The default is the cow column of `X`.

        Raises:
            ValueError: `y` has another value, or another length than `X`.
            UsageError: The classifier cannot be trained on these rows.
        """
        check_consistent_length(X, y, groups)
        is_labeled = pd.notna(labels := np.asarray(y, object).ravel())
        if invalid := set(labels[is_labeled]) - {0, 1}:
            raise ValueError(f"y must be 0 or 1, but has {invalid.pop()!r}; map mastitis to 1")
        config, stored = self._read_directory()
        config = _add_training_settings(config, Path(self.directory))
        sheet, features = self._extract_features(X, stored.columns, config)
        if groups is None:
            cows = sheet.parse_cow_ids(resolve_column(sheet, config.data, "group", "cow"))
            groups = [cow or f"line {line}" for cow, line in zip(cows, sheet.lines, strict=True)]
        labels = np.where(is_labeled, labels, 0).astype(int)
        data = TrainingSet(features.matrix, labels, encode_labels(list(map(str, groups))))
        is_usable = is_labeled & ~np.isnan(features.matrix).all(axis=1)
        fitted = ClassifierTrainer(config).fit(data.select_rows(is_usable), features)
        fitted.columns = stored.columns
        return self._set_state(config, fitted, fitted.threshold)

    def _score_rows(self, X: Any) -> tuple[NDArray[np.float64], dict[int, str]]:
        check_is_fitted(self)
        features = self._extract_features(X, self._fitted.columns, self._config)[1]
        return self._fitted.score_features(features)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return each row's score minus `threshold_`, or NaN if all its features are missing."""
        return self._score_rows(X)[0] - self.threshold_

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the columns `1 - score` and `score`, with the scores that `screen` gives.

        A regressor's score is clipped to the range 0 to 1. A row with no feature gives NaN.
        """
        scores = self._score_rows(X)[0].clip(0, 1)
        return np.column_stack([1 - scores, scores])

    def predict(self, X: Any) -> NDArray[np.int_]:
        """Return 1 where the score is at least `threshold_`, and else 0.

        Raises:
            ValueError: All features of a row are missing, so that neither class is justified.
        """
        if (is_blank := np.isnan(margins := self.decision_function(X))).any():
            raise ValueError(
                f"{is_blank.sum()} rows of X have no feature, the first at position "
                f"{is_blank.argmax()}; drop them, or call predict_verdict"
            )
        return (margins >= 0).astype(int)

    def predict_verdict(self, X: Any) -> NDArray[Any]:
        """Return `suspect`, `normal` or `undetermined` for each row, as `screen` does.

        A score below the threshold is `undetermined` if a value is missing or far out of range.
        """
        scores, warnings = self._score_rows(X)
        is_blocked = np.isin(np.arange(len(scores)), list(warnings))
        indices = compute_verdict_index(scores >= self.threshold_, ~np.isnan(scores), is_blocked)
        return np.array([verdict.value for verdict in Verdict], object)[indices]
