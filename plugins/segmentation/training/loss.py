"""The training loss, for data sets that label only some regions."""

from functools import cache

import torch
from torch import Tensor

from mastiframe import BACKGROUND, ops

from .settings import LossSettings

# Background, eye, udder. An eye is a few dozen pixels, and needs the weight to affect the loss.
_PIXEL_WEIGHTS = (1.0, 12.0, 1.5)
# In pixels. Stabilizes the ratio when a batch shows little or none of a region.
_DICE_SMOOTHING = 20.0


@cache
def _get_pixel_weights(device: torch.device) -> Tensor:
    """Cached, since an upload in each step would synchronise with the device."""
    return torch.tensor(_PIXEL_WEIGHTS, device=device)


def _compute_dice_loss(probabilities: Tensor, target: Tensor) -> Tensor:
    losses = []
    for label in range(BACKGROUND + 1, probabilities.shape[1]):
        predicted, truth = probabilities[:, label], target == label
        overlap, total = (predicted * truth).sum(), predicted.square().sum() + truth.sum()
        losses.append(1 - (2 * overlap + _DICE_SMOOTHING) / (total + _DICE_SMOOTHING))
    return torch.stack(losses).mean()


def mask_unlabeled_logits(logits: Tensor, is_labeled: Tensor, max_fraction: float) -> Tensor:
    """Take out of the softmax each region that a frame's data set does not label.

    The frame then gives no gradient for that region. If the region covers at most `max_fraction`
    of a frame, only that many pixels are masked: those with the highest log-odds.
    """
    is_masked = ~is_labeled[:, :, None, None]
    if max_fraction < 1:
        log_odds = (logits - logits[:, :1]).detach().flatten(2)
        threshold = log_odds.topk(
            max(round(max_fraction * log_odds.shape[2]), 1), sorted=False
        ).values.amin(2, True)
        is_masked = is_masked & (log_odds >= threshold).view(logits.shape)
    return logits + torch.where(is_masked, -1e4, 0.0)


def compute_segmentation_loss(
    logits: Tensor, target: Tensor, is_labeled: Tensor, weights: LossSettings, centroid: str
) -> Tensor:
    """`is_labeled` is N x 3: whether each frame's data set labels each class."""
    logits = mask_unlabeled_logits(logits.float(), is_labeled, weights.unlabelled_share)
    probabilities = logits.softmax(dim=1)
    loss = logits.new_zeros(())
    if weights.lovasz:
        loss = loss + weights.lovasz * ops.lovasz_softmax(probabilities, target, is_labeled)
    if weights.centroid and centroid != "none":
        term = ops.centroid_loss if centroid == "corrected" else ops.literal_centroid_loss
        loss = loss + weights.centroid * term(probabilities, target, is_labeled)
    if weights.cross_entropy:
        pixel_weights = _get_pixel_weights(logits.device)
        entropy = torch.nn.functional.cross_entropy(logits, target.long(), pixel_weights)
        loss = loss + weights.cross_entropy * entropy
    if weights.dice:
        loss = loss + weights.dice * _compute_dice_loss(probabilities, target)
    return loss
