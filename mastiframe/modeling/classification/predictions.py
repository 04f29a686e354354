"""Each case's held-out score and verdict in each repeat, and `predictions.csv`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mastiframe.domain.observations import Verdict
from mastiframe.errors import InputError
from mastiframe.modeling.classification.folds import UNTESTED, Folds
from mastiframe.modeling.datasets.dataset import LabeledDataset, encode_labels, make_cow_keys

# In ascending severity, so that a cow's verdict code is the maximum over her observations.
VERDICTS = (Verdict.NORMAL, Verdict.UNDETERMINED, Verdict.SUSPECT)
NORMAL, UNDETERMINED, SUSPECT = range(3)
_MIN_ORDINAL = date(1900, 1, 1).toordinal()


def format_days(days: NDArray[np.float64]) -> NDArray[Any]:
    """Return `LabeledDataset.days` as ISO dates, unless they are a table's own day numbers."""
    if not _MIN_ORDINAL < np.fmin.reduce(days) <= np.fmax.reduce(days) <= date.max.toordinal():
        return days
    levels, indices = np.unique(np.nan_to_num(days).astype(int), return_inverse=True)
    return np.array([str(date.fromordinal(day)) if day else "" for day in levels], object)[indices]


@dataclass(frozen=True)
class Predictions:
    names: Sequence[str]
    cows: Sequence[str]
    groups: NDArray[np.intp]
    labels: NDArray[np.int_]
    folds: NDArray[np.intp]
    """Shape (repeats, cases), as are `scores` and `verdicts`."""
    scores: NDArray[np.float64]
    verdicts: NDArray[np.int_]
    farms: Sequence[str] = ()

    @classmethod
    def make_empty(cls, dataset: LabeledDataset, folds: Folds) -> Predictions:
        scores, verdicts = (np.full(folds.indices.shape, fill) for fill in (np.nan, UNDETERMINED))
        case_fields = dataset.names, dataset.cows, dataset.groups, dataset.labels
        return cls(*case_fields, folds.indices, scores, verdicts, dataset.farm_names)

    @property
    def is_tested(self) -> NDArray[np.bool_]:
        return self.folds != UNTESTED

    @property
    def is_scored(self) -> NDArray[np.bool_]:
        return self.is_tested & ~np.isnan(self.scores)

    def aggregate_by_cow(self) -> Predictions:
        """Return one case per cow, with the maximum label, score and verdict of her cases."""
        cow_indices = encode_labels(make_cow_keys(self.cows, self.farms))

        def compute_maxima(values: NDArray[Any], fill_value: float) -> NDArray[Any]:
            frame = pd.DataFrame(np.where(self.is_tested, values, fill_value).T)
            return frame.groupby(cow_indices).max().to_numpy().T

        groups, labels = (compute_maxima(v, 0).max(axis=0) for v in (self.groups, self.labels))
        folds, scores = compute_maxima(self.folds, UNTESTED), compute_maxima(self.scores, np.nan)
        return Predictions((), (), groups, labels, folds, scores, compute_maxima(self.verdicts, 0))

    def to_columns(self) -> dict[str, NDArray[Any]]:
        """Return the columns of `predictions.csv`, with one row per tested case and repeat."""
        repeats, cases = np.nonzero(self.is_tested)
        return {
            "case": np.array(self.names, object)[cases],
            "cow": np.array(self.cows, object)[cases],
            "group": self.groups[cases],
            "repeat": repeats + 1,
            "fold": self.folds[repeats, cases] + 1,
            "label": self.labels[cases],
            "score": self.scores[repeats, cases],
            "verdict": np.array(VERDICTS, object)[self.verdicts[repeats, cases]],
        } | ({"farm": np.array(self.farms, object)[cases]} if self.farms else {})

    @classmethod
    def read_csv(cls, path: Path) -> Predictions:
        """Read `predictions.csv`, with the cases sorted by name. Raise `InputError` if invalid."""
        converters = {"case": str, "cow": str, "verdict": VERDICTS.index}
        try:
            frame = pd.read_csv(path, converters=converters)
            cases = frame.groupby("case").first()
            table = frame.groupby(["repeat", "case"]).last().unstack()
            return cls(
                cases.index.tolist(),
                cases["cow"].tolist(),
                cases["group"].to_numpy(np.intp),
                cases["label"].to_numpy(int),
                table["fold"].fillna(0).to_numpy(np.intp) - 1,
                table["score"].to_numpy(float),
                table["verdict"].fillna(UNDETERMINED).to_numpy(int),
            )
        except (OSError, ValueError, KeyError) as error:
            raise InputError(path, "is missing or damaged; run that evaluation again") from error
