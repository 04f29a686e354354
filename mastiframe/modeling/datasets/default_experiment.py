"""The default experiment for labeled data."""

from collections.abc import Collection
from pathlib import Path

from mastiframe.config.overrides import get_group_choices, has_installed_experiment
from mastiframe.config.schema import Config
from mastiframe.modeling.datasets.file_labels import DatasetPaths
from mastiframe.pipeline import model_store


def compose_for_dataset(
    paths: DatasetPaths, overrides: Collection[str], model: Path | None
) -> Config:
    """Compose `overrides`, with the experiment that suits `paths` unless they choose one."""
    choices = get_group_choices(overrides)
    # An experiment from a `config_dir` builds on the table experiment.
    is_chosen = has_installed_experiment(overrides) if paths.is_table else "experiment" in choices
    if not is_chosen and not model_store.is_pipeline(model):
        if paths.is_table:
            overrides = ["experiment=table", *overrides]
        elif paths.has_labels and "classifier" not in choices:
            overrides = ["experiment=temperatures", *overrides]
    return model_store.compose_with_model(overrides, model)
