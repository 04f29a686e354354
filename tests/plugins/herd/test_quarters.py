"""The rules on quarters, from features."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from mastiframe import History, Observation, Visit
from mastiframe.config.overrides import compose_config
from mastiframe.config.registry import create_components
from mastiframe.domain.anatomy import View, list_quarters
from mastiframe.domain.identity import make_cow_key
from mastiframe.pipeline.decision import decide_verdicts
from mastiframe.sdk import compute_margins

START = datetime(2025, 3, 10, 5)


def make_side(cow, side, fore_c=35.0, rear_c=36.5, view=None, **features):
    values = dict(zip(list_quarters(side), (fore_c, rear_c), strict=True))
    features |= {quarter.feature: value for quarter, value in values.items() if value}
    features["udder_c"] = max(fore_c or 0, rear_c) + 0.3
    return Observation(str(cow), side, START, features=features, view=view or View(side))


def make_visits(observations, has_quarters=True, verdict="normal"):
    return [
        Visit(
            *(o.cow, o.side, o.kind, (START - timedelta(days)).isoformat()),
            *(None, o.udder_c, None, None, verdict, 0),
            **({"fore_c": o.fore_c, "rear_c": o.rear_c} if has_quarters else {}),
        )
        for days in range(6, 0, -1)
        for o in observations
    ]


def decide_default(observations, history=None):
    return decide_verdicts(create_components("rule", compose_config().rule), observations, history)


def make_herd(spread_c=0.1, **options):
    offsets = np.linspace(-1.7, 1.7, 20) * spread_c
    return [
        make_side(cow + 10, "left", 35 + offset, **options) for cow, offset in enumerate(offsets)
    ]


def test_same_milking_warm_fore_quarter_below_maximum_is_suspect():
    result, peer, *_ = decide_default([make_side(1, "left", 36.4), *make_herd()])
    assert (result.verdict, result.rule, result.quarter) == ("suspect", "same_milking", "LF")
    assert result.basis[:3] == ("herd", "Left fore quarter", 36.4)
    assert (peer.verdict, peer.quarter) == ("normal", None)
    assert compute_margins(result.judged, {"milking_c": 0.9}).get_verdict(0.6) == "normal"


def test_same_milking_widely_varying_quarters_raise_no_alerts():
    assert {result.verdict for result in decide_default(make_herd(0.8))} == {"normal"}


def test_same_milking_widely_varying_rear_views_are_not_cleared():
    values = np.linspace(35, 37.5, 20)
    herd = [make_side(cow, "left", None, value, View.REAR) for cow, value in enumerate(values)]
    assert {result.verdict for result in decide_default(herd)} == {"undetermined"}


def test_own_baseline_rise_of_cool_quarter_is_suspect():
    history = History(make_visits([make_side(1, "left", 34.2), *make_herd()]))
    result = decide_default([make_side(1, "left", 35.3), *make_herd()], history)[0]
    assert (result.verdict, result.rule, result.quarter) == ("suspect", "own_baseline", "LF")
    assert (result.basis.kind, result.basis.reference_c) == (
        "history",
        pytest.approx(34.2, abs=0.05),
    )


@pytest.mark.parametrize(("rear_c", "expected"), [(35.7, "normal"), (36.7, "suspect")])
def test_own_baseline_visits_without_quarters_keep_their_baseline(rear_c, expected):
    history = History(make_visits([make_side(1, "left", 35, 35.7), *make_herd()], False))
    result = decide_default([make_side(1, "left", 35, rear_c), *make_herd()], history)[0]
    assert (result.verdict, result.rule) == (expected, "own_baseline")


def test_left_right_asymmetry_of_maxima_applies_to_quarters():
    pair = [make_side(1, "left", 36.2, 37.7), make_side(1, "right")]
    assert decide_default(pair)[0].verdict == "suspect"
    visits = make_visits(pair, has_quarters=False)
    tested = {(visit.cow_key, visit.side, visit.milking[:10]): False for visit in visits}
    assert decide_default(pair, History(visits, tested))[0].verdict == "normal"


@pytest.mark.parametrize("view", [None, View.REAR])
def test_decide_blind_quarter_is_never_compared(view):
    fore_c = None if view else 35
    pair = [make_side(1, "left", fore_c, 36.5, view), make_side(1, "right", fore_c, 35.1, view)]
    assert decide_default(pair)[0].quarter == "LR"
    left, right = decide_default(pair, History(blind_quarters={make_cow_key("1"): {"RR"}}))
    assert (left.verdict, right.verdict, right.rear_c) == ("undetermined", "undetermined", 35.1)
    assert ("right rear quarter is blind" in right.reason) == bool(view)


@pytest.mark.parametrize(("rear_c", "expected"), [(33.3, "undetermined"), (36.5, "suspect")])
def test_left_right_unevenly_wet_rear_view_is_not_suspect(rear_c, expected):
    sides = [
        make_side(1, side, None, value_c, View.REAR)
        for side, value_c in (("left", rear_c), ("right", rear_c - 2.3))
    ]
    for side in sides:
        side.files, side.features = ("1_rear.jpg",), {**side.features, "udder_c": 37.0}
    assert decide_default(sides)[0].verdict == expected


def test_left_right_one_wet_quarter_does_not_make_opposite_suspect():
    left, _ = decide_default([make_side(1, "left"), make_side(1, "right", 32.0)])
    assert (left.verdict, "wet or dirty" in left.reason) == ("undetermined", True)


@pytest.mark.parametrize(
    ("rise_c", "expected"), [(0, "undetermined"), (1.5, "suspect"), (2.7, "suspect")]
)
def test_left_right_mirrored_picture_names_no_quarter(rise_c, expected):
    left = make_side(1, "left", 36.5, 35 + rise_c, udder_facing=-0.8)
    left, right = decide_default([left, make_side(1, "right", udder_facing=0.8)])
    assert (left.verdict, left.quarter, right.verdict) == (expected, None, "undetermined")
