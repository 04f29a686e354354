"""Check the content of a skops archive, since skops checks only its types.

Compiled code follows stored indexes without bounds checks, and a few estimators treat a stored
string as a method name or a path.
"""

import io
from collections.abc import Callable
from itertools import chain

import numpy as np

from mastiframe.domain.predictors.base import check_array, check_condition
from mastiframe.domain.predictors.trees import LEAF, check_topology
from mastiframe.pipeline.classifier.exporters.scikit_learn import read_stored_nodes
from mastiframe.pipeline.classifier.exporters.xgboost import read_learner
from mastiframe.pipeline.classifier.skops_archive import Node, SkopsArchive, get_node_type_name

_COMPILED_MODULES = (
    "sklearn._loss._loss",
    "sklearn.metrics._dist_metrics",
    "sklearn.neighbors._ball_tree",
    "sklearn.neighbors._kd_tree",
)
_RESPONSE_METHODS = (None, "auto", "decision_function", "predict", "predict_proba", "drop")
_ALLOWED_VALUES = {
    **dict.fromkeys(("response_method", "_response_method"), _RESPONSE_METHODS),
    **dict.fromkeys(("stack_method", "stack_method_"), _RESPONSE_METHODS),
    "input": ("content",),  # A text vectorizer can open files.
    "memory": (None,),  # A joblib cache holds pickles.
}


def _check_library_object(archive: SkopsArchive, node: Node) -> None:
    """Require state that is a dict of attributes, so that `_ALLOWED_VALUES` cannot be bypassed."""
    state = node.get("content")
    if node["__module__"].startswith(_COMPILED_MODULES) or state is None:
        return
    if state["__loader__"] == "JsonNode" and state["content"] in ("null", "{}"):
        return
    check_condition(
        (node["__loader__"], state["__loader__"]) == ("ObjectNode", "DictNode"),
        f"the state of {get_node_type_name(node)} is not a dict of attributes",
    )
    for name in _ALLOWED_VALUES.keys() & state["content"].keys():
        value = archive.decode_node(state["content"][name])
        for item in value if isinstance(value, list) else [value]:
            check_condition(item in _ALLOWED_VALUES[name], f"{name}={item!r} is not allowed")


def _check_sparse_matrix(archive: SkopsArchive, node: Node, feature_count: int) -> None:
    from scipy.sparse import load_npz

    matrix = load_npz(io.BytesIO(archive.archive.read(node["file"])))
    if hasattr(matrix, "check_format"):  # The other formats are checked on construction.
        matrix.check_format(full_check=True)


def _check_tree(archive: SkopsArchive, node: Node, feature_count: int) -> None:
    tree = archive.decode_node(node)
    nodes = read_stored_nodes(tree)
    feature_count = min(feature_count, int(archive.decode_node(node["__reduce__"]["args"])[0]))
    check_topology(nodes.children_left, nodes.children_right, nodes.feature, feature_count)
    check_condition(tree.node_count == len(tree.nodes), "a tree's node_count is incorrect")


def _check_histogram_tree(archive: SkopsArchive, node: Node, feature_count: int) -> None:
    tree = archive.decode_node(node)
    nodes = tree.nodes
    left_children, right_children = (
        np.where(nodes["is_leaf"], LEAF, nodes[side].astype(np.int64)) for side in ("left", "right")
    )
    check_topology(left_children, right_children, nodes["feature_idx"], feature_count)
    bitsets = nodes["bitset_idx"][nodes["is_categorical"] != 0]
    check_condition((bitsets < len(tree.raw_left_cat_bitsets)).all(), "a bitset index out of range")


def _check_histogram_boosting(archive: SkopsArchive, node: Node, feature_count: int) -> None:
    model = archive.decode_node(node)
    for tree in chain.from_iterable(getattr(model, "_predictors", ())):
        features = tree.nodes["feature_idx"][tree.nodes["is_categorical"] != 0]
        is_categorical = model._bin_mapper.is_categorical_.reshape(model.n_features_in_)
        check_condition(is_categorical[features].all(), "a numeric feature has a categorical split")


def _check_gradient_boosting(archive: SkopsArchive, node: Node, feature_count: int) -> None:
    """Its compiled loop bypasses each tree's own input validation."""
    model = archive.decode_node(node)
    for stage in getattr(model, "estimators_", ()):
        widths = [tree.n_features_in_ for tree in stage]
        check_condition(widths == [model.n_features_in_], "a boosting stage is not one binary tree")


def _check_minkowski(archive: SkopsArchive, node: Node, feature_count: int) -> None:
    weights = archive.decode_node(node).state[1]
    check_condition(len(weights) in (0, feature_count), "a distance has the wrong weight count")


def _check_search_tree(archive: SkopsArchive, node: Node, feature_count: int) -> None:
    rows, row_indexes, nodes, bounds, *_ = archive.decode_node(node).state
    check_array("a search tree's row indexes", row_indexes, (len(rows),), "i")
    check_condition(
        ((row_indexes >= 0) & (row_indexes < len(rows))).all()
        and ((nodes["idx_start"] >= 0) & (nodes["idx_end"] <= len(rows))).all()
        and (2 * np.flatnonzero(nodes["is_leaf"] == 0) + 2 < len(nodes)).all()
        and bounds.shape[1:] == (len(nodes), rows.shape[1]),
        "a search tree has an index out of range",
    )


def _check_libsvm(archive: SkopsArchive, node: Node, feature_count: int) -> None:
    model = archive.decode_node(node)
    if not isinstance(getattr(model, "support_vectors_", None), np.ndarray):  # Unfitted or sparse.
        return
    vector_count, class_count = len(model.support_), len(model._n_support)
    if model.kernel != "precomputed" and isinstance(model.kernel, str):
        check_array(
            "support_vectors_", model.support_vectors_, (vector_count, model.n_features_in_)
        )
    check_array("_dual_coef_", model._dual_coef_, (class_count - 1, vector_count))
    check_array("_intercept_", model._intercept_, (class_count * (class_count - 1) // 2,))
    check_condition(
        model._n_support.min() >= 0
        and (not hasattr(model, "classes_") or model._n_support.sum() == vector_count),
        "_n_support does not sum to the number of support vectors",
    )


_CHECKS: dict[str, Callable[[SkopsArchive, Node, int], object]] = {
    "sklearn.Tree": _check_tree,
    "sklearn.GradientBoostingClassifier": _check_gradient_boosting,
    "sklearn.GradientBoostingRegressor": _check_gradient_boosting,
    "sklearn.HistGradientBoostingClassifier": _check_histogram_boosting,
    "sklearn.HistGradientBoostingRegressor": _check_histogram_boosting,
    "sklearn.MinkowskiDistance64": _check_minkowski,
    "sklearn.TreePredictor": _check_histogram_tree,
    **dict.fromkeys(("sklearn.BallTree", "sklearn.KDTree"), _check_search_tree),
    **{f"sklearn.{name}": _check_libsvm for name in ("NuSVC", "NuSVR", "SVC", "SVR")},
    "xgboost.Booster": lambda archive, node, _: read_learner(archive.decode_node(node)),
}
_LOADER_CHECKS = {"TreeNode": _check_tree, "SparseMatrixNode": _check_sparse_matrix}


def check_archive(archive: SkopsArchive, feature_count: int) -> None:
    """Raise `MalformedModelError` for an invalid index, method name or path in `archive`."""
    archive.check_references()
    for node, input_width in archive.iterate_nodes():
        loader = node["__loader__"]
        is_object = loader in ("ObjectNode", "ConstructorFromReduceNode")
        if is_object and get_node_type_name(node).startswith(("sklearn.", "imblearn.")):
            _check_library_object(archive, node)
        check = _LOADER_CHECKS.get(loader) or _CHECKS.get(get_node_type_name(node))
        if check and loader != "TypeNode":
            # Inside a pipeline, an estimator's input may be wider than the model's.
            check(archive, node, input_width or feature_count)
