"""The terminal tables and `report.html` of `compare`."""

__lazy_modules__ = ["mastiframe.reporting"]

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from mastiframe.config.schema import Config
from mastiframe.io.writers import format_yaml
from mastiframe.modeling.comparison import COUNT_METRICS, Comparison, to_records
from mastiframe.reporting import evaluation_report, plots
from mastiframe.reporting.html import render_template
from mastiframe.reporting.mask_gallery import render_mask_gallery
from mastiframe.reporting.text import format_number, format_table, sanitize_text

_GRID_AXES = ("sampler", "classifier")
_GRID_METRICS = ("accuracy", "precision", "sensitivity", "f1")
Table = list[list[Any]]


def _format_settings(row: Mapping[str, Any], keys: Sequence[str]) -> str:
    return ", ".join(f"{key}={row[key]}" for key in keys if row[key] != "")


def _format_mean(row: Mapping[str, Any], metric: str) -> str:
    if row[metric] is None:
        return ""
    digits = 1 if metric in COUNT_METRICS else 3
    deviation = "" if row[f"{metric}_sd"] is None else f" ± {row[f'{metric}_sd']:.{digits}f}"
    return f"{row[metric]:.{digits}f}".removesuffix(".0") + deviation


def _build_summary_table(comparison: Comparison, metrics: Sequence[str]) -> Table:
    rows = [
        [row[key] for key in (*comparison.settings, "seeds")]
        + [_format_mean(row, metric) for metric in metrics]
        + ["not sound" * row["leaks"]]
        for row in to_records(comparison.summary)
    ]
    return [[*comparison.settings, "seeds", *metrics, ""], *rows]


def _build_grids(comparison: Comparison, metrics: Sequence[str]) -> Iterator[tuple[str, Table]]:
    """Yield a sampler-by-classifier table for each metric and each value of the other settings."""
    if not set(_GRID_AXES) <= set(comparison.settings):
        return
    other_keys = [key for key in comparison.settings if key not in _GRID_AXES]
    grids: dict[str, dict[tuple[str, str], dict[str, Any]]] = {}
    for row in to_records(comparison.summary):
        cells = grids.setdefault(_format_settings(row, other_keys), {})
        cells[row["sampler"], row["classifier"]] = row
    for title, cells in sorted(grids.items()):
        samplers = sorted(
            {sampler for sampler, _ in cells}, key=lambda name: (name != "null", name)
        )
        classifiers = sorted({classifier for _, classifier in cells})
        for metric in dict.fromkeys(name for name in metrics if name in comparison.metrics):
            texts = {
                key: _format_mean(row, metric) + " (not sound)" * row["leaks"]
                for key, row in cells.items()
            }
            rows = [[s, *(texts.get((s, c), "") for c in classifiers)] for s in samplers]
            yield ", ".join(filter(None, (metric, title))), [["sampler", *classifiers], *rows]


def format_comparison(comparison: Comparison) -> str:
    """Return the runs, or their means where there are several seeds, and any grid, as text."""
    metric = comparison.metrics[0]
    if comparison.summary["seeds"].max() > 1:
        metrics = dict.fromkeys([metric, *filter(comparison.metrics.__contains__, _GRID_METRICS)])
        table = _build_summary_table(comparison, list(metrics))
    else:
        keys = ("value", "low", "high", "difference", "difference_low", "difference_high")
        table = [["run", metric, "low", "high", "from best", "low", "high"]]
        for run in comparison:
            name = run["run"] + " (not sound)" * bool(run["leaks"])
            table.append([name, *(format_number(run[key]) for key in keys)])
    grids = _build_grids(comparison, [metric])
    blocks = (f"{sanitize_text(title)}\n{format_table(grid)}" for title, grid in grids)
    return "\n\n".join([format_table(table), *blocks])


def _render_roc_curves(comparison: Comparison) -> str:
    curves = {}
    for row, scores, labels in islice(comparison.iterate_scores(), len(plots.COLORS)):
        label = _format_settings(row, comparison.settings) or "all runs"
        label += f": AUC {_format_mean(row, 'auc')}" + " (not sound)" * row["leaks"]
        curves[label] = evaluation_report.compute_roc_curve(scores, labels)[1:]
    if not curves:
        return ""
    x_label = "1 \N{MINUS SIGN} specificity"
    return plots.render_line_plot("ROC", x_label, "Sensitivity", curves, size_in=4.6)


def render_comparison(comparison: Comparison, config: Config) -> str:
    has_seeds = comparison.summary["seeds"].max() > 1
    return render_template(
        "comparison.jinja",
        runs=comparison,
        summary=has_seeds and _build_summary_table(comparison, comparison.metrics),
        grids=list(_build_grids(comparison, [comparison.metrics[0], *_GRID_METRICS])),
        roc="auc" in comparison.metrics and _render_roc_curves(comparison),
        masks=render_mask_gallery(comparison.read_galleries()),
        count_metrics=COUNT_METRICS,
        settings=format_yaml(config.to_dict("seed", "evaluation")),
    )
