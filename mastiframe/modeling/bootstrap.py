"""The cluster bootstrap, computed for all draws at once.

Every metric is a function of a few totals, and a draw's totals are those of the groups, weighted by
how often each was drawn. One sparse product therefore replaces thousands of passes over the rows.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from mastiframe.domain.metrics import Metric, make_point_estimate

Replicates = dict[str, NDArray[np.float64]]
"""For each metric, its value on the data followed by its value in each draw."""

_MAX_WEIGHT_COUNT, _MIN_DRAW_COUNT, _BLOCK_SIZE = 200_000_000, 200, 4_000_000


class ClusterBootstrap:
    """Resamples the `groups` of the cases in `mask`. One instance on two runs pairs them."""

    def __init__(self, groups: NDArray[Any], draw_count: int, seed: int, mask: Any = ...) -> None:
        sampled_groups, rng = np.unique(groups[mask]), np.random.default_rng(seed)
        self.group_count = size = len(sampled_groups)
        draw_count = min(draw_count, max(_MAX_WEIGHT_COUNT // size, _MIN_DRAW_COUNT))
        self._group_indices = sampled_groups.searchsorted(groups)
        self._weight_blocks = [np.ones((size, 1), np.uint8)]
        for start in range(0, draw_count, step := _BLOCK_SIZE // size + 1):
            width = min(step, draw_count - start)
            cells = rng.integers(size, size=(width, size)) * width + np.arange(width)[:, None]
            weights = np.bincount(cells.ravel(), minlength=size * width)
            self._weight_blocks.append(weights.reshape(size, width).astype(np.uint8))

    def compute_totals(
        self, cases: NDArray[Any], cells: NDArray[Any], cell_count: int, values: Any = 1
    ) -> NDArray[np.float64]:
        """Sum `values` by cell. `cases` is a mask or indices, and `cells` has the cell of each.

        Returns one row per cell. Column 0 is for the data, and each other column for one draw.
        """
        entries = np.ones(len(cells)) * values, (cells, self._group_indices[cases])
        group_totals = csr_array(entries, (cell_count, self.group_count))
        return np.hstack([group_totals @ block for block in self._weight_blocks])


def summarize_replicates(repeats: Sequence[NDArray[Any]]) -> Metric:
    """Return the mean over `repeats`, its 95 % interval over draws, and the SD between repeats."""
    value, draws = float((means := np.mean(repeats, axis=0))[0]), means[1:]
    if np.isnan(value) or not len(draws):
        return make_point_estimate(None if np.isnan(value) else value)
    low, high = np.nanpercentile(value if np.isnan(draws).all() else draws, [2.5, 97.5]).tolist()
    metric: Metric = {"value": value, "low": min(low, value), "high": max(high, value)}
    if len(repeats) > 1:
        metric["sd"] = float(np.std([replicates[0] for replicates in repeats], ddof=1))
    return metric
