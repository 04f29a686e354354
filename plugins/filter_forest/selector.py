"""Feature selection by the paper's two steps, or by one of its fixed lists."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mastiframe.sdk import Chart, ChartData, UsageError, normalize_column_name, validation

from .charts import make_filter_charts
from .scores import compute_filter_scores, compute_mean_score, scale_min_max


class FilterSelector:
    """Keep features with a high mean filter score, then the best of each correlated group.

    Args:
        keep_above: The cutoff on the mean score, after scaling it to the range 0 to 1.
        max_correlation: The largest absolute correlation between two kept features.
        published: Whether to use the paper's scores, which depend on a column's unit.
    """

    def __init__(self, keep_above: float, max_correlation: float, published: bool) -> None:
        self.keep_above = validation.validate_number("selector.keep_above", keep_above, 0, 0.99)
        self.max_correlation = validation.validate_number(
            "selector.max_correlation", max_correlation, 0, 1
        )
        self.published = validation.validate_bool("selector.published", published)

    def fit(
        self, rows: NDArray[Any], labels: NDArray[Any], names: Sequence[str] = ()
    ) -> FilterSelector:
        self.scores_ = compute_mean_score(compute_filter_scores(rows, labels, self.published))
        is_candidate = scale_min_max(self.scores_) > self.keep_above
        centered = rows - rows.mean(axis=0)
        normalized = centered / np.maximum(np.linalg.norm(centered, axis=0), 1e-300)
        self.support_ = np.zeros_like(is_candidate)
        for column in np.argsort(-self.scores_, kind="stable"):
            if is_candidate[column]:
                correlations = np.abs(normalized[:, column] @ normalized[:, self.support_])
                self.support_[column] = not (correlations > self.max_correlation).any()
        return self

    def get_support(self) -> NDArray[np.bool_]:
        return self.support_

    def make_charts(self, data: ChartData) -> Iterator[Chart]:
        return make_filter_charts(copy(self), data, self.published)


class PresetSelector:
    """Keep the features in `columns`, whatever their case or punctuation."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = [str(column) for column in columns]

    def fit(self, rows: NDArray[Any], labels: NDArray[Any], names: Sequence[str]) -> PresetSelector:
        available = [normalize_column_name(name) for name in names]
        if missing := [
            name for name in self.columns if normalize_column_name(name) not in available
        ]:
            raise UsageError(
                f"the selector needs {', '.join(missing)}, which the table lacks or the audit left "
                "out; name the columns in data.features, or choose selector=filters"
            )
        self.support_ = np.isin(available, [normalize_column_name(name) for name in self.columns])
        return self

    def get_support(self) -> NDArray[np.bool_]:
        return self.support_

    def make_charts(self, data: ChartData) -> Iterator[Chart]:
        return make_filter_charts(copy(self), data, published=False)
