import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mastiframe.sdk import Timeline, compute_history_features

START_DAY = 740_000


def compute_features(values, days, series=None, **fields):
    series = np.zeros(len(days), int) if series is None else np.array(series)
    fields = {name: np.array(array) for name, array in fields.items()}
    timeline = Timeline(series, START_DAY + np.array(days, float), **fields)
    features = compute_history_features({"x": np.array(values, float)}, timeline)
    return {name.removeprefix("x__"): array for name, array in features.items()}


def test_history_features_with_daily_rows_match_definition():
    values = np.random.default_rng(0).normal(30, 2, 40)
    features, baseline = compute_features(values, range(40)), values[23:37]
    expected = {
        "deviation": values[39] - np.median(baseline),
        "z_score": (values[39] - np.median(baseline)) / baseline.std(ddof=1),
        "change": values[39] - values[38],
        "trend": values[37:].mean(),
    }
    assert {name: array[39] for name, array in features.items()} == pytest.approx(expected)
    assert np.isnan(features["deviation"]).tolist() == [True] * 5 + [False] * 35


def test_history_features_with_gaps_use_latest_readings():
    features = compute_features([10, 11, 12, np.nan, 20], [0, 30, 60, 89, 90])
    assert [features[name][4] for name in ("deviation", "change", "trend")] == [9, 8, 20]


@pytest.mark.parametrize(
    ("days", "fields"),
    [
        ([*range(10), 56], {}),
        (range(11), {"lactations": [1] * 10 + [2]}),
        (range(11), {"days_in_milk": [*range(300, 310), 1]}),
        ([*range(10), 30], {"days_in_milk": [np.nan] * 10 + [4]}),
        ([*range(10), np.nan], {}),
    ],
)
def test_history_features_after_restart_ignore_earlier_rows(days, fields):
    features = compute_features([10] * 10 + [40], days, **fields)
    assert np.isnan([features["deviation"][10], features["change"][10]]).all()
    assert features["trend"][10] == 40


def test_herd_feature_with_common_shift_isolates_one_cow():
    series, days = np.divmod(np.arange(16 * 10), 10)
    values = series + 5.0 * (days == 9) * (series < 8) + 2 * (days == 9) * (series == 0)
    features = compute_features(values, days, series, herds=series // 8)
    assert features["deviation"][days == 9].tolist() == [7] + [5] * 7 + [0] * 8
    assert features["herd"][days == 9].tolist() == [2] + [0] * 15


def draw_table(rng, row_count, has_times):
    """Return unsorted rows with repeats, gaps, blanks and new lactations."""
    days = rng.integers(0, 20, row_count) + 50 * (rng.random(row_count) < 0.1)
    values = np.where(rng.random((2, row_count)) < 0.1, np.nan, rng.normal(size=(2, row_count)))
    return {
        "series": (series := rng.integers(0, 16, row_count)),
        "days": START_DAY + days + has_times * rng.integers(0, 48, row_count) / 48,
        "herds": series % 2,
        "lactations": 1.0 + (rng.random(row_count) < 0.02),
        "days_in_milk": np.where(rng.random(row_count) < 0.02, 0.0, 100 + days),
        "a": values[0],
        "b": values[1],
    }


def compute_matrix(table):
    timeline = Timeline(*list(table.values())[:5])
    features = compute_history_features({name: table[name] for name in "ab"}, timeline)
    return np.column_stack(list(features.values()))


@settings(max_examples=60, deadline=None)
@given(st.integers(0, 2**32), st.integers(0, 600), st.floats(0, 20), st.booleans())
def test_history_features_with_changed_later_rows_are_unchanged(seed, count, cutoff, has_times):
    rng = np.random.default_rng(seed)
    table, other = draw_table(rng, 600, has_times), draw_table(rng, count, has_times)
    is_kept, is_added = table["days"] <= START_DAY + cutoff, other["days"] > START_DAY + cutoff
    changed = {name: np.append(table[name][is_kept], other[name][is_added]) for name in table}
    if is_kept.any():
        expected = compute_matrix(table)[is_kept]
        np.testing.assert_array_equal(compute_matrix(changed)[: is_kept.sum()], expected)
