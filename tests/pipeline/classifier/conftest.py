import tarfile
from pathlib import Path

import numpy as np
import pytest

from mastiframe.config import registry
from mastiframe.config.overrides import compose_config
from mastiframe.domain.features import Features
from mastiframe.io.writers import write_files
from mastiframe.modeling.datasets.training_set import TrainingSet
from mastiframe.pipeline.classifier import store as classifier_store


@pytest.fixture(scope="session")
def format_1(tmp_path_factory):
    """The extracted output of `make_format_1.py`."""
    directory = tmp_path_factory.mktemp("format-1")
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(directory, filter="data")
    return directory


@pytest.fixture(autouse=True)
def isolated_registry(monkeypatch):
    monkeypatch.setattr(registry, "_from_python", {})


@pytest.fixture
def store_classifier(tmp_path):
    """Fit on three features and store in `tmp_path`. Return the fitted stage and its config."""

    def fit_and_store(overrides, dtype=float):
        from mastiframe.modeling.classification.trainer import ClassifierTrainer

        rng, labels = np.random.default_rng(0), (np.arange(150) % 3 == 0).astype(int)
        rows = rng.normal(size=(150, 3)) + labels[:, None]
        rows[:, 2] = np.arange(150) // 2 % 3  # Discrete, so that there are ties and exact zeros.
        rows, config = rows.astype(dtype), compose_config(f"classifier={overrides}".split())
        training_set = TrainingSet(rows, labels, np.arange(150))
        fitted = ClassifierTrainer(config).fit(training_set, Features(("a", "b", "c"), rows))
        write_files(tmp_path, classifier_store.serialize_classifier(fitted, config))
        return fitted, config

    return fit_and_store
