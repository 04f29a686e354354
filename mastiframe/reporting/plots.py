"""matplotlib figures as inline SVG. Screening must not import this module, which takes a second."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import RLock
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

COLORS = ("#1f5fa8", "#c2571a", "#22693a", "#7b3fa0", "#555e68", "#b3261e", "#0b8a93", "#a08400")
_STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.edgecolor": "#b9bfc6",
    # page.css clears the fill of SVG elements, and matplotlib writes no fill for black.
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), "#555e68"),
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "mastiframe",
    "text.parse_math": False,  # a column name may contain `$`
}
_style_lock = RLock()  # rcParams are global


@contextmanager
def open_figure(width_in: float = 2.9, height_in: float = 2.7, **options: Any) -> Iterator[Figure]:
    """Yield a `Figure(**options)`. Draw on it and call `render_figure` inside the block."""
    with _style_lock, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser chooses the fonts
        yield Figure((width_in, height_in), **options)


def add_axes(figure: Figure) -> Axes:
    """Add axes with fixed margins for the labels. A layout engine would double the time."""
    width_in, height_in = figure.get_size_inches()
    left, bottom = 0.55 / width_in, 0.45 / height_in
    return figure.add_axes((left, bottom, 1 - left - 0.15 / width_in, 1 - bottom - 0.1 / height_in))


def render_figure(figure: Figure, title: str, legend: Any = ()) -> Markup:
    """Return an HTML `<figure>`, captioned with `title` and the `legend` labels in `COLORS`."""
    figure.savefig(buffer := io.StringIO(), format="svg", transparent=True)
    body = re.sub(r"(?s)^.*?</metadata>", "", buffer.getvalue(), count=1)
    width_pt, height_pt = figure.get_size_inches() * 72
    labels = (
        Markup('<br><span style="color:{}">{}</span>').format(COLORS[index % len(COLORS)], label)
        for index, label in enumerate(legend)
        if label
    )
    return Markup(
        '<figure class="plot" style="width:{0:g}pt;max-width:100%">'
        '<svg viewBox="0 0 {0:g} {1:g}" role="img" aria-label="{2}">{3}'
        "<figcaption><b>{2}</b>{4}</figcaption></figure>"
    ).format(width_pt, height_pt, title, Markup(body), Markup().join(labels))


def render_line_plot(
    title: str,
    x_label: str,
    y_label: str,
    lines: Mapping[str, tuple[Any, Any]],
    x_range: tuple[float, float] = (0, 1),
    marker: str = "",
    size_in: float = 2.9,
) -> Markup:
    """Plot the `(x, y)` arrays in `lines` by label, with y from 0 to 1.

    The default `x_range` adds the diagonal. `marker` is a matplotlib marker, such as `"."`.
    """
    with open_figure(size_in, size_in - 0.2) as figure:
        axes = add_axes(figure)
        for x, y in lines.values():
            axes.plot(x, y, marker=marker, clip_on=False)
        if x_range == (0, 1):
            axes.plot((0, 1), (0, 1), "--", color="#b9bfc6", linewidth=1, zorder=0)
        axes.set(xlabel=x_label, ylabel=y_label, xlim=x_range, ylim=(0, 1))
        axes.locator_params(nbins=4)
        return render_figure(figure, title, lines)
