"""The extractor that compares each column with the cow's own history and with the herd."""

import re

import numpy as np

from mastiframe.sdk import Columns, Timeline, compute_history_features, validation

_CELL_COUNT_NAME = re.compile(r"(?i)(?<![a-z])scc|cell ?_?count|somatic|zellzahl")


class TimeSeriesExtractor:
    """See `compute_history_features` for the parameters."""

    def __init__(
        self, baseline_count: int, lag_days: int, history_days: int, max_gap_days: int
    ) -> None:
        validate = validation.validate_integer
        self.baseline_count = validate("extractor.baseline_count", baseline_count, 3)
        self.lag_days = validate("extractor.lag_days", lag_days, 1)
        self.history_days = validate("extractor.history_days", history_days, lag_days + 2)
        self.max_gap_days = validate("extractor.max_gap_days", max_gap_days, 1)

    def extract_history(self, columns: Columns, timeline: Timeline) -> Columns:
        # Cell counts rise by factors, so they are compared on a logarithmic scale.
        measurements = {
            name: np.arcsinh(values) if _CELL_COUNT_NAME.search(name) else values
            for name, values in columns.items()
            if values.dtype != object and name not in timeline.context_columns
        }
        settings = self.baseline_count, self.lag_days, self.history_days, self.max_gap_days
        return {**columns, **compute_history_features(measurements, timeline, *settings)}
