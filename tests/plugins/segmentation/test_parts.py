import cv2
import numpy as np
import pytest
import torch

from mastiframe import EYE, UDDER
from mastiframe.plugins.cle_unet.networks.published import CLEUNet
from mastiframe.plugins.segmentation.postprocessing import convert_logits_to_mask, fit_ellipses
from mastiframe.plugins.segmentation.training.augment import augment_frame, make_decoy
from mastiframe.plugins.segmentation.training.loss import (
    compute_segmentation_loss,
    mask_unlabeled_logits,
)
from mastiframe.plugins.segmentation.training.settings import LossSettings

pytestmark = pytest.mark.training


def test_loss_unlabeled_region_has_no_gradient():
    logits = torch.randn(2, 3, 16, 16, generator=torch.manual_seed(0), requires_grad=True)
    target = torch.zeros(2, 16, 16, dtype=torch.uint8)
    target[0, 2:5, 2:5], target[1, 8:, 8:] = EYE, UDDER
    labelled = torch.tensor([[True, True, False], [True, False, True]])
    compute_segmentation_loss(
        logits, target, labelled, LossSettings(1, 1, 1, 1, 1), "corrected"
    ).backward()
    assert torch.equal(logits.grad.abs().sum(dim=(2, 3)) > 0, labelled)


def test_unlabeled_fraction_masks_highest_logits():
    logits = torch.randn(1, 3, 10, 10, generator=torch.manual_seed(0))
    logits[0, UDDER, :2, :5] = 20
    is_masked = (
        mask_unlabeled_logits(logits, torch.tensor([[True, True, False]]), max_fraction=0.1) < -100
    )
    assert torch.equal(is_masked, logits == 20)


def test_published_network_has_stated_size():
    with torch.device("meta"):
        full, plain = CLEUNet(), CLEUNet(eca=False)
    assert full.bottom[1][0].weight.shape == (1024, 1024, 3, 3)
    sizes = [sum(item.numel() for item in network.parameters()) for network in (full, plain)]
    assert sizes[0] - sizes[1] == 4 * 5


@pytest.mark.parametrize("stride", [1, 2])
def test_augmented_pictures_and_masks_stay_aligned(stride):
    mask = cv2.circle(np.zeros((120, 160), np.uint8), (100, 50), 20, UDDER, cv2.FILLED)
    overlaps = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        image, target = augment_frame(
            mask * np.float32(9), mask, (128, 160), (96, 128), stride, rng
        )
        image = cv2.resize(image, target.shape[::-1], interpolation=cv2.INTER_AREA)
        bright = image > (image.min() + image.max()) / 2
        if target.any():
            overlaps.append((bright & (target > 0)).sum() / (bright | (target > 0)).sum())
    assert np.median(overlaps) > 0.93


def test_decoy_never_has_region_as_maximum():
    mask = cv2.circle(np.zeros((120, 160), np.uint8), (130, 30), 15, UDDER, cv2.FILLED)
    image = 20 + mask * np.float32(8)
    decoys = [make_decoy(image, mask, np.random.default_rng(seed)) for seed in range(60)]
    assert {item.shape for item in decoys} == {mask.shape}
    nonuniform = [item for item in decoys if np.ptp(item) > 1]
    assert 10 < len(nonuniform) < 60
    assert all(item.max() == pytest.approx(np.median(item)) for item in nonuniform)


def test_ellipse_fills_notch_and_keeps_degenerate_component():
    whole = cv2.ellipse(np.zeros((60, 80), np.uint8), ((40, 30), (40, 22), 20), 1, cv2.FILLED)
    notched = cv2.circle(whole.copy(), (40, 19), 4, 0, cv2.FILLED)
    assert (fit_ellipses(notched) & whole & ~notched).sum() > (whole & ~notched).sum() / 2
    speck = np.zeros_like(whole)
    speck[5, 5:7] = 1
    assert np.array_equal(fit_ellipses(speck), speck)


def test_mask_keeps_udder_pixels_and_drops_uncertain_components():
    logits = np.zeros((3, 60, 80), np.float32)
    logits[0] = 5
    logits[EYE, 10:30, 10:40], logits[UDDER, 18:22, 15:60] = 10, 20
    logits[UDDER, 40:55, 10:40] = 5.2
    mask = convert_logits_to_mask(
        logits, (60, 80), min_confidence=0.75, ellipse=True, regions=(EYE, UDDER)
    )
    assert np.array_equal(mask == UDDER, logits[UDDER] == 20)
    assert (mask == EYE).sum() > 400
