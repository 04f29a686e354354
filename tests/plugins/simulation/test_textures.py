from pathlib import Path

import numpy as np
import pytest

from mastiframe import EYE, UDDER, Frame, OutlinedFrame
from mastiframe.plugins.simulation.lane import LaneSimulator
from mastiframe.plugins.simulation.stills import choose_view
from mastiframe.plugins.simulation.textures import build_texture_bank


def create_striped_frame(convert=lambda celsius: Frame(celsius=celsius), labelled=(UDDER,)):
    """The udder has vertical stripes and the coat horizontal ones."""
    rows, columns = np.indices((240, 320))
    celsius = np.where(rows < 190, 33 + np.sin(rows), 10).astype(np.float32)
    mask = np.zeros((240, 320), np.uint8)
    mask[90:180, 100:220] = UDDER
    celsius[mask == UDDER] = 36 + np.sin(columns[mask == UDDER])
    return OutlinedFrame(Path("striped"), lambda: (convert(celsius), mask), frozenset(labelled))


def create_picture(celsius, gains):
    return Frame(picture=(celsius[..., None] * gains).astype(np.uint8))


def get_gradient_ratio(tile):
    return np.diff(tile, axis=1).std() / np.diff(tile, axis=0).std()


@pytest.mark.parametrize(
    "convert",
    [
        lambda celsius: Frame(celsius=celsius),
        lambda celsius: Frame(celsius=np.where(np.arange(320) == 110, np.nan, celsius)),
        lambda celsius: create_picture(celsius, (6, 6, 6)),
    ],
    ids=["celsius", "missing pixels", "gray RGB"],
)
def test_texture_bank_takes_skin_inside_mask_and_coat_outside(convert):
    bank = build_texture_bank([create_striped_frame(convert)])
    assert min(map(get_gradient_ratio, bank.skin)) > 3
    assert max(map(get_gradient_ratio, bank.coat)) < 1 / 3
    for tile in bank.skin + bank.coat:
        assert (tile.mean(), tile.std()) == pytest.approx((0, 1), abs=1e-3)


def test_texture_bank_unusable_frames_is_empty():
    bank = build_texture_bank(
        [
            create_striped_frame(labelled=[EYE]),
            create_striped_frame(lambda celsius: create_picture(celsius, (6, 2, 1))),
            create_striped_frame(lambda celsius: Frame(celsius=celsius * 0)),
            create_striped_frame(lambda celsius: Frame(celsius=celsius * np.nan)),
        ]
    )
    assert bank.skin == bank.coat == ()


@pytest.mark.slow
def test_borrow_textures_is_deterministic_and_keeps_masks():
    first, second = LaneSimulator(), LaneSimulator()
    for simulator in (first, second):
        simulator.borrow_textures([create_striped_frame()])
    differences = []
    for seed in [seed for seed in range(24) if choose_view(seed) in ("side", "rear")]:
        frame, mask = first.outlined_frame(seed)
        procedural, expected_mask = LaneSimulator().outlined_frame(seed)
        np.testing.assert_array_equal(frame.celsius, second.outlined_frame(seed)[0].celsius)
        np.testing.assert_array_equal(mask, expected_mask)
        if UDDER in mask:
            differences.append(np.std((frame.celsius - procedural.celsius)[mask == UDDER]))
    assert np.median(differences) > 0.05
    assert max(differences) < 1
