"""A trained classifier stage: the estimator and the statistics of its training rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from mastiframe.domain.features import Features
from mastiframe.domain.predictors.base import FiniteFloat, Predictor
from mastiframe.domain.time_series import DERIVED_SEPARATOR
from mastiframe.errors import UsageError
from mastiframe.io.tables.milk_results import GRADES

FloatArray = NDArray[np.float64]

# Among thousands of features, a few are always out of range.
_FEATURES_PER_ALLOWED_OUTLIER = 50


def round_to_grades(scores: Any) -> NDArray[np.int_]:
    """Return the nearest index into `GRADES` for each of `scores`. NaN gives 0."""
    return np.floor(np.nan_to_num(scores) + 0.5).clip(0, len(GRADES) - 1).astype(int)


def compute_log_odds(probabilities: FloatArray) -> FloatArray:
    clipped = np.clip(probabilities.astype(float), 1e-15, 1 - 1e-15)
    return np.log(clipped / (1 - clipped))


def convert_to_dense(matrix: Any) -> FloatArray:
    """Convert a transformer's output, which may be sparse, a DataFrame, or PLS's (x, y) pair."""
    matrix = matrix[0] if isinstance(matrix, tuple) else matrix
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, float)


class FittedClassifier(msgspec.Struct, forbid_unknown_fields=True):
    """The field names are the keys of `classifier.json`.

    Attributes:
        estimator: A scikit-learn estimator, or the `Predictor` that is its stored form.
        names: The selected features. Each of the five arrays has one value per name.
        fill: The imputed value.
        mean: The training mean.
        spread: The training standard deviation.
        low: The training minimum.
        high: The training maximum.
        kind: The `Features.kind` of the training rows.
        categories: The values of each categorical column.
        graded: Whether the score is a grade from 0 to 3 instead of a probability.
        sigmoid: The slope and intercept from the estimator's margin to calibrated log odds.
        threshold: The fitted decision threshold, if `fit.threshold` was set.
        tuned: The hyperparameters that the grid search selected.
        columns: The columns that an input table must have.
        transformer: A fitted scikit-learn transformer between standardization and `estimator`.
        sample_rows: Training rows on which the stored form is verified. They are not stored.
    """

    estimator: Any
    names: Sequence[str]
    fill: FloatArray
    mean: FloatArray
    spread: FloatArray
    low: FloatArray
    high: FloatArray
    kind: str = ""
    categories: Mapping[str, Sequence[str]] = {}
    graded: bool = False
    sigmoid: tuple[FiniteFloat, FiniteFloat] | None = None
    threshold: float | None = None
    tuned: Mapping[str, Any] = {}
    columns: Sequence[str] = ()
    transformer: Any = None
    sample_rows: Any = ()

    def standardize_rows(self, rows: NDArray[Any]) -> NDArray[Any]:
        return (np.where(np.isnan(rows), self.fill, rows) - self.mean) / self.spread

    def transform_rows(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Return the estimator's input for `rows`, which hold the features `names`."""
        values = self.standardize_rows(rows)
        if self.transformer is None:
            return values
        return convert_to_dense(self.transformer.transform(values)).reshape(len(rows), -1)

    @property
    def estimator_width(self) -> int:
        """The number of columns that the estimator takes."""
        return self.transform_rows(self.fill[None]).shape[1]

    @property
    def has_probability_output(self) -> bool:
        if isinstance(self.estimator, Predictor):
            return self.estimator.is_probability
        return hasattr(self.estimator, "predict_proba")

    def compute_outputs(self, rows: NDArray[Any]) -> FloatArray:
        """Return the estimator's probability, margin or grade, before calibration."""
        values = self.transform_rows(rows)
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(values)[:, 1].astype(float)
        predict = getattr(self.estimator, "decision_function", self.estimator.predict)
        return np.reshape(predict(values), len(values))

    def compute_margins(self, rows: NDArray[Any]) -> FloatArray:
        """Return the estimator's output on a scale that does not saturate."""
        outputs = self.compute_outputs(rows)
        return compute_log_odds(outputs) if self.has_probability_output else outputs

    def calibrate_margins(self, margins: FloatArray) -> FloatArray:
        slope, intercept = self.sigmoid or (1, 0)
        return (1 + np.tanh((slope * margins + intercept) / 2)) / 2

    def compute_scores(self, rows: NDArray[Any]) -> FloatArray:
        """Return one calibrated score per row, or NaN for a row whose features are all NaN."""
        scores, is_usable = np.full(len(rows), np.nan), ~np.isnan(rows).all(axis=1)
        try:
            if is_usable.any() and self.sigmoid:
                scores[is_usable] = self.calibrate_margins(self.compute_margins(rows[is_usable]))
            elif is_usable.any():
                scores[is_usable] = self.compute_outputs(rows[is_usable])
        except (ValueError, IndexError) as error:
            cause = str(error).partition("\n")[0][:300]
            raise UsageError(f"the classifier cannot score these rows: {cause}") from error
        return scores

    def find_input_warnings(self, rows: NDArray[Any]) -> dict[int, str]:
        """Return a warning, by row index, for each row with missing or out-of-range values."""
        span = np.where(self.high > self.low, self.high - self.low, np.inf)
        is_outlier = (rows < self.low - span) | (rows > self.high + span)
        max_outlier_count, warnings = len(self.names) // _FEATURES_PER_ALLOWED_OUTLIER, {}
        for row in np.flatnonzero(is_outlier.sum(axis=1) > max_outlier_count).tolist():
            index = is_outlier[row].argmax()
            warnings[row] = (
                f"{self.names[index]} is {rows[row, index]:g}, far outside the {self.low[index]:g} "
                f"to {self.high[index]:g} that the model was trained on; check it and its unit."
            )
        for row in np.flatnonzero(np.isnan(rows).any(axis=1)).tolist():
            column = self.get_source_column(index := np.isnan(rows[row]).argmax())
            warnings[row] = f"There is no value for {column}."
            if self.names[index].startswith(column + DERIVED_SEPARATOR):
                warnings[row] = f"She has too few earlier readings of {column} to compare with."
        return warnings

    def get_source_column(self, feature_index: int | np.integer) -> str:
        """Return the column that a one-hot or history feature derives from, or else its name."""
        name = self.names[int(feature_index)]
        column = name.rpartition(DERIVED_SEPARATOR)[0]
        if name not in self.columns and (column in self.columns or column in self.names):
            return column
        return next((column for column in self.categories if name.startswith(f"{column}=")), name)

    def score_features(self, features: Features) -> tuple[FloatArray, dict[int, str]]:
        """Return scores and input warnings for `features`, which are matched by name."""
        rows = features.select_columns(self.names)
        warnings = self.find_input_warnings(rows)
        for column in set(map(self.get_source_column, range(len(self.names)))):
            known_values = self.categories.get(column, ())
            for value in set(features.categories.get(column, ())).difference(known_values):
                indices = np.flatnonzero(features.select_columns([f"{column}={value}"]) == 1)
                warning = f"The model has never seen {value!r} as {column}."
                warnings |= dict.fromkeys(indices.tolist(), warning)
        return self.compute_scores(rows), warnings
