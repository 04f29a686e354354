"""One MLflow run for each finished run: its settings and metrics, but no file or cow."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # read on import

from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

from mastiframe import FinishedRun, __version__


def _flatten_mapping(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        name = prefix + re.sub(r"[^\w -]", "_", str(key))  # what MLflow allows
        if isinstance(value, dict):
            yield from _flatten_mapping(value, f"{name}.")
        else:
            yield name, value


def record_run(run: FinishedRun, tracking_uri: str) -> None:
    """Add `run` to the experiment `MLFLOW_EXPERIMENT_NAME`, by default `mastiframe`."""
    client, name = (
        MlflowClient(tracking_uri),
        os.environ.get("MLFLOW_EXPERIMENT_NAME", "mastiframe"),
    )
    with suppress(MlflowException):  # it exists, perhaps through a parallel job
        client.create_experiment(name)
    experiment: Any = client.get_experiment_by_name(name)
    tags = {"verb": run.verb, "directory": str(run.directory.absolute()), "version": __version__}
    record = client.create_run(experiment.experiment_id, tags=tags, run_name=run.directory.name)
    timestamp_ms = int(time.time() * 1000)
    metrics = [
        Metric(key.removesuffix(".value"), value, timestamp_ms, 0)
        for key, value in _flatten_mapping(run.metrics)
        if isinstance(value, int | float)
    ]
    parameters = [Param(key, str(value)) for key, value in _flatten_mapping(run.config)]
    client.log_batch(record.info.run_id, metrics, parameters)
    client.set_terminated(record.info.run_id)
