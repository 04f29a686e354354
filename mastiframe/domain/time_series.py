"""Features of a table row from the same cow's earlier rows, and from the herd on that day.

No function here reads a row with a later time than the row that it computes a value for.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]

DERIVED_SEPARATOR = "__"
"""Joins a column's name and the name of a feature derived from its history."""
Z_SCORE_SUFFIX = f"{DERIVED_SEPARATOR}z_score"
OVERALL_FEATURE = "overall_z_score"
_DAY_S, _HOUR_S = 86_400, 3_600
_MIN_BASELINE_COUNT, _MIN_HERD_SIZE = 3, 5
_MIN_RELATIVE_SD, _MAX_Z_SCORE = 1e-3, 10
_CHUNK_ROW_COUNT = 4096


@dataclass(frozen=True)
class Timeline:
    """Whose each row of a table is, and when it was recorded. Each array has one value per row.

    Attributes:
        series: Equal integers for the rows of one cow, quarter and milking (such as AM or PM).
        days: The day number, with the time of day as its fraction. NaN if the row has no date.
        herds: Equal integers for the rows of one farm and milking, or None if `days` are not
            calendar days.
        lactations: The lactation number, NaN where unknown, or None.
        days_in_milk: The days since calving, NaN where unknown, or None.
        context_columns: The columns that these arrays came from, which are no measurements.
    """

    series: NDArray[np.intp]
    days: Floats
    herds: NDArray[np.intp] | None = None
    lactations: Floats | None = None
    days_in_milk: Floats | None = None
    context_columns: tuple[str, ...] = ()


def _compute_sorted_medians(windows: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """Return each row's median and count without NaN. Sorts `windows`, and sets its NaN to 0."""
    windows.sort(axis=1)
    width, values = windows.shape[1], windows.ravel()
    missing = np.flatnonzero(np.isnan(values))
    values[missing] = 0
    counts = width - np.bincount(missing // width, minlength=len(windows))
    offsets = np.arange(0, len(values), width)
    lower, upper = offsets + (np.maximum(counts - 1, 0) >> 1), offsets + (counts >> 1)
    return (values[lower] + values[upper]) / 2, counts


class DailySeries:
    """The rows of a `Timeline` as one entry per series and day, in time order.

    A series restarts with each lactation, and after more than `max_gap_days` without a row. Entries
    more than `history_days` before a row are never read for it. Methods take and return one value
    per row of the table, in the table's order; several rows of one day count as their mean.
    """

    def __init__(self, timeline: Timeline, history_days: int, max_gap_days: int) -> None:
        is_dated = ~np.isnan(timeline.days)
        series = np.where(is_dated, timeline.series, -1 - np.arange(len(is_dated)))
        days = np.floor(np.where(is_dated, timeline.days, 0)).astype(np.int64)
        order = np.lexsort((timeline.days, series))
        is_first = np.append(True, (np.diff(series[order]) != 0) | (np.diff(days[order]) != 0))
        self._entries = np.empty(len(order), np.intp)
        self._entries[order] = np.cumsum(is_first) - 1
        self._rows = rows = order[is_first]

        gaps = np.diff(days[rows])
        is_restart = (np.diff(series[rows]) != 0) | (gaps > max_gap_days)
        if timeline.lactations is not None:
            is_restart |= abs(np.diff(timeline.lactations[rows])) > 0
        if timeline.days_in_milk is not None:
            days_in_milk = timeline.days_in_milk[rows]
            is_restart |= (days_in_milk[1:] < gaps) | (np.diff(days_in_milk) < -_MIN_BASELINE_COUNT)
        # On this axis, a restart is a gap that no window spans.
        self._days = np.append(0, np.cumsum(np.where(is_restart, history_days + 1, gaps)))
        self._entries_by_day_count: dict[int, NDArray[np.intp]] = {}
        self._oldest = self._find_entries(history_days)

    def _find_entries(self, day_count: int) -> NDArray[np.intp]:
        """Return for each entry the first one that is at most `day_count` days earlier."""
        if day_count not in self._entries_by_day_count:
            self._entries_by_day_count[day_count] = self._days.searchsorted(self._days - day_count)
        return self._entries_by_day_count[day_count]

    def _average_by_day(self, values: Floats) -> Floats:
        if len(self._rows) == len(values):
            return values[self._rows].astype(float, copy=False)
        is_valid = ~np.isnan(values)
        totals = np.bincount(self._entries, np.where(is_valid, values, 0))
        with np.errstate(invalid="ignore"):
            return totals / np.bincount(self._entries, is_valid)

    def get_previous(self, values: Floats) -> Floats:
        """Return the value on the latest earlier day that has one, or NaN."""
        daily = self._average_by_day(values)
        latest = np.maximum.accumulate(np.where(np.isnan(daily), -1, np.arange(len(daily))))
        previous = np.append(-1, latest[:-1])
        return np.where(previous >= self._oldest, daily[previous], np.nan)[self._entries]

    def compute_recent_mean(self, values: Floats, day_count: int) -> Floats:
        """Return the mean of each row's value and those of the `day_count - 1` days before it."""
        daily = self._average_by_day(values)
        totals, counts = np.zeros(len(daily)), np.ones(len(daily))
        first_entries = np.maximum(self._find_entries(day_count - 1), self._oldest)
        available_counts = np.arange(len(daily)) - first_entries
        for lag in range(1, day_count):
            is_recent = (available_counts[lag:] >= lag) & ~np.isnan(daily[:-lag])
            np.add(totals[lag:], daily[:-lag], out=totals[lag:], where=is_recent)
            counts[lag:] += is_recent
        return (values + totals[self._entries]) / counts[self._entries]

    def compute_baseline(self, values: Floats, count: int, lag_days: int) -> tuple[Floats, Floats]:
        """Return the median and SD of the last `count` days with a row, from `lag_days` before.

        Both are NaN where fewer than three of those days have a value. `lag_days` is at least 1.
        """
        daily, ends = self._average_by_day(values), self._find_entries(lag_days - 1)
        all_windows = sliding_window_view(np.append(np.full(count, np.nan), daily), count)
        excess = count - (ends - self._oldest)
        medians, variances = np.empty((2, len(daily)))
        for start in range(0, len(daily), _CHUNK_ROW_COUNT):
            chunk = slice(start, start + _CHUNK_ROW_COUNT)
            windows, short = all_windows[ends[chunk]], np.flatnonzero(excess[chunk] > 0)
            is_outside = np.arange(count) < excess[chunk][short, None]
            windows[short] = np.where(is_outside, np.nan, windows[short])
            median, counts = _compute_sorted_medians(windows)
            totals, squares = np.einsum("ij->i", windows), np.einsum("ij,ij->i", windows, windows)
            divisors = np.where(counts >= _MIN_BASELINE_COUNT, counts, np.nan)
            variances[chunk] = (squares - totals**2 / divisors) / (divisors - 1)
            medians[chunk] = np.where(counts >= _MIN_BASELINE_COUNT, median, np.nan)
        return medians[self._entries], np.sqrt(variances.clip(0))[self._entries]


class _HerdWindows:
    """For each row, the rows of its herd in the 24 hours up to the first row of its clock hour.

    For rows with a date alone, that is the whole day. A time of day excludes the later rows.
    """

    def __init__(self, herds: NDArray[np.intp], days: Floats) -> None:
        herds = np.where(np.isnan(days), herds.max() + 1, herds)
        days = np.nan_to_num(days)
        times = np.rint((days - np.floor(days.min())) * _DAY_S).astype(np.int64)
        times += herds * (times.max() // _DAY_S + 2) * _DAY_S
        self._order = np.argsort(times, kind="stable")
        times = times[self._order]
        is_first = np.append(True, np.diff(times // _HOUR_S) != 0)
        self._windows = np.empty(len(times), np.intp)
        self._windows[self._order] = np.cumsum(is_first) - 1
        self._starts = times.searchsorted(times[is_first] - _DAY_S, "right")
        self._sizes = times.searchsorted(times[is_first], "right") - self._starts

    def compute_medians(self, values: Floats) -> Floats:
        """Return the median of `values` in each row's window, or 0 if it has too few."""
        ordered, medians = values[self._order], np.zeros(len(self._sizes))
        for size in np.unique(self._sizes[self._sizes >= _MIN_HERD_SIZE]).tolist():
            indices = np.flatnonzero(self._sizes == size)
            windows = sliding_window_view(ordered, size)[self._starts[indices]]
            median, counts = _compute_sorted_medians(windows)
            medians[indices] = np.where(counts >= _MIN_HERD_SIZE, median, 0)
        return medians[self._windows]


def compute_history_features(
    columns: Mapping[str, NDArray[Any]],
    timeline: Timeline,
    baseline_count: int = 14,
    lag_days: int = 3,
    history_days: int = 120,
    max_gap_days: int = 45,
) -> dict[str, Floats]:
    """Compare each numeric column with the cow's baseline and with the herd.

    Args:
        columns: One float per row for each name, NaN where missing.
        timeline: The cow and the time of each row. The rows may be in any order.
        baseline_count: The baseline is the median of this many days with a row.
        lag_days: The days just before a row that its baseline excludes, since a case develops
            over them. The trend covers them.
        history_days: No older row is read.
        max_gap_days: A longer gap, such as a dry period, restarts the history.

    Returns:
        For each column `NAME`, these features, which are NaN without enough history.
        `NAME__deviation` is the value minus the baseline, and `NAME__z_score` that divided by the
        baseline's SD. `NAME__change` is the value minus the previous day's, and `NAME__trend` its
        moving average over `lag_days`. `NAME__herd` is the deviation minus the herd's median
        deviation that day, which removes weather, feed and sensor drift. With several columns,
        `overall_z_score` is the root mean square of their z-scores, as in a multivariate control
        chart: a sick cow deviates in several at once.
    """
    series, features = DailySeries(timeline, history_days, max_gap_days), dict[str, Floats]()
    herd = None if timeline.herds is None else _HerdWindows(timeline.herds, timeline.days)
    for name, values in columns.items():
        baseline, sd = series.compute_baseline(values, baseline_count, lag_days)
        deviation, scale = values - baseline, np.maximum(sd, _MIN_RELATIVE_SD * abs(baseline))
        derived = {
            "deviation": deviation,
            "z_score": (deviation / scale.clip(1e-12)).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE),
            "change": values - series.get_previous(values),
            "trend": series.compute_recent_mean(values, lag_days),
        }
        if herd:
            derived["herd"] = deviation - herd.compute_medians(deviation)
        features |= {f"{name}{DERIVED_SEPARATOR}{key}": array for key, array in derived.items()}
    if len(columns) > 1:
        z_scores = [features[name + Z_SCORE_SUFFIX] for name in columns]
        totals, counts = sum(np.fmax(z**2, 0) for z in z_scores), sum(z == z for z in z_scores)
        with np.errstate(invalid="ignore"):
            features[OVERALL_FEATURE] = np.sqrt(np.divide(totals, counts))
    return features
