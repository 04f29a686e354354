"""What `evaluate` returns: the metrics as a dict, with the predictions, the audit and plots."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mastiframe.domain.metrics import has_leaks, select_main_metric
from mastiframe.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_ESTIMATE_KEYS = ["value", "low", "high", "sd"]


def _make_frame(data: Any, **options: Any) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(data, **options)


def _resolve_axes(axes: "Axes | None") -> "Axes":
    import matplotlib.pyplot as plt

    return axes or plt.subplots(figsize=(4, 3.6), layout="constrained")[1]


class EvaluationResult(dict[str, Any]):
    """Each metric's `value`, `low` and `high` by name, as in `metrics.json`.

    Attributes:
        audit: The lines of `audit.txt`.
        charts: The figures that the method's components add to the report.
    """

    def __init__(
        self,
        metrics: Mapping[str, Any],
        predictions: Any,
        audit: Sequence[str] = (),
        importance: Sequence[tuple[Any, ...]] = (),
    ) -> None:
        super().__init__(metrics)
        self.audit, self.charts = list(audit), list[Any]()
        self.prediction_index: Any = None
        self._predictions, self._importance = predictions, importance

    def to_frame(self, per_cow: bool = False) -> "pd.DataFrame":
        """Return one row per metric, with `value`, `low`, `high` and `sd` between repeats.

        With `per_cow`, the metrics count cows and not observations.
        """
        metrics = self["per_cow"] if per_cow else {k: v for k, v in self.items() if k != "per_cow"}
        frame = _make_frame(list(metrics.values()), index=list(metrics), columns=_ESTIMATE_KEYS)
        return frame.astype(float).rename_axis("metric")

    @property
    def predictions(self) -> "pd.DataFrame":
        """The rows of `predictions.csv`. If the input was one DataFrame, they have its index."""
        return _make_frame(self._predictions, index=self.prediction_index)

    @property
    def importance(self) -> "pd.DataFrame":
        """For each column the held-out `auc_loss` when it is permuted, and its `sd` over folds."""
        frame = _make_frame(list(self._importance), columns=["column", "auc_loss", "sd"])
        return frame.set_index("column").astype(float)

    def _get_scores(self) -> tuple[Any, Any]:
        if "auc" not in self:
            raise UsageError("a segmenter's evaluation has no scores to plot; see `predictions`")
        frame = self.predictions.dropna(subset="score")
        return frame["score"].to_numpy(), frame["label"].to_numpy()

    def plot_roc(self, axes: "Axes | None" = None, label: str = "") -> "Axes":
        """Draw the ROC curve of all repeats on `axes`, or on new pyplot axes, and return them."""
        from mastiframe.reporting.evaluation_report import compute_roc_curve

        _, fpr, tpr = compute_roc_curve(*self._get_scores())
        axes, auc = _resolve_axes(axes), self["auc"]["value"] or float("nan")
        axes.plot(fpr, tpr, label=f"{label} (AUC {auc:.3f})" if label else f"AUC {auc:.3f}")
        axes.plot((0, 1), (0, 1), "--", color="lightgray", zorder=0)
        axes.set(xlabel="1 − specificity", ylabel="Sensitivity")  # noqa: RUF001
        axes.legend(loc="lower right")
        return axes

    def plot_calibration(self, axes: "Axes | None" = None) -> "Axes":
        """Draw the share that is mastitic against the score, and return the axes."""
        from mastiframe.reporting.evaluation_report import compute_calibration

        points, axes = compute_calibration(*self._get_scores()), _resolve_axes(axes)
        axes.plot(*points, marker=".")
        axes.plot((0, 1), (0, 1), "--", color="lightgray", zorder=0)
        axes.set(xlabel="Score", ylabel="Share that is mastitic")
        return axes

    def plot_importance(self, axes: "Axes | None" = None, count: int = 15) -> "Axes":
        """Draw the first `count` rows of `importance` as bars, and return the axes."""
        frame, axes = self.importance[:count][::-1], _resolve_axes(axes)
        axes.barh(frame.index, frame["auc_loss"], xerr=frame["sd"].fillna(0))
        axes.set(xlabel="AUC lost when permuted")
        return axes

    def __getstate__(self) -> dict[str, Any]:
        """Omit `charts`, whose closures would keep a result from crossing a process boundary."""
        return vars(self) | {"charts": []}

    def __repr__(self) -> str:
        metric = self.get(name := select_main_metric([self]), {})
        value, low, high = (metric.get(key) for key in _ESTIMATE_KEYS[:3])
        text = f"{name} undefined" if value is None else f"{name} {value:.3f}"
        text += "" if low is None else f" ({low:.3f} to {high:.3f})"
        unit, count = ("observations", "count") if "count" in self else ("frames", "frames")
        text += f" on {self[count]['value']:,.0f} {unit}"
        return f"<EvaluationResult: {text}{', NOT SOUND: see .audit' * has_leaks(self)}>"

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(repr(self))
