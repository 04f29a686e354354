import numpy as np
import pytest

from mastiframe import EYE, UDDER, UsageError
from mastiframe.plugins.simulation.drawing import Pen, make_box
from mastiframe.plugins.simulation.front import render_front_view
from mastiframe.plugins.simulation.rear import LEFT_REAR, RIGHT_REAR, render_rear_view
from mastiframe.plugins.simulation.surfaces import apply_sunlight

QUARTERS = {"LR": LEFT_REAR, "RR": RIGHT_REAR}


@pytest.fixture(scope="module")
def rear_views():
    return [render_rear_view(seed) for seed in range(40)]


def get_median_c(view, quarter):
    return np.median(view.celsius[view.quarters == QUARTERS[quarter]])


def test_rear_view_quarters_partition_udder_in_image_order(rear_views):
    for view in rear_views:
        assert (view.mask[view.quarters > 0] == UDDER).all()
        assert (view.quarters > 0).sum() > 0.85 * (view.mask == UDDER).sum()
        left, right = (np.nonzero(view.quarters == label)[1].mean() for label in QUARTERS.values())
        assert left < right


def test_rear_view_scale_spans_whole_animal_to_close_up(rear_views):
    fractions = [np.mean(view.mask == UDDER) for view in rear_views]
    assert 0 < min(fractions) < 0.04
    assert max(fractions) > 0.5


def test_rear_view_pixels_match_quarter_c(rear_views):
    errors = [
        get_median_c(view, quarter) - view.quarter_c[quarter]
        for view in rear_views
        for quarter in QUARTERS
    ]
    assert np.median(np.abs(errors)) < 0.4


@pytest.mark.parametrize(("warm", "other"), [("LR", "RR"), ("RR", "LR")])
def test_rear_view_warm_quarter_changes_only_that_quarter(rear_views, warm, other):
    for seed, healthy in enumerate(rear_views[:8]):
        view = render_rear_view(seed, warm_quarter=warm, warm_c=2)
        np.testing.assert_array_equal(view.quarters, healthy.quarters)
        assert view.quarter_c[warm] - healthy.quarter_c[warm] == pytest.approx(2)
        assert view.quarter_c[other] == healthy.quarter_c[other]
        assert 1.3 < get_median_c(view, warm) - get_median_c(healthy, warm) < 2.2
        assert abs(get_median_c(view, other) - get_median_c(healthy, other)) < 0.3


def test_rear_view_species_selects_anatomy():
    masks = [render_rear_view(0, species=species).mask for species in ("cow", "ewe", "goat")]
    assert all(UDDER in mask for mask in masks)
    assert len({mask.tobytes() for mask in masks}) == 3


@pytest.mark.parametrize(
    ("parameter", "value"), [("warm_quarter", "LF"), ("warm_c", np.nan), ("species", "horse")]
)
def test_rear_view_invalid_option_raises_with_name(parameter, value):
    with pytest.raises(UsageError, match=parameter):
        render_rear_view(0, **{parameter: value})


def test_front_view_has_eyes_and_no_udder():
    views = [render_front_view(seed) for seed in range(30)]
    assert not any(UDDER in mask for _, mask in views)
    assert sum(EYE in mask for _, mask in views) >= 18
    assert np.median([np.mean(celsius[mask == 0] > 33) for celsius, mask in views]) > 0.1


def test_apply_sunlight_heats_coat_up_to_50_c():
    maxima = []
    for seed in range(10):
        pen = Pen.from_camera((0, 0.9), 2)
        pen.celsius[...] = 22
        background = pen.celsius.copy()
        pen.fill_path(make_box((0, 1), (1.6, 1)), 36)
        pen.fill_path(make_box((0, 0.7), (0.5, 0.4)), 37, UDDER)
        apply_sunlight(pen, np.random.default_rng(seed), background)
        assert np.median(pen.celsius[pen.mask == UDDER]) == pytest.approx(37)
        maxima.append(pen.celsius[30:110, 40:280].max())
    assert np.median(maxima) > 41
    assert max(maxima) <= 50
