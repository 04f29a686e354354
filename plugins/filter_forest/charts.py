"""The paper's charts of the five filter scores and of the correlation between features."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer

from mastiframe.sdk import Chart, ChartData

from .scores import compute_filter_scores, compute_mean_score

_MAX_FEATURE_COUNT = 20
_SCORE_TITLES = {
    "gain": "Information gain",
    "chi_square": "Chi-square",
    "fisher": "Fisher",
    "correlation": "|Correlation|",
    "deviation": "Mean deviation",
}


def make_filter_charts(selector: Any, data: ChartData, published: bool) -> Iterator[Chart]:
    """Fit `selector` on all cases, and yield the two charts for the highest-scoring features."""
    is_usable = ~np.isnan(data.rows).all(axis=1)
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    rows, labels = np.asarray(imputer.fit_transform(data.rows[is_usable])), data.labels[is_usable]
    scores = compute_filter_scores(rows, labels, published)
    is_kept = selector.fit(rows, labels, data.feature_names).get_support()
    shown = np.sort(np.lexsort((-compute_mean_score(scores), ~is_kept))[:_MAX_FEATURE_COUNT])
    names = [data.feature_names[i][:28] for i in shown]
    positions = np.arange(len(shown))

    def draw_scores(figure: Any) -> None:
        panels = figure.subplots(1, len(scores), sharey=True)
        colors = np.where(is_kept[shown], "#1f5fa8", "#b9bfc6")
        for axes, (key, values) in zip(panels, scores.items(), strict=True):
            axes.barh(positions, values[shown], color=colors)
            axes.set_title(_SCORE_TITLES[key], fontsize=9)
            axes.locator_params(axis="x", nbins=2)
        panels[0].set_yticks(positions, names)
        panels[0].invert_yaxis()

    def draw_correlations(figure: Any) -> None:
        with np.errstate(invalid="ignore", divide="ignore"):  # A constant feature has none.
            matrix = np.corrcoef(np.column_stack([rows[:, shown], labels]), rowvar=False)
        axes, ticks = figure.subplots(), np.arange(len(matrix))
        mesh = axes.pcolormesh(ticks, ticks, matrix, cmap="RdBu_r", vmin=-1, vmax=1)
        for row, column in np.argwhere(np.isfinite(matrix)):
            color = "white" if abs(value := matrix[row, column]) > 0.6 else "#1b1f24"
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", size=6.5, color=color)
        axes.set_xticks(ticks, [*names, "label"], rotation=90)
        axes.set_yticks(ticks, [*names, "label"])
        axes.invert_yaxis()
        figure.colorbar(mesh, shrink=0.6).solids.set_rasterized(False)

    scope = f"{len(shown)} of {len(is_kept):,} features, on all cases"
    caption = f"{scope}; blue ones are selected. For scoring, each fold selects on its own rows."
    yield Chart("The five filter scores", draw_scores, caption, (7.5, 0.9 + 0.2 * len(shown)))
    side_in = 2.2 + 0.3 * len(shown)
    caption = f"Pearson's r of {scope}."
    yield Chart("Correlation matrix", draw_correlations, caption, (side_in + 0.8, side_in))
