"""Train, store and reload every scikit-learn classifier, regressor and transformer.

python benchmarks/sklearn_estimators.py

Each has its default settings, but for those in `build_required_settings`. The rows are synthetic.
"""

import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators

import mastiframe
from mastiframe.config.overrides import compose_config
from mastiframe.domain.features import Features
from mastiframe.io.writers import write_files
from mastiframe.modeling.classification.trainer import ClassifierTrainer
from mastiframe.modeling.datasets.training_set import TrainingSet
from mastiframe.pipeline.classifier import store


def build_required_settings(name: str) -> dict[str, Any]:
    """Return the settings that have no default, or whose default cannot suit four features."""
    inner = Ridge() if "Regressor" in name else LogisticRegression()
    if name.startswith(("Stacking", "Voting")):
        return {
            "estimators": [("a", inner), ("b", Ridge() if "Regressor" in name else GaussianNB())]
        }
    prefixes = ("OneVs", "Output", "MultiOutput", "RFE", "SelectFrom", "Self", "Sequential")
    if name.startswith((*prefixes, "Fixed", "Tuned")) or name.endswith("Chain"):
        return {"estimator": inner}
    return {
        "ColumnTransformer": {"transformers": [("a", StandardScaler(), [0, 1])]},
        "FeatureUnion": {"transformer_list": [("a", StandardScaler())]},
        "RadiusNeighborsClassifier": {"radius": 5},
        "RadiusNeighborsRegressor": {"radius": 5},
        "SkewedChi2Sampler": {"skewedness": 10},
        "SparseCoder": {"dictionary": np.eye(4)},
        **{key: {"n_components": 1} for key in ("CCA", "PLSCanonical", "PLSSVD")},
        **{f"{key}RandomProjection": {"n_components": 3} for key in ("Gaussian", "Sparse")},
    }.get(name, {})


def run_round_trip(group: str, estimator: Any) -> None:
    """Raise `MastiframeError` if `estimator` is refused, and `AssertionError` if it changes."""
    labels = (np.arange(160) % 3 == 0).astype(int)
    rows = np.random.default_rng(0).normal(size=(160, 4)) + labels[:, None]
    features = Features(tuple("abcd"), rows)
    mastiframe.register(group, "subject", estimator)
    config = compose_config(["classifier=logistic_regression"])
    config = config.replace_fields(**{group: {"name": "subject"}})
    training_set = TrainingSet(rows[:120], labels[:120], np.arange(120))
    fitted = ClassifierTrainer(config).fit(training_set, features)
    expected = fitted.score_features(features)[0]
    with tempfile.TemporaryDirectory() as directory:
        write_files(Path(directory), store.serialize_classifier(fitted, config))
        actual = store.load_classifier(Path(directory), config).score_features(features)[0]
    assert np.isfinite(expected).all() and np.allclose(actual, expected, atol=1e-6)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for kind in ("classifier", "regressor", "transformer"):
        counts: Counter[str] = Counter()
        for name, cls in all_estimators(kind):
            try:
                estimator = cls(**build_required_settings(name))
                run_round_trip("selector" if kind == "transformer" else "classifier", estimator)
                counts["reloaded"] += 1
            except mastiframe.MastiframeError as error:
                counts["refused"] += 1
                print(f"  {name}: {str(error)[:170]}", flush=True)
        print(f"{kind}: {counts['reloaded']} of {counts.total()} score alike after reloading")
