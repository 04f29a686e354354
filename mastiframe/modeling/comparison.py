"""The ranking of stored runs."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mastiframe.config.schema import Config
from mastiframe.domain.metrics import has_leaks, select_main_metric
from mastiframe.domain.validation import suggest_choice
from mastiframe.errors import InputError, UsageError
from mastiframe.modeling.classification.predictions import Predictions
from mastiframe.modeling.run_comparison import compute_run_differences
from mastiframe.modeling.run_table import find_varied_settings, summarize_seeds
from mastiframe.modeling.segmentation.gallery import MaskGallery, read_gallery
from mastiframe.pipeline import model_store
from mastiframe.pipeline.provenance import SUPERSEDED_DIRECTORY

COUNT_METRICS = ("tp", "fn", "fp", "tn", "undetermined")
_OTHER_METRICS = (
    "auc", "accuracy", "sensitivity", "specificity", "precision", "f1", *COUNT_METRICS,
    "published_protocol_accuracy", "udder_iou", "eye_iou", "miou",
)  # fmt: skip
_LOWER_IS_BETTER = ("seconds_per_frame", "fp", "fn", "undetermined")
_LEAK_NOTE = "Not sound, and so ranked last: its audit found a leak."

log = logging.getLogger("mastiframe")


def to_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the rows of `frame` as plain Python values, with None for NaN."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


class Comparison(list[dict[str, Any]]):
    """One dict for each run, from best to worst, with the columns of `comparison.csv`.

    Attributes:
        metrics: The names of the metrics. The first ranks the runs.
        settings: The keys that vary between the runs, apart from `seed`.
        summary: The DataFrame of `summary.csv`: each combination of `settings`, over its seeds.
    """

    def __init__(self, runs: pd.DataFrame, settings: list[str], metrics: list[str]) -> None:
        self.settings, self.metrics = settings, metrics
        runs["group"] = runs.groupby(settings, sort=False).ngroup() if settings else 0
        is_lower_better = metrics[0] in _LOWER_IS_BETTER
        named = runs.assign(**{metrics[0]: runs["value"]})
        summary = summarize_seeds(named, settings, metrics, is_lower_better)
        grouped = runs.drop_duplicates(["group", "seed"]).groupby("group")
        self._names = dict(zip(runs["directory"], runs["run"], strict=True))
        self._directories = grouped["directory"].agg(list)[summary.index].tolist()
        columns = {"seeds": "seeds", metrics[0]: "mean", f"{metrics[0]}_sd": "sd"}
        runs = runs.join(summary[list(columns)].rename(columns=columns), on="group")
        self.summary = summary.reset_index(drop=True)
        super().__init__(to_records(runs.drop(columns=["group", "directory"])))

    def to_frame(self) -> pd.DataFrame:
        """Return one row for each run."""
        return pd.DataFrame(self).fillna(np.nan)

    def __repr__(self) -> str:
        best = f"{self.metrics[0]} {self[0]['value']:.3f}, {self[0]['run']}"
        return f"<Comparison of {len(self)} runs; best: {best}>"

    def read_galleries(self) -> dict[str, MaskGallery]:
        """Return the masks of each row of `summary` that has them, by the name of its best run."""
        galleries = ((self._names[paths[0]], read_gallery(paths[0])) for paths in self._directories)
        return {name: gallery for name, gallery in galleries if gallery}

    def iterate_scores(self) -> Iterator[tuple[dict[str, Any], Any, Any]]:
        """Yield each row of `summary` that has predictions, with its seeds' scores and labels."""
        for row, directories in zip(to_records(self.summary), self._directories, strict=True):
            paths = [d / "predictions.csv" for d in directories if (d / "folds.csv").exists()]
            if runs := list(map(Predictions.read_csv, paths)):
                scores = np.concatenate([run.scores[run.is_scored] for run in runs])
                labels = np.concatenate([run.labels[np.nonzero(run.is_scored)[1]] for run in runs])
                yield row, scores, labels


def _read_metrics(roots: Sequence[Path]) -> dict[Path, dict[str, Any]]:
    paths = {
        path.resolve()
        for root in roots
        for path in root.rglob("metrics.json")
        if SUPERSEDED_DIRECTORY not in path.relative_to(root).parts
    }
    runs = {}
    for path in sorted(paths):
        is_nested = (path.parent.parent / model_store.DESCRIPTION_FILE).exists()
        if path.parent.suffix != ".partial" and not is_nested:
            try:
                runs[path.parent] = dict(json.loads(path.read_bytes()))
            except (ValueError, TypeError) as error:
                raise InputError(path, "is damaged; run that evaluation again") from error
    if not runs:
        raise UsageError(f"there is no metrics.json below {roots[0]}; run `evaluate` first")
    return runs


def compare_runs(roots: Sequence[Path], config: Config) -> Comparison:
    """Rank the runs below `roots` by `evaluation.metric`. Runs with a leak come last."""
    runs = _read_metrics(roots)
    metric = select_main_metric(runs.values(), config.evaluation.metric)
    ranked = [path for path in runs if runs[path].get(metric, {}).get("value") is not None]
    if not ranked:
        names = {name for metrics in runs.values() for name in metrics}
        raise UsageError(f"no run has the metric {metric}; {suggest_choice(metric, names)}")
    for directory in sorted(runs.keys() - set(ranked)):
        log.warning("%s has no %s, and was left out", directory, metric)
    sign = 1 if metric in _LOWER_IS_BETTER else -1
    ranked.sort(key=lambda path: (has_leaks(runs[path]), sign * runs[path][metric]["value"]))
    base = os.path.commonpath([directory.parent for directory in ranked])
    others = [n for n in _OTHER_METRICS if n != metric and any(n in runs[p] for p in ranked)]
    differences, rows = compute_run_differences(ranked, metric, config), []
    for directory, (difference, note) in zip(ranked, differences, strict=True):
        metrics = runs[directory]
        rows.append(
            {"run": directory.relative_to(base).as_posix(), "metric": metric}
            | {key: metrics[metric].get(key) for key in ("value", "low", "high")}
            | {"difference": difference["value"]}
            | {f"difference_{key}": difference[key] for key in ("low", "high")}
            | {name: metrics.get(name, {}).get("value") for name in others}
            | {"note": f"{_LEAK_NOTE} {note}".strip() if has_leaks(metrics) else note}
            | {"leaks": metrics.get("leaks", {}).get("value"), "directory": directory}
        )
    frame, settings = pd.DataFrame(rows), find_varied_settings(ranked)
    frame[[*others, "leaks"]] = frame[[*others, "leaks"]].apply(pd.to_numeric)
    settings = settings.rename(columns=lambda key: f"+{key}" if key in frame else key)
    return Comparison(frame.join(settings), list(settings.columns[:-1]), [metric, *others])
