"""An evaluation's `report.html`."""

from collections import Counter
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix

from mastiframe.config.schema import Config
from mastiframe.domain.observations import Observation, Thumbnail
from mastiframe.io.tables.milk_results import GRADES
from mastiframe.io.writers import format_yaml
from mastiframe.modeling.classification.evaluator import Evaluation
from mastiframe.modeling.classification.importance import Importance
from mastiframe.modeling.classification.metrics import count_by_score
from mastiframe.modeling.datasets.dataset import LabeledDataset, format_findings
from mastiframe.pipeline.classifier.fitted import round_to_grades
from mastiframe.pipeline.thumbnails import get_palette_colors
from mastiframe.reporting.charts import render_charts
from mastiframe.reporting.html import render_template
from mastiframe.reporting.plots import render_line_plot
from mastiframe.sdk.charts import Chart

_MAX_LISTED_FEATURE_COUNT, _CALIBRATION_BIN_COUNT = 30, 10


def compute_roc_curve(scores: Any, labels: Any) -> tuple[Any, Any, Any]:
    """Return the thresholds, and the false and true positive rate at each."""
    levels, _, *class_counts = count_by_score(scores, labels)
    fpr, tpr = (np.append(0, np.cumsum(counts)) / max(counts.sum(), 1) for counts in class_counts)
    return np.append(np.inf, levels), fpr, tpr


def _select_operating_points(thresholds: Any, fpr: Any, tpr: Any) -> list[tuple[float, ...]]:
    indices = np.searchsorted(tpr, [0.2, 0.5, 0.7, 0.8, 0.9, 0.95, 1]).tolist()
    indices += (np.searchsorted(fpr, [0.01, 0.05, 0.1, 0.2], "right") - 1).tolist()
    valid_indices = sorted({index for index in indices if 0 < index < len(tpr)})
    return [(float(thresholds[i]), float(tpr[i]), float(1 - fpr[i])) for i in valid_indices]


def compute_calibration(scores: Any, labels: Any) -> tuple[Any, Any]:
    """Return the mean score and the share of positives in each non-empty bin of scores."""
    bins = (np.clip(scores, 0, 0.999) * _CALIBRATION_BIN_COUNT).astype(int)
    _, bins, counts = np.unique(bins, return_inverse=True, return_counts=True)
    return np.bincount(bins, scores) / counts, np.bincount(bins, labels) / counts


def render_evaluation_report(
    result: Evaluation,
    dataset: LabeledDataset,
    config: Config,
    attention: list[tuple[Observation, Thumbnail]],
    importance: list[Importance],
    charts: list[Chart],
) -> str:
    run, summaries, grade_table = result.predictions, result.fold_summaries, None
    scores, cases = run.scores[run.is_scored], np.nonzero(run.is_scored)[1]
    thresholds, fpr, tpr = compute_roc_curve(scores, run.labels[cases])
    plots: list[str] = [render_line_plot("ROC", "1 − specificity", "Sensitivity", {"": (fpr, tpr)})]  # noqa: RUF001
    if "kappa" in result.metrics and dataset.grades is not None:
        grades = dataset.grades[cases], round_to_grades(scores)
        counts = confusion_matrix(*grades, labels=range(len(GRADES))) / len(run.folds)
        grade_table = dict(zip(GRADES, counts.tolist(), strict=True))
    elif result.held_out_model and len(scores):
        lines, y_label = (
            {"": compute_calibration(scores, run.labels[cases])},
            "Share that is mastitic",
        )
        plots.append(render_line_plot("Calibration", "Score", y_label, lines, marker="."))
    selected = Counter(name for s in summaries for name in s.feature_names if config.selector)
    tuned = Counter(f"{k}={v}" for s in summaries for k, v in s.tuned_parameters.items())
    return render_template(
        "evaluation.jinja",
        metrics=result.metrics,
        findings=format_findings(result.findings),
        splits=len(summaries),
        repeats=len(run.folds),
        config=config,
        plots=plots,
        charts=render_charts(charts),
        operating_points=_select_operating_points(thresholds, fpr, tpr),
        grade_table=grade_table,
        choices=[*selected.most_common(_MAX_LISTED_FEATURE_COUNT), *tuned.items()],
        attention=attention,
        importance=importance[:_MAX_LISTED_FEATURE_COUNT],
        simulated=not dataset.is_table and any(o.simulated for o in dataset.get_observations()),
        palette=", ".join(get_palette_colors()),
        settings=format_yaml(config.to_dict()),
    )
