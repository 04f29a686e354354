"""Decision trees, forests and boosted trees as one table of nodes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from mastiframe.domain.predictors.base import (
    ACTIVATIONS,
    Activation,
    Array,
    FiniteFloat,
    Predictor,
    check_array,
    check_condition,
    round_down_to_float32,
)

LEAF = -1
# (tree, row) pairs that descend together: few enough for the working arrays to stay in cache.
_BATCH_SIZE = 2**14
_LEVELS_PER_COMPACTION = 4
# With many rows, comparing whole columns at every upper split is faster than following each row.
_MIN_DENSE_ROW_COUNT, _DENSE_BATCH_SIZE, _DENSE_LEVEL_COUNT = 2**12, 2**16, 6


class Tree(NamedTuple):
    """One value per node. A row goes left if its feature, as float32, is at most the threshold."""

    left_children: Array
    right_children: Array
    features: Array
    thresholds: Array
    values: Array
    missing_goes_left: Array


def check_topology(
    left_children: Array, right_children: Array, features: Array, feature_count: int
) -> None:
    """Check one tree. Children follow their parent, so every descent ends at a leaf."""
    check_array("left_children", left_children, (None,), "i")
    node_count = len(left_children)
    check_array("right_children", right_children, (node_count,), "i")
    check_array("features", features, (node_count,), "i")
    check_condition(node_count, "a tree has no nodes")
    splits = np.flatnonzero((left_children != LEAF) | (right_children != LEAF))
    children = np.stack([left_children[splits], right_children[splits]])
    check_condition(
        ((children >= 0) & (children < node_count)).all(),
        f"a tree of {node_count} nodes has a child index out of range",
    )
    check_condition((children > splits).all(), "a tree has a cycle: a child precedes its parent")
    check_condition(np.bincount(children.ravel()).max(initial=0) < 2, "a tree node has two parents")
    check_condition(
        ((features[splits] >= 0) & (features[splits] < feature_count)).all(),
        f"a tree has a feature index out of range for {feature_count} features",
    )


class TreeEnsemble(Predictor, tag="tree_ensemble", frozen=True, kw_only=True):
    """The output is `output_activation((offset + sum of leaf values) / divisor)`.

    The node arrays concatenate those of each `Tree`, and child indexes are relative to its root.
    The sum is taken in tree order and in the dtype of `values`, as the training library does.
    A feature equal to `missing_value` follows `missing_goes_left` instead of the threshold.
    """

    node_counts: Array
    left_children: Array
    right_children: Array
    features: Array
    thresholds: Array
    values: Array
    missing_goes_left: Array
    missing_value: FiniteFloat | None = None
    offset: FiniteFloat = 0.0
    divisor: FiniteFloat = 1.0
    output_activation: Activation = "identity"

    @classmethod
    def from_trees(cls, trees: Sequence[Tree], **settings: Any) -> Self:
        """Concatenate `trees`, whose indexes must fit in int32. `settings` are the other fields.

        Raises `ValueError` if `trees` is empty, or the arrays of a tree differ in length.
        """
        check_condition(trees, "there are no trees")
        for tree in trees:
            check_condition(len(set(map(len, tree))) == 1, "a tree's arrays differ in length")
        columns: dict[str, Any] = {
            name: np.concatenate(arrays, dtype=np.int32 if arrays[0].dtype.kind == "i" else None)
            for name, arrays in zip(Tree._fields, zip(*trees, strict=True), strict=True)
        }
        node_counts = np.array([len(tree.values) for tree in trees])
        return cls(node_counts=node_counts, **columns, **settings)

    def validate(self, feature_count: int) -> None:
        check_array("node_counts", self.node_counts, (None,), "i")
        check_condition(min(self.node_counts, default=0) > 0, "node_counts is not positive")
        shape = (sum(self.node_counts.tolist()),)
        for name in ("left_children", "right_children", "features"):
            check_array(name, getattr(self, name), shape, "i")
        check_array("thresholds", self.thresholds, shape, finite=False)
        check_array("values", self.values, shape)
        check_array("missing_goes_left", self.missing_goes_left, shape, "b")
        for root, node_count in zip(self._roots, self.node_counts, strict=True):
            nodes = slice(root, root + node_count)
            children = self.left_children[nodes], self.right_children[nodes]
            check_topology(*children, self.features[nodes], feature_count)
        check_condition(self.divisor > 0, "divisor must be positive")

    @cached_property
    def _roots(self) -> Array:
        return np.cumsum(self.node_counts) - self.node_counts

    @cached_property
    def _float32_thresholds(self) -> Array:
        return round_down_to_float32(self.thresholds)

    @cached_property
    def _lookup_tables(self) -> tuple[Array, Array, Array]:
        """Successors at `2 * node + goes_right`, features and split flags. Leaves self-loop."""
        is_leaf = self.left_children == LEAF
        successors = np.column_stack([self.left_children, self.right_children]).astype(np.intp)
        successors += np.repeat(self._roots, self.node_counts)[:, None]
        successors[is_leaf] = np.flatnonzero(is_leaf)[:, None]
        return successors.ravel(), np.where(is_leaf, 0, self.features).astype(np.intp), ~is_leaf

    def _descend_trees(self, nodes: Array, rows: Array, row_offsets: Array) -> Array:
        """Move each node a few levels down. `row_offsets` index the flattened `rows`."""
        successors, features = self._lookup_tables[:2]
        # `validate` has checked every index, and mode="clip" is faster than checking again.
        for _ in range(_LEVELS_PER_COMPACTION):
            cells = features.take(nodes, mode="clip")
            cells += row_offsets
            inputs = rows.take(cells, mode="clip")
            goes_right = inputs > self._float32_thresholds.take(nodes, mode="clip")
            if self.missing_value is not None:
                is_missing = inputs == self.missing_value
                goes_right[is_missing] = ~self.missing_goes_left[nodes[is_missing]]
            nodes += nodes
            nodes += goes_right
            nodes = successors.take(nodes, mode="clip")
        return nodes

    def _find_leaves(self, nodes: Array, rows: Array, row_offsets: Array) -> Array:
        """Replace each of `nodes` with the leaf that its row reaches, and return `nodes`."""
        is_split = self._lookup_tables[2]
        pending = np.flatnonzero(is_split.take(nodes))
        while len(pending):
            reached = self._descend_trees(nodes.take(pending), rows, row_offsets.take(pending))
            nodes[pending] = reached
            pending = pending.compress(is_split.take(reached))
        return nodes

    def _evaluate_splits(
        self, node: int, level_count: int, columns: Array, frontier: list[int]
    ) -> Any:
        """Append the nodes `level_count` levels below `node` to `frontier`, from left to right.

        Returns each row's uint8 index in `frontier`, or a scalar if `node` is in it.
        """
        successors, features, is_split = self._lookup_tables
        if not level_count or not is_split[node]:
            frontier.append(node)
            return np.uint8(len(frontier) - 1)
        left, right = (
            self._evaluate_splits(child, level_count - 1, columns, frontier)
            for child in successors[2 * node : 2 * node + 2].tolist()
        )
        indices = (columns[features[node]] > self._float32_thresholds[node]).view(np.uint8)
        indices *= right - left
        indices += left
        return indices

    def _add_dense_batch(self, rows: Array, totals: Array) -> None:
        columns = np.ascontiguousarray(rows.T)
        row_offsets = np.arange(0, rows.size, rows.shape[1])
        for root in self._roots.tolist():
            frontier: list[int] = []
            indices = self._evaluate_splits(root, _DENSE_LEVEL_COUNT, columns, frontier)
            if self._lookup_tables[2][frontier].any():
                leaves = self._find_leaves(np.take(frontier, indices), rows, row_offsets)
                totals += self.values.take(leaves, mode="clip")
            else:
                totals += self.values[frontier].take(indices, mode="clip")

    def _add_batch(self, rows: Array, totals: Array) -> None:
        trees_per_batch = max(_BATCH_SIZE // len(rows), 1)
        for first_tree in range(0, len(self._roots), trees_per_batch):
            roots = self._roots[first_tree : first_tree + trees_per_batch]
            row_offsets = np.tile(np.arange(0, rows.size, rows.shape[1]), len(roots))
            leaves = self._find_leaves(np.repeat(roots, len(rows)), rows, row_offsets)
            for values in self.values.take(leaves).reshape(len(roots), len(rows)):
                totals += values

    def predict(self, rows: Array) -> Array:
        with np.errstate(over="ignore"):
            rows = np.ascontiguousarray(rows, np.float32)
        totals = np.full(len(rows), self.offset, self.values.dtype)
        for first_row in range(0, len(rows), _DENSE_BATCH_SIZE):
            batch = slice(first_row, first_row + _DENSE_BATCH_SIZE)
            is_dense = len(totals[batch]) >= _MIN_DENSE_ROW_COUNT and self.missing_value is None
            (self._add_dense_batch if is_dense else self._add_batch)(rows[batch], totals[batch])
        return ACTIVATIONS[self.output_activation](totals / self.divisor).astype(float)
