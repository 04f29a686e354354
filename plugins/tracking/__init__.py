"""Records finished runs in MLflow, if `MASTIFRAME_MLFLOW_URI` names a tracking store.

The store is not a config key, so that a config from someone else cannot redirect the results.
"""

import os

from mastiframe import FinishedRun, hookimpl


@hookimpl
def mastiframe_run_finished(run: FinishedRun) -> None:
    if run.verb != "screen" and (tracking_uri := os.environ.get("MASTIFRAME_MLFLOW_URI")):
        from .mlflow_store import record_run

        record_run(run, tracking_uri)
