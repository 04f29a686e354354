"""Detection of labels that were computed from several feature columns."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import combinations
from math import lgamma, log
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mastiframe.modeling.datasets.separability import standardize_columns
from mastiframe.modeling.datasets.stumps import Stump, Stumps

EXACT_YOUDEN_INDEX, NEAR_YOUDEN_INDEX = 0.998, 0.94
_MAX_TERM_COUNT, _MAX_SEARCH_ROW_COUNT, _MIN_ROWS_PER_COEFFICIENT = 8, 2000, 5
_MAX_CHANCE_PROBABILITY = 1e-3
_FALSE_POSITIVE_COSTS = (1e6, 4)
_MAX_PAIRED_FEATURE_COUNT = 20
_MAX_VOTE_COUNT, _MAX_VOTING_FEATURE_COUNT = 6, 12
_MIN_ROWS_PER_TERM, _MIN_ROWS_PER_COLUMN, _MIN_ROWS_PER_DIFFERENCE = 3, 4, 7
"""A term or column that corrects fewer rows only fits noise."""
_MAX_THRESHOLDED_EFFECT_SIZE = 3.1
"""Cohen's d between the two sides of a threshold on a normal score is about 2.7.

Classes that are separable because the measurements are informative lie further apart.
"""


class LabelRule(NamedTuple):
    """A rule on the features at `indices` that reproduces the label."""

    indices: tuple[int, ...]
    term_count: int
    youden_index: float
    """Sensitivity plus specificity minus one."""


def compute_class_weights(labels: NDArray[Any]) -> NDArray[np.float64]:
    """Return row weights whose sum over the flagged rows is the Youden index."""
    return np.where(labels, 1 / labels.sum(), -1 / (1 - labels).sum())


def _find_threshold_unions(
    matrix: NDArray[Any],
    labels: NDArray[Any],
    sources: Sequence[tuple[int, ...]],
    min_rows_per_term: int = _MIN_ROWS_PER_TERM,
) -> Iterator[LabelRule]:
    """Greedily cover either class by thresholds, as for the largest or smallest of some columns.

    `sources` holds the feature indices from which each column of `matrix` was computed.
    """
    # Stumps rank a blank lowest, so the negated copy lets a blank stay out of a lower tail.
    signed = np.hstack([matrix, -matrix])
    stumps = Stumps(signed)
    for targets in (labels, 1 - labels):
        weights = compute_class_weights(targets)
        for cost in _FALSE_POSITIVE_COSTS:
            is_covered, indices = np.zeros(len(targets), bool), set[int]()
            for term_count in range(1, _MAX_TERM_COUNT + 1):
                stump = stumps.find_best(np.where(targets, weights, cost * weights) * ~is_covered)
                is_added = stump.predict(signed) & ~is_covered
                is_covered |= is_added
                youden_index = float(weights[is_covered].sum())
                # Each later term gains at most as much as this one.
                bound = youden_index + weights[is_added].sum() * (_MAX_TERM_COUNT - term_count)
                if is_added.sum() < min_rows_per_term or bound < NEAR_YOUDEN_INDEX:
                    break
                indices.update(sources[stump.column % len(sources)])
                yield LabelRule(tuple(sorted(indices)), term_count, youden_index)


def _find_difference_unions(matrix: NDArray[Any], labels: NDArray[Any]) -> Iterator[LabelRule]:
    """Threshold differences and ratios of two columns, as for the spread between quarters."""
    if 2 <= matrix.shape[1] <= _MAX_PAIRED_FEATURE_COUNT:
        pairs = list(combinations(range(matrix.shape[1]), 2))
        minuends, subtrahends = np.array(pairs).T
        differences = (matrix[:, minuends] - matrix[:, subtrahends]).round(9)
        candidates = [differences, abs(differences)]
        if (is_positive := np.fmin.reduce(matrix) > 0).sum() >= 2:
            logarithms = np.log(np.where(is_positive, matrix, np.nan))
            candidates.append(abs(logarithms[:, minuends] - logarithms[:, subtrahends]).round(9))
        for values in candidates:
            yield from _find_threshold_unions(values, labels, pairs, _MIN_ROWS_PER_DIFFERENCE)


def _fit_vote(
    matrix: NDArray[Any], stumps: Stumps, weights: NDArray[Any], terms: list[Stump], quorum: int
) -> LabelRule:
    """Refit each of `terms` in turn to the rows that its vote decides, while that gains."""
    votes = np.array([term.predict(matrix) for term in terms])
    youden_index, previous_youden_index = 0.0, -1.0
    while youden_index > previous_youden_index + 1e-9:
        for index in range(len(terms)):
            is_decisive = votes.sum(axis=0) - votes[index] == quorum - 1
            terms[index] = stumps.find_best(weights * is_decisive)
            votes[index] = terms[index].predict(matrix)
        previous_youden_index = youden_index
        youden_index = float(weights[votes.sum(axis=0) >= quorum].sum())
    decided_row_counts = (votes.sum(axis=0) - votes == quorum - 1).sum(axis=1)
    is_supported = decided_row_counts.min() >= _MIN_ROWS_PER_TERM
    return LabelRule(tuple(term.column for term in terms), len(terms), youden_index * is_supported)


def _find_votes(matrix: NDArray[Any], labels: NDArray[Any]) -> Iterator[LabelRule]:
    """Count thresholds that hold, as for two of three signs, or a limit that depends on parity."""
    weights = compute_class_weights(labels)
    singles = [Stumps(column[:, None]).find_best(weights) for column in matrix.T]
    ranked = np.argsort([-stump.gain for stump in singles])[:_MAX_VOTING_FEATURE_COUNT]
    matrix = matrix[:, ranked]
    stumps = Stumps(matrix)
    best = [singles[column]._replace(column=index) for index, column in enumerate(ranked)]
    starts = [best[:count] for count in range(3, min(len(best), _MAX_VOTE_COUNT) + 1)]
    starts += [[best[0], best[0], other] for other in best[1:]]
    for terms in starts:
        for quorum in range(2, len(terms)):
            rule = _fit_vote(matrix, stumps, weights, list(terms), quorum)
            yield rule._replace(indices=tuple(np.unique(ranked[list(rule.indices)]).tolist()))


def _fit_hyperplane(matrix: NDArray[Any], labels: NDArray[Any]) -> tuple[Any, float, float]:
    """Return the standardized coefficients, Youden index and Cohen's d of a linear fit."""
    from sklearn.linear_model import LogisticRegression

    is_complete = ~np.isnan(matrix).any(axis=1)
    if is_complete.mean() >= 0.5 and np.bincount(labels[is_complete], minlength=2).min() >= 10:
        matrix, labels = matrix[is_complete], labels[is_complete]
    scaled = standardize_columns(matrix)
    with warnings.catch_warnings(action="ignore"):  # a fit to separable classes cannot converge
        model = LogisticRegression(C=1e8, solver="newton-cholesky", tol=1e-8, max_iter=50)
        coefficients = model.fit(scaled, labels).coef_[0]
    scores = scaled @ coefficients
    negative, positive = scores[labels == 0], scores[labels == 1]
    pooled_sd = np.sqrt(np.where(labels, positive.var(), negative.var()).mean()) + 1e-12
    youden_index = Stumps(scores[:, None]).find_best(compute_class_weights(labels)).gain
    return coefficients, youden_index, float((positive.mean() - negative.mean()) / pooled_sd)


def _find_hyperplanes(matrix: NDArray[Any], labels: NDArray[Any]) -> Iterator[LabelRule]:
    """Fit sums and differences, and on a log scale products and ratios."""
    weights = compute_class_weights(labels)
    varying = np.flatnonzero(np.fmax.reduce(matrix) > np.fmin.reduce(matrix))
    if not len(varying):
        return
    matrix = matrix[:, varying]
    is_positive = np.fmin.reduce(matrix) > 0
    logarithms = np.log(matrix, out=matrix.copy(), where=is_positive)
    for values in (matrix, logarithms)[: 1 + is_positive.any()]:
        scaled = standardize_columns(values)
        ranked = np.argsort(-abs(weights @ scaled))[: len(labels) // _MIN_ROWS_PER_COEFFICIENT + 2]
        coefficients, youden_index, _ = _fit_hyperplane(values[:, ranked], labels)
        if youden_index < NEAR_YOUDEN_INDEX:
            continue
        ranked = ranked[np.argsort(-abs(coefficients))]
        previous_youden_index = Stumps(values[:, ranked[:1]]).find_best(weights).gain
        for count in range(2, min(len(ranked), _MAX_TERM_COUNT) + 1):
            _, youden_index, effect_size = _fit_hyperplane(values[:, ranked[:count]], labels)
            gained_rows = (youden_index - previous_youden_index) / abs(weights).max()
            is_discrete = len(np.unique(values[:, ranked[:count]], axis=0)) < len(labels) / 4
            if gained_rows >= _MIN_ROWS_PER_TERM and (
                is_discrete or effect_size <= _MAX_THRESHOLDED_EFFECT_SIZE
            ):
                yield LabelRule(tuple(varying[ranked[:count]].tolist()), count, youden_index)
            previous_youden_index = youden_index


def _sample_rows(labels: NDArray[Any]) -> NDArray[np.intp]:
    generator = np.random.default_rng(0)
    by_class = (generator.permutation(np.flatnonzero(labels == label)) for label in (0, 1))
    return np.concatenate([indices[: _MAX_SEARCH_ROW_COUNT // 2] for indices in by_class])


def find_label_rule(
    matrix: NDArray[Any], labels: NDArray[Any], groups: NDArray[Any]
) -> LabelRule | None:
    """Return the shortest exact rule on `matrix`, else the shortest near one, else None.

    A rule counts only if there are far fewer rules of its size than ways to label the `groups`.
    """
    rows = _sample_rows(labels)
    matrix, labels, groups = matrix[rows].astype(float), labels[rows], groups[rows]
    negative_count, positive_count = (len(np.unique(groups[labels == k])) for k in (0, 1))
    unit_count = negative_count + positive_count
    log_labelings = lgamma(unit_count + 1) - lgamma(negative_count + 1) - lgamma(positive_count + 1)
    log_terms = log(2 * matrix.shape[1] * unit_count)
    best_stump = Stumps(matrix).find_best(2 * labels - 1)
    stump_error_count = (best_stump.predict(matrix) != labels).sum()
    rules = [
        rule
        for rule in (
            *_find_threshold_unions(matrix, labels, [(index,) for index in range(matrix.shape[1])]),
            *_find_difference_unions(matrix, labels),
            *_find_votes(matrix, labels),
            *_find_hyperplanes(matrix, labels),
        )
        if rule.youden_index >= NEAR_YOUDEN_INDEX
        and stump_error_count
        >= _MIN_ROWS_PER_COLUMN * (max(rule.term_count, len(rule.indices)) - 1)
        and rule.term_count * log_terms - log_labelings < log(_MAX_CHANCE_PROBABILITY)
    ]
    exact_rules = [rule for rule in rules if rule.youden_index >= EXACT_YOUDEN_INDEX]
    return min(exact_rules or rules, key=lambda rule: len(rule.indices), default=None)
