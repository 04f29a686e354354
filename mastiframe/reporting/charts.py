"""The charts that components contribute, as HTML figures."""

import logging
from collections.abc import Iterable

from markupsafe import Markup

from mastiframe.reporting.plots import open_figure, render_figure
from mastiframe.sdk.charts import Chart

log = logging.getLogger("mastiframe")


def render_charts(charts: Iterable[Chart]) -> list[Markup]:
    """Return one captioned `<figure>` per chart. One that fails to draw is logged and omitted."""
    figures = []
    for chart in charts:
        try:
            with open_figure(*chart.size_in, layout="constrained") as figure:
                chart.draw(figure)
                html = render_figure(figure, chart.title)
        except Exception as error:  # A plugin's chart must not cost the run its results.
            log.warning("Omitting the chart %r: %r", chart.title, error)
            continue
        end = Markup("</figcaption>")
        figures.append(html.replace(end, Markup("<br>") + chart.caption + end))
    return figures
