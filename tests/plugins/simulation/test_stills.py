from collections import Counter

import numpy as np
import pytest

from mastiframe import BACKGROUND, EYE, UDDER
from mastiframe.plugins.simulation.lane import LaneSimulator
from mastiframe.plugins.simulation.stills import choose_view, render_side_view


@pytest.fixture(scope="module")
def stills():
    return [LaneSimulator().outlined_frame(seed) for seed in range(100)]


def test_outlined_frame_same_seed_is_identical(stills):
    frame, mask = LaneSimulator().outlined_frame(7)
    np.testing.assert_array_equal(frame.celsius, stills[7][0].celsius)
    np.testing.assert_array_equal(mask, stills[7][1])
    assert len({frame.celsius.tobytes() for frame, _ in stills}) == len(stills)


def test_outlined_frame_has_documented_shape_and_dtype(stills):
    for frame, mask in stills:
        assert frame.celsius.shape == mask.shape == (240, 320)
        assert (frame.celsius.dtype, mask.dtype) == (np.float32, np.uint8)
        assert np.isfinite(frame.celsius).all()
        assert np.isin(mask, [BACKGROUND, EYE, UDDER]).all()
        assert frame.parameters["camera"] == "Simulated"


def test_outlined_frame_scale_spans_empty_to_close_up(stills):
    eye_px, udder_px = np.array([[(m == EYE).sum(), (m == UDDER).sum()] for _, m in stills]).T
    assert 0.2 < np.mean(eye_px + udder_px == 0) < 0.45
    for areas in (eye_px, udder_px):
        assert areas.max() > 20 * np.percentile(areas[areas > 0], 10)


@pytest.mark.parametrize("region", [EYE, UDDER])
def test_outlined_frame_region_maxima_are_plausible(stills, region):
    maxima = [frame.celsius[mask == region].max() for frame, mask in stills if region in mask]
    assert 36 < np.median(maxima) < 38.5
    assert max(maxima) < 44


@pytest.mark.slow
def test_side_view_often_shows_eye_and_udder():
    masks = [render_side_view(seed)[1] for seed in range(70)]
    assert sum(EYE in mask and UDDER in mask for mask in masks) >= 10


def test_choose_view_matches_documented_probabilities():
    counts = Counter(map(choose_view, range(3000)))
    expected = {"side": 0.33, "rear": 0.3, "front": 0.15, "empty": 0.22}
    assert {view: count / 3000 for view, count in counts.items()} == pytest.approx(
        expected, abs=0.03
    )


def test_outlined_frame_regions_match_view(stills):
    regions = {view: set() for view in ("side", "rear", "front", "empty")}
    for seed, (_, mask) in enumerate(stills):
        regions[choose_view(seed)] |= set(np.unique(mask)) - {BACKGROUND}
    assert regions == {"side": {EYE, UDDER}, "rear": {UDDER}, "front": {EYE}, "empty": set()}
