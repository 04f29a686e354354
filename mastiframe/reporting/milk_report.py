"""Milk tests and the score of a farm's alerts: as a page, as files, and in the terminal."""

import json
from collections import Counter
from dataclasses import asdict
from math import isnan
from typing import Any

from mastiframe.config.schema import Config
from mastiframe.domain.metrics import Metric, compute_wilson_interval
from mastiframe.herd.alert_metrics import Score
from mastiframe.herd.milk import MilkReport
from mastiframe.herd.milk_status import STATUSES
from mastiframe.io.writers import format_csv, format_yaml
from mastiframe.reporting.html import render_template
from mastiframe.reporting.result_lists import build_frame
from mastiframe.reporting.text import format_table, sanitize_text

MILK_OUTPUT_NAMES = ("milk.csv", "metrics.json", "report.html")
_COLUMNS = ("cow", "status", "day", "result", "scc", "quarter", "farm")
_METRIC_TITLES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "false_alerts_per_1000": "False alerts per 1,000",
    "alerts_per_1000": "Alerts per 1,000",
}


def _compute_metrics(score: Score) -> dict[str, Metric]:
    """One cow's milkings are not independent, so intervals count each cow once."""
    metrics: dict[str, Metric] = {}
    for name in _METRIC_TITLES:
        cows = {"sensitivity": score.cows[True], "specificity": score.cows[False]}.get(name)
        value = getattr(score if cows is None else score.counts, name)
        low, high = compute_wilson_interval(value * cows, cows) if cows else (None, None)
        metrics[name] = {"value": None if isnan(value) else value, "low": low, "high": high}
    return metrics


def is_selectively_tested(score: Score) -> bool:
    """Whether suspects were tested far more often than the herd, which biases every metric."""
    counts = score.counts
    alert_count = counts.tp + counts.fp
    case_count = alert_count + counts.fn + counts.tn + counts.undetermined
    # A case of the whole udder is an alert if either of its two observations is.
    expected_share = 2 * score.alerts / score.observations
    return bool(case_count) and compute_wilson_interval(alert_count, case_count)[0] > expected_share


def _format_metric(name: str, metric: dict[str, Any]) -> str:
    if metric["value"] is None:
        return "no tests"
    if name.endswith("1000"):
        return f"{metric['value']:.1f}"
    value, low, high = (abs(100 * metric[key]) for key in ("value", "low", "high"))
    return f"{value:.1f} % ({low:.0f} to {high:.0f})"


def _build_table(scores: dict[str, Score]) -> list[tuple[str, ...]]:
    metrics = [_compute_metrics(score) for score in scores.values()]
    return [
        ("", *scores),
        *(
            (title, *(_format_metric(name, column[name]) for column in metrics))
            for name, title in _METRIC_TITLES.items()
        ),
        ("Undetermined cases", *(str(score.counts.undetermined) for score in scores.values())),
    ]


def build_sections(report: MilkReport) -> list[tuple[str, str, list[tuple[str, ...]]]]:
    """Return each section's heading, paragraph and table."""
    if (score := report.score) is None:
        return [("Alerts", "The herd file has no dated observations to score yet.", [])]
    text = (
        f"From {score.first} to {score.last}, {score.matched:,} of {score.observations:,} "
        f"observations have a milk test within {report.match_days} days."
    )
    if is_selectively_tested(score):
        text += (
            " These figures are not sound: mostly suspects were tested, so sensitivity and false "
            "alerts are too high. Add a test of the whole herd."
        )
    if report.unseen:
        text += (
            f" {len(report.unseen)} tested cows have no observation, such as {report.unseen[0]}; "
            "check their ids and farms."
        )
    heading = f"Thresholds for {report.budget:g} alerts per 1,000 observations"
    scored = ("Alerts against milk tests", text, _build_table({"As judged": score}))
    if (fit := report.fit) is None:
        return [scored, (heading, "There are too few days or observations to fit them yet.", [])]
    settings = " ".join(f"{name}={value:g}" for name, value in fit.thresholds.items())
    text = (
        f"Fitted on {fit.fitted_on.first} to {fit.fitted_on.last}, and scored below on "
        f"{fit.after.first} to {fit.after.last}. To use them, add: {settings}"
    )
    return [scored, (heading, text, _build_table({"As judged": fit.before, "Fitted": fit.after}))]


def _format_status_counts(report: MilkReport) -> str:
    counts = Counter(cow.status for cow in report.cows)
    return f"{len(report.cows)} cows: " + ", ".join(f"{counts[s]} {s}" for s in STATUSES)


def format_milk_summary(report: MilkReport) -> str:
    lines = [f"Added {report.added} results. {_format_status_counts(report)}"]
    for heading, text, table in build_sections(report):
        lines += ["", heading + " (simulated cows)" * report.simulated, sanitize_text(text)]
        lines += [format_table(table)] * bool(table)
    return "\n".join(lines)


def _serialize_score(score: Score) -> dict[str, Any]:
    names = ("first", "last", "observations", "matched")
    sizes = {name: getattr(score, name) for name in names}
    selective = {"selectively_tested": is_selectively_tested(score)}
    return {**_compute_metrics(score), **selective, "counts": asdict(score.counts) | sizes}


def _build_status_rows(report: MilkReport) -> list[dict[str, Any]]:
    return [
        {"cow": cow.cow, "status": cow.status, "day": cow.last.day, "result": cow.result}
        | {"scc": None if cow.last.scc is None else round(cow.last.scc)}
        | {"quarter": cow.last.quarter, "farm": cow.farm}
        for cow in report.cows
    ]


class MilkResult(MilkReport):
    """The result of `milk`."""

    def __repr__(self) -> str:
        return f"<{self.added} results added; {_format_status_counts(self)}; see to_frame()>"

    def to_frame(self) -> Any:
        """Return the rows of `milk.csv` as a DataFrame, with one row per cow."""
        frame = build_frame(_build_status_rows(self), _COLUMNS)
        return frame.astype({"day": "datetime64[s]", "scc": float})


def render_milk_outputs(report: MilkReport, config: Config) -> dict[str, str]:
    document: dict[str, Any] = {"match_days": report.match_days, "simulated": report.simulated}
    document |= _serialize_score(report.score) if report.score else {}
    if fit := report.fit:
        parts = {
            name: _serialize_score(getattr(fit, name)) for name in ("fitted_on", "before", "after")
        }
        document["fit"] = {"alert_budget": report.budget, "thresholds": fit.thresholds, **parts}
    page = render_template(
        "milk.jinja",
        report=report,
        sections=build_sections(report),
        status_counts=_format_status_counts(report),
        settings=format_yaml(config.to_dict("herd", "sheet")),
    )
    table = format_csv(_COLUMNS, _build_status_rows(report))
    return dict(
        zip(MILK_OUTPUT_NAMES, (table, json.dumps(document, indent=2) + "\n", page), strict=True)
    )
