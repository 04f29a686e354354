"""Exporters for scikit-learn's binary classifiers and ridge regression."""

import json
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, get_args

import numpy as np

from mastiframe.domain.predictors import (
    DenseNetwork,
    GaussianBayes,
    KernelMachine,
    NearestNeighbors,
    TreeEnsemble,
)
from mastiframe.domain.predictors.base import Array, Predictor, check_array, round_down_to_float32
from mastiframe.domain.predictors.instances import NEIGHBOR_OPTIONS, Kernel
from mastiframe.domain.predictors.trees import Tree, check_topology
from mastiframe.pipeline.classifier.skops_archive import StoredObject, get_type_name

_TREE_TYPES = ("sklearn.DecisionTreeClassifier", "sklearn.ExtraTreeClassifier")


def _export_linear(estimator: Any, is_probability: bool = True) -> Predictor:
    return DenseNetwork.from_layers(
        [np.append(estimator.coef_, estimator.intercept_)[:, None]],
        output_activation="logistic" if is_probability else "identity",
        is_probability=is_probability,
    )


def _export_perceptron(estimator: Any) -> Predictor:
    return DenseNetwork.from_layers(
        [np.vstack(pair) for pair in zip(estimator.coefs_, estimator.intercepts_, strict=True)],
        activation=estimator.activation,
        output_activation=estimator.out_activation_,
    )


def _export_bayes(estimator: Any) -> Predictor:
    priors = estimator.class_prior_ * 1.0  # The user's priors may be integers.
    return GaussianBayes(priors=priors, means=estimator.theta_, variances=estimator.var_)


def _export_svm(estimator: Any) -> Predictor | None:
    if estimator.kernel not in get_args(Kernel):
        return None
    platt: dict[str, Any] = {"is_probability": getattr(estimator, "probability", False) is True}
    if platt["is_probability"]:
        # libsvm fits the negative class's probability to the negated margin.
        platt.update(platt_slope=-estimator._probA.item(), platt_intercept=estimator._probB.item())
    return KernelMachine(
        support_vectors=estimator.support_vectors_,
        coefficients=estimator.dual_coef_.ravel(),
        intercept=estimator.intercept_.item(),
        kernel=estimator.kernel,
        gamma=float(estimator._gamma),
        coef0=float(estimator.coef0),
        degree=int(estimator.degree),
        **platt,
    )


def _export_neighbors(estimator: Any) -> Predictor | None:
    options = {name: getattr(estimator, name) for name in NEIGHBOR_OPTIONS}
    try:
        json.dumps(options)
    except TypeError:  # A plugin has passed a function or an array.
        return None
    return NearestNeighbors(training_rows=estimator._fit_X, labels=estimator._y, options=options)


def read_stored_nodes(tree: StoredObject) -> Any:
    """Give the pickled state of a `Tree` the attribute names of the live object."""
    return SimpleNamespace(
        children_left=tree.nodes["left_child"],
        children_right=tree.nodes["right_child"],
        feature=tree.nodes["feature"],
        threshold=tree.nodes["threshold"],
        value=tree.values,
    )


def _export_tree(estimator: Any, get_values: Callable[[Array], Array]) -> Tree:
    """`get_values` maps the nodes' class fractions to their values."""
    nodes = estimator.tree_
    nodes = read_stored_nodes(nodes) if isinstance(nodes, StoredObject) else nodes
    topology = nodes.children_left, nodes.children_right, nodes.feature
    check_topology(*topology, estimator.n_features_in_)
    check_array("a tree's values", nodes.value, (len(nodes.feature), 1, 2))
    rounded = round_down_to_float32(nodes.threshold)
    return Tree(*topology, rounded, get_values(nodes.value[:, 0]), np.zeros(len(rounded), bool))


def _average_trees(estimators: list[Any]) -> Predictor:
    trees = [_export_tree(tree, lambda fractions: fractions[:, 1]) for tree in estimators]
    return TreeEnsemble.from_trees(trees, divisor=len(trees))


def _weigh_votes(weight: float, fractions: Array) -> Array:
    return np.where(fractions[:, 1] > fractions[:, 0], weight, -weight)


def _export_adaboost(estimator: Any) -> Predictor | None:
    if any(get_type_name(tree) not in _TREE_TYPES for tree in estimator.estimators_):
        return None
    weights = estimator.estimator_weights_  # Padded with zeros if boosting stopped early.
    trees = [
        _export_tree(tree, partial(_weigh_votes, weights[index]))
        for index, tree in enumerate(estimator.estimators_)
    ]
    divisor = float(weights.sum()) / 2
    return TreeEnsemble.from_trees(trees, divisor=divisor, output_activation="logistic")


EXPORTERS: dict[str, Callable[[Any], Predictor | None]] = {
    "sklearn.AdaBoostClassifier": _export_adaboost,
    "sklearn.DecisionTreeClassifier": lambda tree: _average_trees([tree]),
    "sklearn.ExtraTreesClassifier": lambda forest: _average_trees(forest.estimators_),
    "sklearn.GaussianNB": _export_bayes,
    "sklearn.KNeighborsClassifier": _export_neighbors,
    "sklearn.LinearDiscriminantAnalysis": _export_linear,
    "sklearn.LogisticRegression": _export_linear,
    "sklearn.MLPClassifier": _export_perceptron,
    "sklearn.RandomForestClassifier": lambda forest: _average_trees(forest.estimators_),
    "sklearn.RidgeCV": partial(_export_linear, is_probability=False),
    "sklearn.SVC": _export_svm,
}
