"""`evaluate`: a method against labels, or a segmenter against outlines."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mastiframe.api.datasets import add_thermal_table, describe_job
from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.api.notification import report_finished_run
from mastiframe.config.schema import Config
from mastiframe.io import writers
from mastiframe.io.output_lock import lock_output
from mastiframe.io.paths import PathLike
from mastiframe.io.tables.data_frames import FIRST_LINE, is_data_frame, parse_inputs
from mastiframe.modeling.datasets.dataset import log_audit
from mastiframe.modeling.datasets.default_experiment import compose_for_dataset
from mastiframe.modeling.datasets.file_labels import DatasetPaths
from mastiframe.modeling.segmentation.gallery import GALLERY_FILE
from mastiframe.pipeline import model_store, provenance
from mastiframe.reporting.evaluation_result import EvaluationResult
from mastiframe.reporting.html import render_template

OUTPUTS = ("metrics.json", "predictions.csv", "report.html", "config.yaml", provenance.RUN_FILE)
_METHOD_OUTPUTS = ("folds.csv", "audit.txt", "importance.csv")
_Outputs = tuple[EvaluationResult, dict[str, str | bytes]]
"""The result, and the content of each file."""


def _evaluate_segmenter(paths: Sequence[Path], config: Config, model: Path | None) -> _Outputs:
    from mastiframe.modeling.segmentation.evaluation import score_segmenter
    from mastiframe.reporting.mask_gallery import render_mask_gallery

    result, settings = score_segmenter(paths, config, model), writers.format_yaml(config.to_dict())
    galleries = [render_mask_gallery({"Prediction": g}) for g in (result.sample, result.worst)]
    page = render_template(
        "outlines.jinja", **result._asdict(), galleries=galleries, settings=settings
    )
    return EvaluationResult(result.metrics, result.rows), {
        "predictions.csv": writers.format_csv(result.columns, result.rows),
        "report.html": page,
        GALLERY_FILE: result.sample.serialize_npz(),
    }


def _evaluate_method(
    paths: DatasetPaths, config: Config, model: Path | None, writes_files: bool
) -> _Outputs:
    from mastiframe.modeling.classification.charts import collect_charts
    from mastiframe.modeling.classification.evaluator import Evaluator
    from mastiframe.modeling.classification.folds import format_folds_csv
    from mastiframe.modeling.classification.importance import Importance, compute_importance
    from mastiframe.modeling.classification.predictions import format_days
    from mastiframe.reporting.evaluation_report import render_evaluation_report

    paths.check_labels()
    result = (evaluator := Evaluator(paths, config, model)).evaluate()
    audit_text = log_audit(result.findings)
    dataset, columns = evaluator.dataset, result.predictions.to_columns()
    if dataset.is_table and dataset.days is not None:
        columns["day"] = format_days(dataset.days)[result.predictions.is_tested.nonzero()[1]]
    importance = compute_importance(dataset, result.held_out_models, config.seed)
    summary = EvaluationResult(result.metrics, columns, audit_text.splitlines(), importance)
    summary.charts = charts = collect_charts(evaluator, result)
    if not writes_files:
        return summary, {}
    attention = evaluator.compute_attention(result)
    page = render_evaluation_report(result, dataset, config, attention, importance, charts)
    return summary, {
        "predictions.csv": writers.format_csv_columns(columns),
        "report.html": page,
        "folds.csv": format_folds_csv(result.folds, dataset),
        "importance.csv": writers.format_csv(
            Importance._fields, map(Importance._asdict, importance)
        ),
        "audit.txt": audit_text,
    }


@expand_overrides
@lock_output
def evaluate(
    data: Any,
    out: PathLike | None = None,
    *,
    model: PathLike | None = None,
    manifest: PathLike | None = None,
    events: Any = None,
    herd: PathLike | None = None,
    overrides: Overrides = (),
    overwrite: bool = False,
) -> EvaluationResult:
    """Cross-validate a method on labeled data, or score a saved `model` on cows it has not seen.

    Args:
        data: Tables, as paths or DataFrames, which are joined by cow and date; or camera files
            with labels; or outlines, which score a segmenter.
        out: A directory for the report and the other files.
        model: A directory that `train` wrote, or `shipped`.
        manifest: A sheet that names each camera file's cow.
        events: A case list with a cow and a date, as a path or a DataFrame. It labels the tables.
        herd: A herd file whose thermal readings are joined to the tables.
        overrides: Settings, such as `["classifier=lda"]`.
        overwrite: Whether to replace earlier results in `out`.

    Returns:
        A dict of each metric's `value`, `low` and `high`, with `to_frame()`, `predictions`,
        `importance`, `audit` and plots.

    Raises:
        UsageError: A setting is invalid, or the data does not suit the method.
        InputError: A table cannot be read.
    """
    inputs, model_directory = parse_inputs(data), model_store.locate_model(model)
    paths = DatasetPaths.from_paths(inputs, manifest, events)
    config = compose_for_dataset(paths, overrides, model_directory)
    config = config.replace_fields(model=None if model is None else str(model))
    if out is not None:
        file_names = OUTPUTS + (_METHOD_OUTPUTS if paths.has_labels else (GALLERY_FILE,))
        writers.check_output_paths(Path(out), file_names, overwrite)
    paths = add_thermal_table(paths, herd, config)
    if config.data.outlines or not (paths.has_labels or config.classifier):
        result, files = _evaluate_segmenter(paths.directories, config, model_directory)
    else:
        result, files = _evaluate_method(paths, config, model_directory, out is not None)
    if is_data_frame(data):
        lines = result.predictions["case"].str.removeprefix("line ").to_numpy(int)
        result.prediction_index = data.index[lines - FIRST_LINE]
    if out is not None:
        job = describe_job("evaluate", [*inputs, model_directory], paths, overrides)
        files["config.yaml"] = writers.format_yaml(config.to_dict())
        files["metrics.json"] = json.dumps(result, indent=2) + "\n"
        files[provenance.RUN_FILE] = provenance.serialize_run(job, config.seed)
        writers.write_run(Path(out), files)
        report_finished_run("evaluate", out, config)
    return result
