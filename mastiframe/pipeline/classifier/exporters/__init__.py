"""Convert a fitted estimator to a `Predictor`.

An exporter reads attributes only. It therefore takes either a live estimator or the
`StoredObject` that was decoded from a skops archive, and needs none of the training libraries.
It returns None if the estimator's settings have no array form.
"""

from collections.abc import Callable
from typing import Any

from mastiframe.config.registry import RegisteredComponent
from mastiframe.domain.predictors.base import Predictor
from mastiframe.pipeline.classifier.exporters import scikit_learn, xgboost
from mastiframe.pipeline.classifier.skops_archive import get_type_name

_EXPORTERS = scikit_learn.EXPORTERS | {"xgboost.XGBClassifier": xgboost.export_classifier}


def find_exporter(
    type_name: str, component: RegisteredComponent
) -> Callable[[Any], Predictor | None] | None:
    """Look among the libraries' types, then for a static `export_predictor` on `component`.

    A subclass may predict differently, so it inherits no exporter.
    """
    if type_name not in _EXPORTERS and get_type_name(factory := component.load()) == type_name:
        return vars(factory).get("export_predictor")
    return _EXPORTERS.get(type_name)
