"""One evaluation: the data set, its folds, the method, the baselines and the audit."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mastiframe.config import compatibility
from mastiframe.config.registry import create_components
from mastiframe.config.schema import Config
from mastiframe.domain.metrics import Metric, make_point_estimate
from mastiframe.domain.observations import Observation, Thumbnail
from mastiframe.errors import UsageError
from mastiframe.modeling.classification import baselines, cross_validation
from mastiframe.modeling.classification.case_metrics import audit_cases, compute_case_metrics
from mastiframe.modeling.classification.folds import Folds, make_cow_folds, make_folds
from mastiframe.modeling.classification.metrics import compute_metrics
from mastiframe.modeling.classification.predictions import Predictions
from mastiframe.modeling.classification.trainer import ClassifierTrainer
from mastiframe.modeling.datasets.dataset import Finding
from mastiframe.modeling.datasets.file_labels import DatasetPaths
from mastiframe.modeling.datasets.image_dataset import load_image_dataset
from mastiframe.modeling.datasets.table_dataset import load_table_dataset
from mastiframe.modeling.datasets.training_fingerprints import select_test_cases
from mastiframe.pipeline import model_store
from mastiframe.pipeline.classifier import store
from mastiframe.pipeline.measurement import Measurer
from mastiframe.pipeline.runner import compute_classifier_margins
from mastiframe.sdk.protocols import Explaining

_BASELINE_METRICS = ("accuracy", "sensitivity", "specificity", "auc", "r", "r2", "kappa")


@dataclass(frozen=True)
class Evaluation:
    folds: Folds
    predictions: Predictions
    fold_summaries: Sequence[cross_validation.FoldSummary] = ()
    held_out_models: Sequence[cross_validation.HeldOutModel] = ()
    """Those of the first repeat."""
    findings: Sequence[Finding] = ()
    metrics: dict[str, Any] = field(default_factory=dict)

    @property
    def held_out_model(self) -> cross_validation.HeldOutModel | None:
        return next(iter(self.held_out_models), None)


@contextmanager
def collect_warnings() -> Iterator[list[Finding]]:
    """Yield a list that on exit holds one finding for each distinct `UserWarning`."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        findings: list[Finding] = []
        yield findings
    texts = dict.fromkeys(str(warning.message).splitlines()[0] for warning in caught or ())
    findings += [Finding(f"The classifier warned: {text}") for text in texts]


def _summarize_grade_fits(result: Evaluation) -> Iterator[tuple[str, Metric]]:
    fits = [summary.grade_fits for summary in result.fold_summaries]
    for name in dict.fromkeys(name for fit in fits for name in fit):
        values = np.array([fit[name] for fit in fits if name in fit])
        sd = float(values.std(ddof=1)) if len(values) > 1 else None
        yield name, make_point_estimate(float(values.mean())) | {"sd": sd}


class Evaluator:
    """The constructor checks that the components of `config` fit together, and loads the data."""

    def __init__(self, paths: DatasetPaths, config: Config, model: Path | None = None) -> None:
        compatibility.check_compatibility(config)
        if compatibility.has_row_source(config) != paths.is_table:
            required = "camera files with labels" if paths.is_table else "a table, not a directory"
            raise UsageError(f"this method needs {required}; choose another experiment")
        create_components("rule", config.rule)
        self.config, self.model, self.trainer, self.stored = config, model, None, None
        if compatibility.is_classifier_used(config):
            if model and model_store.is_pipeline(model):
                self.stored = store.load_classifier(model, config)
            else:
                self.trainer = ClassifierTrainer(config)
        self.measurer = None if paths.is_table else Measurer(config, model)
        if self.measurer:
            kind = self.stored.kind if self.stored else None
            self.dataset = load_image_dataset(paths, config, self.measurer, kind)
        else:
            columns = self.stored.columns if self.stored else None
            self.dataset = load_table_dataset(paths, config, columns)

    def _predict_held_out(self, is_repeated: bool) -> Evaluation:
        dataset, config = self.dataset, self.config
        if self.trainer:
            folds = make_folds(dataset, config)
            folds = folds if is_repeated else folds.first_repeat
            return Evaluation(folds, *cross_validation.cross_validate(dataset, folds, config))
        # The method is not fitted, so only the baselines use these folds.
        folds = make_cow_folds(dataset, 5, 1, config.seed)
        if not (self.stored and self.model):
            return Evaluation(folds, cross_validation.apply_rules(dataset, folds, config))
        includes_seen = config.data.split == "all"
        test, findings = select_test_cases(dataset, self.model, self.stored.names, includes_seen)
        predictions = Predictions.make_empty(dataset, folds := folds.restrict_tests(test))
        result = cross_validation.predict_cases(self.stored, dataset, test, config)
        predictions.scores[0, test], predictions.verdicts[0, test] = result
        return Evaluation(folds, predictions, (), [(self.stored, test)], findings)

    def _predict_baselines(self, folds: Folds) -> Iterator[tuple[str, Predictions]]:
        """Yield the baselines that not every evaluation has."""
        dataset, config = self.dataset, self.config
        if background := baselines.predict_from_background(dataset, folds.first_repeat, config):
            yield "background", background
        if self.trainer and (name := config.evaluation.baseline):
            yield "baseline", baselines.predict_with_classifier(dataset, folds, config, name)
        if self.trainer and config.evaluation.published_protocol:
            yield "published_protocol", baselines.predict_published_protocol(dataset, config)

    def _compute_metrics(self, run: Predictions, grades: Any = None) -> dict[str, Metric]:
        settings = self.config.evaluation
        return compute_metrics(run, settings.draws, self.config.seed, settings.prevalence, grades)

    def evaluate(self, is_repeated: bool = True) -> Evaluation:
        """Score the method and its baselines. Unless `is_repeated`, use only the first repeat."""
        dataset, config = self.dataset, self.config
        with collect_warnings() as warning_findings:
            result = self._predict_held_out(is_repeated)
            stump, column, rule = baselines.predict_one_rule(dataset, result.folds.first_repeat)
            majority = baselines.predict_majority(dataset, result.folds.first_repeat)
            runs = [("majority", majority), ("one_rule", stump)]
            runs += self._predict_baselines(result.folds)
        is_graded = result.held_out_model and result.held_out_model[0].graded
        grades = dataset.grades if is_graded else None
        metrics = self._compute_metrics(result.predictions, grades)
        metrics.update(_summarize_grade_fits(result))
        for prefix, run in runs:
            baseline = self._compute_metrics(run, grades if prefix == "baseline" else None)
            names = (n for n in _BASELINE_METRICS if baseline.get(n, {}).get("value") is not None)
            metrics |= {f"{prefix}_{name}": baseline[name] for name in names}
        fold_kind = config.folds.kind if self.trainer else None
        findings = [*dataset.findings, *result.findings, *warning_findings]
        findings += baselines.find_confounders(dataset, metrics, config.seed, fold_kind)
        findings += baselines.audit_metrics(metrics, column, rule, dataset.is_table)
        if windows := dataset.case_windows:
            draws = config.evaluation.draws
            metrics |= compute_case_metrics(result.predictions, windows, draws, config.seed)
            findings += audit_cases(windows, dataset.labels)
        per_cow = {"per_cow": self._compute_metrics(result.predictions.aggregate_by_cow())}
        counts = self.count_findings(findings)
        return replace(result, findings=findings, metrics=metrics | counts | per_cow)

    def count_findings(self, findings: Sequence[Finding]) -> dict[str, Metric]:
        """Return the counts of unused inputs and of leaks, as in `metrics.json`."""
        counts = {**self.dataset.counts, "leaks": sum(finding.is_leak for finding in findings)}
        return {name: make_point_estimate(count) for name, count in counts.items()}

    def compute_attention(self, result: Evaluation) -> list[tuple[Observation, Thumbnail]]:
        """Return an attention map for each of the `evaluation.explained` highest-scoring cases."""
        measurer, dataset = self.measurer, self.dataset
        if not (result.held_out_model and measurer and isinstance(measurer.extractor, Explaining)):
            return []
        fitted, test = result.held_out_model
        indices = np.flatnonzero(test & dataset.is_usable)
        order = np.argsort(-result.predictions.scores[0, indices])
        cases = [dataset.get_observations()[i] for i in indices[order]]
        score = partial(compute_classifier_margins, fitted, dataset.features.names)
        return [
            (case, thumbnail)
            for case in cases[: self.config.evaluation.explained]
            for thumbnail in measurer.render_attention(case.files, score)
        ]
