"""The paper's regression plots: predicted against target."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from mastiframe.sdk import GRADES, Chart, ChartData, RegressionFit

_MAX_POINT_COUNT = 1000
_PART_TITLES = {"train": "Training", "validation": "Validation", "test": "Test"}


def _draw_fits(fits: Mapping[str, RegressionFit], names: tuple[str, ...], figure: Any) -> None:
    panels = figure.subplots(1, len(fits), sharey=True, squeeze=False)[0]
    ends = np.array([0, len(names) - 1])
    for axes, (title, fit) in zip(panels, fits.items(), strict=True):
        jitter = np.random.default_rng(0).uniform(-0.08, 0.08, len(fit.targets))
        axes.plot(fit.targets + jitter, fit.outputs, ".", markersize=4, alpha=0.45)
        axes.plot(ends, ends, "--", color="#7c858f", linewidth=1)
        if np.ptp(fit.targets):
            axes.plot(ends, np.polyval(np.polyfit(fit.targets, fit.outputs, 1), ends))
        axes.set_xticks(range(len(names)), names)
        axes.set_title(f"{title}: R = {fit.r:.3f}", fontsize=9)
        axes.set(xlabel="Target", xlim=ends + np.array([-0.4, 0.4]))
    panels[0].set_ylabel("Predicted")


def make_regression_charts(data: ChartData) -> Iterator[Chart]:
    """Yield the pooled held-out predictions, and the split with the best validation R."""
    names = ("healthy", "mastitic") if data.grades is None else GRADES
    is_scored = np.isfinite(data.scores)
    targets = (data.labels if data.grades is None else data.grades)[is_scored]
    scores = data.scores[is_scored]
    if len(scores) > 2 and np.ptp(targets) and np.ptp(scores):
        step = 1 + (len(scores) - 1) // _MAX_POINT_COUNT
        pooled = RegressionFit(np.corrcoef(targets, scores)[0, 1], targets[::step], scores[::step])
        caption = (
            "The first repeat. The dashed line is a perfect prediction, and the solid one the fit."
        )
        draw = partial(_draw_fits, {"Held out": pooled}, names)
        yield Chart("Predicted against target", draw, caption, (3.4, 3.0))
    if candidates := [split for split in data.fits if "validation" in split]:
        best = max(candidates, key=lambda split: split["validation"].r)
        caption = (
            f"The highest validation R among {len(candidates)} splits, as the paper reports it. "
            "The choice inflates it: quote the mean over all splits."
        )
        fits = {title: best[part] for part, title in _PART_TITLES.items() if part in best}
        yield Chart("The best run", partial(_draw_fits, fits, names), caption)
