"""The exporter for XGBoost, which reads the library's documented model schema."""

import json
from math import isnan
from typing import Any

import numpy as np

from mastiframe.domain.predictors import DenseNetwork, TreeEnsemble
from mastiframe.domain.predictors.base import Predictor, check_array, check_condition
from mastiframe.domain.predictors.trees import LEAF, Tree, check_topology
from mastiframe.pipeline.classifier.skops_archive import StoredObject
from mastiframe.pipeline.classifier.ubjson import decode_ubjson

_OBJECTIVES = {
    "logistic": ("binary:logistic", "reg:logistic"),
    "step": ("binary:hinge",),
    "exp": ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox"),
    "identity": (
        "binary:logitraw", "rank:map", "rank:ndcg", "rank:pairwise", "reg:absoluteerror",
        "reg:pseudohubererror", "reg:squarederror", "reg:squaredlogerror",
    ),
}  # fmt: skip
_OUTPUT_ACTIVATIONS = {name: key for key, names in _OBJECTIVES.items() for name in names}
_NODE_ARRAYS = (
    "left_children", "right_children", "parents", "split_indices", "split_conditions",
    "split_type", "default_left", "loss_changes", "sum_hessian",
)  # fmt: skip


def read_learner(booster: Any) -> dict[str, Any]:
    """Decode a live `Booster`, or the memory snapshot of a stored one, and check its indexes."""
    if isinstance(booster, StoredObject):
        learner = decode_ubjson(booster.handle)["Model"]["learner"]
    else:
        learner = decode_ubjson(booster.save_raw("ubj"))["learner"]
    sizes, model = learner["learner_model_param"], _get_model(learner)
    feature_count = int(sizes["num_feature"])
    output_count = max(int(sizes["num_class"]), int(sizes["num_target"]))
    if "trees" not in model:
        check_array("weights", model["weights"], ((feature_count + 1) * output_count,))
        return learner
    tree_count = len(model["trees"])
    check_condition(
        int(model["gbtree_model_param"]["num_trees"]) == len(model["tree_info"]) == tree_count
        and [tree["id"] for tree in model["trees"]] == list(range(tree_count))
        and all(0 <= index <= tree_count for index in model["iteration_indptr"])
        and all(0 <= output < output_count for output in model["tree_info"]),
        "the booster has a tree index or an output index out of range",
    )
    for tree in model["trees"]:
        _check_tree(tree, feature_count)
    return learner


def _get_model(learner: dict[str, Any]) -> dict[str, Any]:
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def _check_tree(tree: dict[str, Any], feature_count: int) -> None:
    node_count, right_children = int(tree["tree_param"]["num_nodes"]), tree["right_children"]
    for name in _NODE_ARRAYS:
        check_condition(len(tree[name]) == node_count, f"a tree's {name} has the wrong length")
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:  # A leaf's right child indexes its vector.
        right_children = np.where(tree["left_children"] == LEAF, LEAF, right_children)
    check_topology(tree["left_children"], right_children, tree["split_indices"], feature_count)
    parents = tree["parents"][1:]
    is_in_range = (parents >= 0) & (parents < np.arange(1, node_count))
    check_condition(is_in_range.all(), "a tree has a parent index out of range")


def _export_tree(tree: dict[str, Any], weight: float) -> Tree:
    conditions, is_leaf = tree["split_conditions"], tree["left_children"] == LEAF
    return Tree(
        tree["left_children"],
        tree["right_children"],
        tree["split_indices"],
        thresholds=np.nextafter(conditions, -np.inf),  # XGBoost's comparison is strict.
        values=np.where(is_leaf, conditions, 0) * np.float32(weight),
        missing_goes_left=tree["default_left"] != 0,
    )


def _get_base_margin(learner: dict[str, Any], output_activation: str) -> float:
    [base_score] = np.array(json.loads(learner["learner_model_param"]["base_score"]), "f4").flat
    if output_activation == "logistic":
        return float(-np.log(1 / base_score - 1))
    return float(np.log(base_score) if output_activation == "exp" else base_score)


def export_classifier(estimator: Any) -> Predictor | None:
    is_stored = isinstance(estimator, StoredObject)
    learner = read_learner(estimator._Booster if is_stored else estimator.get_booster())
    model, activation = _get_model(learner), _OUTPUT_ACTIVATIONS.get(learner["objective"]["name"])
    if activation is None or "best_iteration" in learner["attributes"] or model.get("trees") == []:
        return None
    if any(tree["split_type"].any() for tree in model.get("trees", ())):  # Categorical splits.
        return None
    offset, missing = _get_base_margin(learner, activation), estimator.missing
    missing_value = None if missing is None or isnan(missing) else float(missing)
    settings = {"output_activation": activation, "missing_value": missing_value}
    if "trees" not in model:
        layer = model["weights"].astype(float)[:, None]
        layer[-1] += offset
        return DenseNetwork.from_layers([layer], **settings)
    weights = model.get("weight_drop", learner["gradient_booster"].get("weight_drop"))
    weights = np.ones(len(model["trees"])) if weights is None else weights
    trees = [_export_tree(*pair) for pair in zip(model["trees"], weights, strict=True)]
    return TreeEnsemble.from_trees(trees, offset=offset, **settings)
