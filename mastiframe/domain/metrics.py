"""Diagnostic metrics from counts. Mastitis is the positive class."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import sqrt
from typing import Any, Self

import numpy as np

from mastiframe.domain.observations import Verdict

_Z_95 = 1.959964


Metric = dict[str, float | None]
"""A `value`, with the `low` and `high` ends of its 95 % interval."""


def make_point_estimate(value: float | None) -> Metric:
    return {"value": value, "low": None, "high": None}


def select_main_metric(runs: Iterable[Mapping[str, Any]], setting: str | None = None) -> str:
    """Return the metric that ranks `runs`: `setting`, or else the first default that any has."""
    names = {name for metrics in runs for name in metrics}
    return setting or next((name for name in ("auc", "udder_iou", "miou") if name in names), "auc")


def has_leaks(metrics: Mapping[str, Any]) -> bool:
    """Whether the audit found a leak that invalidates `metrics`, as in `metrics.json`."""
    return bool(metrics.get("leaks", {}).get("value"))


def compute_proportion(part: Any, rest: Any) -> Any:
    """Return `part / (part + rest)` for counts or arrays, and NaN where both are 0."""
    with np.errstate(invalid="ignore"):
        result = np.true_divide(part, part + rest)
    return result if result.ndim else float(result)


def compute_wilson_interval(part: int, total: int) -> tuple[float, float]:
    """Return the 95 % interval of a proportion of independent cases."""
    center = part + _Z_95**2 / 2
    half_width = _Z_95 * sqrt(part * (total - part) / total + _Z_95**2 / 4)
    return (center - half_width) / (total + _Z_95**2), (center + half_width) / (total + _Z_95**2)


@dataclass(frozen=True)
class Confusion:
    """A confusion matrix. Each field is a count, or an array with the counts of many draws."""

    tp: Any
    fn: Any
    fp: Any
    tn: Any
    undetermined: Any = 0
    """Cases without a verdict. They are in none of the proportions, so report them too."""

    @classmethod
    def from_verdicts(cls, verdicts: Iterable[Verdict], has_mastitis: Iterable[bool]) -> Self:
        """Count each verdict against its label. Raise `ValueError` if the lengths differ."""
        pairs = Counter(zip(verdicts, map(bool, has_mastitis), strict=True))
        return cls(
            tp=pairs[Verdict.SUSPECT, True],
            fn=pairs[Verdict.NORMAL, True],
            fp=pairs[Verdict.SUSPECT, False],
            tn=pairs[Verdict.NORMAL, False],
            undetermined=pairs[Verdict.UNDETERMINED, True] + pairs[Verdict.UNDETERMINED, False],
        )

    @property
    def accuracy(self) -> Any:
        return compute_proportion(self.tp + self.tn, self.fp + self.fn)

    @property
    def sensitivity(self) -> Any:
        return compute_proportion(self.tp, self.fn)

    @property
    def specificity(self) -> Any:
        return compute_proportion(self.tn, self.fp)

    @property
    def precision(self) -> Any:
        return compute_proportion(self.tp, self.fp)

    @property
    def f1(self) -> Any:
        return compute_proportion(2 * self.tp, self.fp + self.fn)

    def compute_ppv(self, prevalence: float) -> Any:
        """Return the positive predictive value in a herd with this `prevalence`."""
        false_positive_share = (1 - self.specificity) * (1 - prevalence)
        return compute_proportion(self.sensitivity * prevalence, false_positive_share)

    def compute_npv(self, prevalence: float) -> Any:
        """Return the negative predictive value in a herd with this `prevalence`."""
        false_negative_share = (1 - self.sensitivity) * prevalence
        return compute_proportion(self.specificity * (1 - prevalence), false_negative_share)
