from dataclasses import replace

import cv2
import numpy as np
import pytest

from mastiframe import EYE, UDDER
from mastiframe.plugins.simulation.walk import Walk

NOISE_C = 0.2
WALK = Walk(seed=3, frames=8)


def compute_maxima(walk):
    frames = list(walk)
    return [max(c[mask == region].max(initial=0) for c, mask in frames) for region in (EYE, UDDER)]


@pytest.mark.parametrize("seed", range(6))
def test_walk_frames_show_true_maxima(seed):
    walk = Walk(seed, frames=8, udder_minus_eye_c=[None, 1.5, -1.0][seed % 3])
    assert compute_maxima(walk) == pytest.approx([walk.true_eye_c, walk.true_udder_c], abs=NOISE_C)
    if walk.udder_minus_eye_c:
        assert walk.true_udder_c - walk.true_eye_c == pytest.approx(walk.udder_minus_eye_c)


def test_walk_frames_are_lazy_and_deterministic():
    walk = Walk(seed=1, frames=10**9)
    assert len(walk) == 10**9
    np.testing.assert_array_equal(walk[-1][0], replace(walk)[10**9 - 1 :][0][0])
    with pytest.raises(IndexError):
        walk[10**9]


@pytest.mark.parametrize(("side", "direction"), [("left", -1), ("right", 1)])
def test_walk_direction_matches_side(side, direction):
    first, later = (np.nonzero(m == EYE)[1].mean() for _, m in replace(WALK, side=side)[:2])
    assert np.sign(later - first) == direction


def test_walk_conditions_change_readings():
    assert compute_maxima(replace(WALK, fever=True))[0] > 39.7
    assert compute_maxima(replace(WALK, eye_hidden=True))[0] == 0
    for cooled in (replace(WALK, wet=True), replace(WALK, dirty=True)):
        assert cooled.true_udder_c == WALK.true_udder_c
        assert compute_maxima(cooled)[1] < WALK.true_udder_c - 2


@pytest.mark.parametrize(
    ("neighbour", "region_index"), [("following", 0), ("next_lane", 0), ("leading", 1)]
)
def test_walk_neighbor_has_independent_temperatures(neighbour, region_index):
    walk = replace(WALK, eye_c=37, neighbour=neighbour, neighbour_eye_c=40)
    assert walk.true_eye_c == pytest.approx(37)
    assert compute_maxima(walk)[region_index] > 38.5


def test_walk_faults_affect_only_their_frames_and_pixels():
    walk = replace(WALK, jump_frames=[2], blurred_frames=[3], blocked_frames=[4])
    np.testing.assert_array_equal(walk[5][0], WALK[5][0])
    np.testing.assert_allclose(walk[2][0] - WALK[2][0], walk.jump_c, atol=1e-4)
    blurred, sharp = (np.abs(cv2.Sobel(variant[3][0], -1, 1, 0)).max() for variant in (walk, WALK))
    assert blurred < sharp / 3
    assert WALK[4][1].any()
    assert not walk[4][1].any()
    stuck = [celsius > 50 for celsius, _ in replace(WALK, hot_pixels=4)[:2]]
    assert stuck[0].sum() == 4
    np.testing.assert_array_equal(*stuck)


@pytest.mark.parametrize("options", [{"frames": 0}, {"side": "top"}, {"neighbour": "behind"}])
def test_walk_invalid_option_raises(options):
    with pytest.raises(ValueError, match=r"frame|neighbour"):
        Walk(0, **options)
