"""Aligns the times of passages with the times of tag reads. All times are in seconds.

A passage is an interval, which is a point unless the cow lingered. Reads are sorted.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.float64]

MAX_OFFSET_S = 15 * 3600
"""The two clocks may be in different time zones."""

# An offset is tested at each of these timing errors, since the lane's is not known yet.
_SCALES_S = (0.6, 1.2, 2.4)
_MIN_SCORE, _MIN_MATCHED_FRACTION = 2.4, 0.5
# A few cows can fit another milking's log by chance, so an unusual offset needs more of them.
_MAX_USUAL_OFFSET_S, _MIN_UNUSUAL_SCORE = 300, 5.0
# The best offset must beat every other by this many reads, and by this many root scores.
_MIN_MARGIN, _MARGIN_PER_ROOT = 1.4, 0.8
_MAX_CANDIDATES = 400
_MAX_PAIRS = 2_000_000

_PRIOR_SCALE_S, _PRIOR_COUNT, _MIN_SCALE_S = 0.8, 3, 0.35
# As if one read in this many passages had been missed, and half a cow unseen in this time.
_PRIOR_PASSAGES, _PRIOR_DURATION_S = 30, 400
_OUTLIER_FRACTION, _OUTLIER_EXTRA_S = 0.03, 1.3
# Cows in single file reach an antenna in order, but a reader may report two close tags swapped.
_SWAP_WEIGHT = 0.2
_MIN_PROBABILITY = 0.995


class Intervals(NamedTuple):
    """When each passage's read is due, sorted by `center`."""

    low: Times
    center: Times
    high: Times

    def measure_residuals(self, reads: Times) -> Times:
        """Return a passages x reads matrix of the seconds by which a read misses an interval."""
        return reads - np.clip(reads, self.low[:, None], self.high[:, None])


def _score_offset(centers: Times, reads: Times, scale_s: float) -> float:
    """Return a soft count of the passages and reads that are each other's nearest."""

    def sum_nearest(points: Times, others: Times) -> float:
        after = np.searchsorted(others, points).clip(max=len(others) - 1)
        before = (after - 1).clip(min=0)
        gaps = np.minimum(abs(others[after] - points), abs(others[before] - points))
        return float(np.exp(-0.5 * (gaps / scale_s) ** 2).sum())

    return min(sum_nearest(centers, reads), sum_nearest(reads, centers))


def _find_peaks(differences: Times, scale_s: float) -> Times:
    """Return the centers of the densest windows of the sorted `differences`."""
    ends = np.searchsorted(differences, differences + 2 * scale_s)
    starts, sums = np.arange(len(differences)), np.r_[0, np.cumsum(differences)]
    order = np.argsort(starts - ends, kind="stable")
    centers = ((sums[ends] - sums[starts]) / (ends - starts))[order]
    first_indices = np.unique(np.round(2 * centers / scale_s), return_index=True)[1]
    return centers[np.sort(first_indices)[:_MAX_CANDIDATES]]


def estimate_offset(centers: Times, reads: Times, max_offset_s: float) -> float | None:
    """Return reads minus passages, or None unless one offset fits far better than every other.

    Evenly spaced cows fit as well one cow later, and one or two cows fit anywhere.
    """
    reads = reads[(reads >= centers[0] - max_offset_s) & (reads <= centers[-1] + max_offset_s)]
    stride = len(centers) * len(reads) // _MAX_PAIRS + 1
    differences = np.sort(np.subtract.outer(reads, centers[::stride]), axis=None)
    if not len(differences := differences[abs(differences) <= max_offset_s]):
        return None
    for scale_s in _SCALES_S:
        offsets = _find_peaks(differences, scale_s)
        scores = np.array([_score_offset(centers, reads - d, scale_s) for d in offsets])
        best, offset_s = scores.max(), float(offsets[scores.argmax()])
        rival = scores[abs(offsets - offset_s) > 3 * scale_s].max(initial=0)
        shifted = reads - offset_s
        read_count = np.sum((shifted > centers[0] - scale_s) & (shifted < centers[-1] + scale_s))
        is_usual = min(abs(abs(offset_s) - hour * 3600) for hour in (0, 1, 2)) < _MAX_USUAL_OFFSET_S
        is_supported = best >= max(
            _MIN_SCORE if is_usual else _MIN_UNUSUAL_SCORE,
            _MIN_MATCHED_FRACTION * min(len(centers), read_count),
        )
        if is_supported and best - rival >= max(_MIN_MARGIN, _MARGIN_PER_ROOT * np.sqrt(best)):
            return offset_s
    return None


def _sum_alignments(log_weights: Times) -> Times:
    """Return the log total weight of all alignments of the first i passages and j reads."""
    rows, columns = log_weights.shape
    totals = np.zeros((rows + 1, columns + 1))
    for row in range(rows):
        matched = totals[row, :-1] + log_weights[row]
        if row:
            swapped = totals[row - 1, :-2] + log_weights[row, :-1] + log_weights[row - 1, 1:]
            matched[1:] = np.logaddexp(matched[1:], swapped + np.log(_SWAP_WEIGHT))
        totals[row + 1, 1:] = np.logaddexp(totals[row, 1:], np.logaddexp.accumulate(matched))
    return totals


def _compute_probabilities(log_weights: Times) -> Times:
    """Return the probability that each passage and read are one cow, and in order."""
    forward = _sum_alignments(log_weights)
    backward = _sum_alignments(log_weights[::-1, ::-1])[::-1, ::-1]
    return np.exp(forward[:-1, :-1] + log_weights + backward[1:, 1:] - forward[-1, -1])


def match_reads(
    passages: Intervals, reads: Times, min_scale_s: float = _MIN_SCALE_S
) -> list[int | None]:
    """Return for each passage the index of the read that is almost certainly hers, or None.

    `reads` are on the camera's clock. The timing error, which is at least `min_scale_s`, and the
    rates of missed reads and of unseen cows are estimated from the alignment itself.
    """
    if not len(reads):
        return [None] * len(passages.center)
    residuals, widths_s = passages.measure_residuals(reads), (passages.high - passages.low)[:, None]
    duration_s = np.ptp(passages.center) + _PRIOR_DURATION_S
    scale_s, match_count = max(_PRIOR_SCALE_S, min_scale_s), 0.9 * min(residuals.shape)
    for _ in range(4):
        missed_fraction = (len(residuals) - match_count + 1) / (len(residuals) + _PRIOR_PASSAGES)
        unseen_per_s = (1.02 * len(reads) - match_count + 0.5) / duration_s
        density = sum(
            fraction * np.exp(-0.5 * (residuals / s) ** 2) / (s * np.sqrt(2 * np.pi) + widths_s)
            for fraction, s in (
                (1 - _OUTLIER_FRACTION, scale_s),
                (_OUTLIER_FRACTION, scale_s + _OUTLIER_EXTRA_S),
            )
        )
        odds = density * (1 - missed_fraction) / (missed_fraction * unseen_per_s)
        probabilities = _compute_probabilities(np.log(odds + 1e-300))
        match_count = probabilities.sum()
        squares = (probabilities * np.minimum(residuals**2, (3 * scale_s) ** 2)).sum()
        variance = (squares + _PRIOR_COUNT * _PRIOR_SCALE_S**2) / (match_count + _PRIOR_COUNT)
        scale_s = max(np.sqrt(variance), min_scale_s)
    return [int(p.argmax()) if p.max() >= _MIN_PROBABILITY else None for p in probabilities]
