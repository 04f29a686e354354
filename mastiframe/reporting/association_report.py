"""The `report.html` of `associate`."""

from collections.abc import Iterator, Sequence
from math import log10

import numpy as np
from markupsafe import Markup

from mastiframe.config.schema import Config
from mastiframe.io.writers import format_yaml
from mastiframe.modeling.associations.analysis import Associations
from mastiframe.modeling.associations.rations import Rations
from mastiframe.reporting import plots
from mastiframe.reporting.html import render_template

_Y_LABEL = "Share that is mastitic"


def _render_curves(results: Sequence[Associations]) -> Iterator[Markup]:
    """Yield one plot for each variable that is not binary, with a curve for each outcome."""
    by_name = [{effect.name: effect for effect in result.effects} for result in results]
    for name in (effect.name for effect in results[0].effects if not effect.groups):
        curves = {
            f"{result.reference}, p = {effect.p:.3g}" * (len(results) > 1): effect.curve
            for result, effects in zip(results, by_name, strict=True)
            if (effect := effects.get(name)) and effect.curve and effect.p is not None
        }
        if curves:
            x = np.concatenate([x for x, _ in curves.values()])
            yield plots.render_line_plot(name, name, _Y_LABEL, curves, (x.min(), x.max()))


def _compute_width_in(labels: Sequence[str], slot_in: float) -> float:
    """Return the width of a bar chart in which no two `labels` overlap."""
    return max(2.9, 0.7 + len(labels) * max(slot_in, 0.08 * max(map(len, labels))))


def _render_status_chart(rations: Rations, outcome: str) -> Markup:
    counts = rations.counts
    with plots.open_figure(_compute_width_in(counts.index, 0.8)) as figure:
        axes = plots.add_axes(figure)
        axes.bar(counts.index, counts["healthy"])
        bars = axes.bar(counts.index, counts["mastitic"], bottom=counts["healthy"])
        totals = counts.sum(axis=1)
        labels = map("{:.1%}\nof {:.0f}".format, counts["mastitic"] / totals, totals)
        axes.bar_label(bars, list(labels))
        axes.set(xlabel=rations.column, ylabel="Cows", ylim=(0, 1.25 * totals.max()))
        title = f"{rations.column} and {outcome}"
        return plots.render_figure(figure, title, ("healthy", "mastitic"))


def _render_nutrient_chart(rations: Rations) -> Markup:
    means = rations.nutrients
    with plots.open_figure(_compute_width_in(means.columns, 0.55 * len(means))) as figure:
        axes, width = plots.add_axes(figure), 0.8 / len(means)
        positions = np.arange(means.shape[1])
        for index, values in enumerate(means.to_numpy()):
            axes.bar_label(axes.bar(positions + index * width, values, width), fmt="%.4g")
        axes.set_xticks(positions + 0.4 - width / 2, means.columns)
        axes.set(ylabel="Mean", ymargin=0.12)
        return plots.render_figure(figure, f"Nutrients by {rations.column}", means.index)


def _render_nutrient_curves(rations: Rations, result: Associations) -> Iterator[Markup]:
    prevalences = rations.counts["mastitic"] / rations.counts.sum(axis=1)
    for effect in result.effects:
        if effect.name in rations.nutrients and effect.curve and effect.p is not None:
            with plots.open_figure() as figure:
                axes = plots.add_axes(figure)
                for point in zip(rations.nutrients[effect.name], prevalences, strict=True):
                    axes.plot(*point, "o", clip_on=False)
                axes.plot(*effect.curve, color="#555e68", zorder=0)
                axes.set(xlabel=effect.name, ylabel=_Y_LABEL, ylim=(0, 1))
                axes.locator_params(nbins=4)
                title = f"{effect.name} and {result.reference}, p = {effect.p:.3g}"
                plot = plots.render_figure(figure, title, prevalences.index)
            yield plot


def _render_ration_charts(results: Sequence[Associations]) -> Iterator[Markup]:
    for result in results:
        for rations in result.rations:
            yield _render_status_chart(rations, result.reference)
            if rations.nutrients.size and result is results[0]:
                yield _render_nutrient_chart(rations)
            yield from _render_nutrient_curves(rations, result)


def render_associations(result: Associations, config: Config) -> str:
    results = [result, *filter(None, [result.against_label])]
    return render_template(
        "associations.jinja",
        results=results,
        curves=list(_render_curves(results)),
        ration_charts=list(_render_ration_charts(results)),
        log10=log10,
        settings=format_yaml(config.to_dict("associate", "data", "sheet")),
    )
