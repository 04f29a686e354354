"""Training a pipeline on a whole data set, into a model directory."""

import json
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mastiframe.config.registry import STAGES
from mastiframe.config.schema import Config
from mastiframe.errors import UsageError
from mastiframe.io.writers import format_yaml, write_files
from mastiframe.modeling.classification.cross_validation import get_rule_section
from mastiframe.modeling.classification.evaluator import Evaluator, collect_warnings
from mastiframe.modeling.datasets.dataset import log_audit
from mastiframe.modeling.datasets.training_fingerprints import HASH_FILE, serialize_hashes
from mastiframe.pipeline import model_store
from mastiframe.pipeline.classifier import store
from mastiframe.sdk.protocols import Stored


class TrainedPipeline(NamedTuple):
    directory: Path
    """The staging directory, which holds every file of the model but its card."""
    config: Config
    labels: Any
    metrics: Mapping[str, Any]


def train_pipeline(evaluator: Evaluator, open_directory: Callable[[], Path]) -> TrainedPipeline:
    """Fit the classifier, and write the model into the directory that `open_directory` returns."""
    config, dataset, measurer = evaluator.config, evaluator.dataset, evaluator.measurer
    if evaluator.trainer is None:
        raise UsageError("nothing in this method learns; choose a classifier, and rule=threshold")
    validation = evaluator.evaluate(is_repeated=False) if config.fit.validate else None
    metrics = validation.metrics if validation else evaluator.count_findings(dataset.findings)
    with collect_warnings() as warning_findings:
        fitted = evaluator.trainer.fit(dataset.select_training_set(), dataset.features)
    audit_text = log_audit([*(validation or dataset).findings, *warning_findings])
    # A table need not have the columns that the selector dropped.
    fitted.columns = dataset.columns
    required = {fitted.get_source_column(index) for index in range(len(fitted.names))}
    is_traceable = required <= set(dataset.columns)
    fitted.columns = [name for name in dataset.columns if name in required or not is_traceable]
    stored_config = config.replace_fields(rule=get_rule_section(config, fitted))
    files = {
        **store.serialize_classifier(fitted, config),
        HASH_FILE: serialize_hashes(dataset, fitted.names),
        model_store.DESCRIPTION_FILE: model_store.serialize_description(stored_config, STAGES),
        "config.yaml": format_yaml(config.to_dict()),
        "audit.txt": audit_text,
        "metrics.json": json.dumps(metrics, indent=2) + "\n",
    }
    write_files(directory := open_directory(), files)
    if measurer:
        weights = model_store.find_segmenter_directory(measurer.segmenter, config, evaluator.model)
        if weights:
            destination = directory / model_store.SEGMENTER_DIRECTORY
            shutil.copytree(weights, destination, dirs_exist_ok=True)
        if isinstance(measurer.extractor, Stored):
            measurer.extractor.save(directory)
    return TrainedPipeline(directory, stored_config, dataset.labels[dataset.is_usable], metrics)
