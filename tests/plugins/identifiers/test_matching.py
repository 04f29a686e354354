import numpy as np
import pytest

from mastiframe.plugins.identifiers.matching import (
    MAX_OFFSET_S,
    Intervals,
    estimate_offset,
    match_reads,
)


def sample_times(rng, cow_count):
    is_close = rng.random(cow_count) < 0.2
    return np.cumsum(np.where(is_close, 2.3, 3.3 + rng.exponential(6, cow_count)))


@pytest.mark.parametrize("seed", range(1000, 1006))
def test_match_reads_200_cows_names_95_percent_and_none_wrongly(seed):
    rng = np.random.default_rng(seed)
    times, offset_s = sample_times(rng, 200), rng.uniform(-90, 90)
    cows = np.flatnonzero(rng.random(200) > 0.03)
    reads = np.floor(times[cows] + offset_s + rng.normal(0, 0.3, len(cows)))
    estimate_s = estimate_offset(times, reads, MAX_OFFSET_S)
    assert estimate_s == pytest.approx(offset_s, abs=1)
    matches = match_reads(Intervals(times, times, times), reads - estimate_s)
    named = {cow: cows[read] for cow, read in enumerate(matches) if read is not None}
    assert list(named) == list(named.values())
    assert len(named) >= 0.95 * len(cows)


@pytest.mark.parametrize(
    ("times", "reads"),
    [
        ([0], [30]),
        ([0, 7], [30, 37]),
        (range(0, 200, 10), range(30, 230, 10)),
        ([0, 7, 19, 23], []),
        ([0, 7, 19, 23], [20000, 20007, 20019, 20023]),
    ],
    ids=["one cow", "two cows", "evenly spaced", "no reads", "few cows, hours apart"],
)
def test_estimate_offset_undetermined_is_none(times, reads):
    assert estimate_offset(np.array(times, float), np.array(reads, float), MAX_OFFSET_S) is None


@pytest.mark.parametrize("seed", range(5))
def test_estimate_offset_log_of_other_milking_is_none(seed):
    rng = np.random.default_rng(seed)
    assert estimate_offset(sample_times(rng, 60), sample_times(rng, 60), MAX_OFFSET_S) is None


def test_estimate_offset_other_time_zone_is_found():
    times = sample_times(np.random.default_rng(0), 12)
    assert estimate_offset(times, times - 8 * 3600, MAX_OFFSET_S) == pytest.approx(-8 * 3600)


def test_match_reads_one_read_between_two_cows_names_neither():
    times = np.array([0, 10, 11.5, 25, 33.0])
    matches = match_reads(Intervals(times, times, times), np.array([0, 10.8, 25, 33]))
    assert matches == [0, None, None, 2, 3]
