import pytest

from mastiframe import History, Observation
from mastiframe.plugins.classifiers.rule import ThresholdRule


@pytest.mark.parametrize(
    ("score", "expected"),
    [(0.497, "0.50, just below 0.50."), (0.49, "0.49, below 0.50."), (0.5, "0.50, at least 0.50.")],
)
def test_decide_rounded_score_keeps_reason_true(score, expected):
    [decision] = ThresholdRule().decide([Observation("1", score=score)], History())
    assert decision.reason.endswith(expected)
