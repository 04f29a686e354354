"""The paper's chart of each side's eye and udder temperature."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mastiframe.sdk import Chart, ChartData, Verdict

_MAX_SIDES_PER_CLASS = 20
_COLORS = {Verdict.SUSPECT: "#b3261e", Verdict.NORMAL: "#22693a", Verdict.UNDETERMINED: "#7c858f"}


def make_temperature_charts(data: ChartData, threshold_c: float) -> Iterator[Chart]:
    """Yield paired bars for the healthy and the mastitic cases that have both temperatures."""
    cases = data.get_observations()
    eye_c, udder_c = np.array([(case.eye_c, case.udder_c) for case in cases], float).T
    order = np.argsort(udder_c - eye_c, kind="stable")
    measured = order[np.isfinite(udder_c - eye_c)[order]]
    if not len(measured):
        return
    classes = {}
    for label, title in enumerate(("Healthy", "Mastitic")):
        if len(indices := measured[data.labels[measured] == label]):
            count = min(len(indices), _MAX_SIDES_PER_CLASS)
            shown = indices[np.linspace(0, len(indices) - 1, count).round().astype(int)]
            classes[f"{title} by the label: {count} of {len(indices):,}"] = shown

    def draw_bars(figure: Any) -> None:
        widths = [len(indices) + 4 for indices in classes.values()]
        panels = figure.subplots(1, len(classes), sharey=True, squeeze=False, width_ratios=widths)[
            0
        ]
        for axes, (title, indices) in zip(panels, classes.items(), strict=True):
            x, colors = np.arange(len(indices)), [_COLORS[data.verdicts[i]] for i in indices]
            axes.bar(x - 0.2, eye_c[indices], 0.36, color=colors)
            axes.bar(x + 0.2, udder_c[indices], 0.36, color="white", edgecolor=colors, hatch="////")
            names = [f"{cases[i].cow[:14]} {(cases[i].side or '')[:1].upper()}" for i in indices]
            axes.set_xticks(x, names, rotation=90, fontsize=7)
            axes.set_title(title, fontsize=9)
        temperatures = np.concatenate([[eye_c[i], udder_c[i]] for i in classes.values()], axis=1)
        panels[0].set(ylabel="°C", ylim=(temperatures.min() - 1, temperatures.max() + 0.3))

    caption = (
        "Solid bars are the eye and hatched bars the udder, in order of their difference. Red is "
        f"suspect (limit {threshold_c:g} °C), green normal and grey undetermined. The axis does "
        "not start at zero."
    )
    yield Chart("Eye against udder", draw_bars, caption)
