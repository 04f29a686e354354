"""Each torch operator in plain torch: the definition that the kernels are tested against.

These run in exported graphs and wherever a kernel cannot. They do not check their arguments.
"""

from contextlib import nullcontext

import torch
from torch import Tensor
from torch.nn import functional

from mastiframe.ops._tensors import get_accumulator_dtype

# Keeps a centroid finite when a class has no probability, and the distance smooth at zero.
CENTROID_EPSILON = 1e-8


def eca(x: Tensor, weight: Tensor) -> Tensor:
    dtype = get_accumulator_dtype(x)
    means = x.mean((2, 3), dtype=dtype).unsqueeze(1)
    kernel = weight.to(dtype).reshape(1, 1, -1)
    device = x.device.type
    mixed = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    with torch.autocast(device, enabled=False) if mixed else nullcontext():
        logits = functional.conv1d(means, kernel, padding=kernel.shape[2] // 2)
    return x * logits.sigmoid().to(x.dtype)[:, 0, :, None, None]


def build_class_masks(
    probabilities: Tensor, target: Tensor, labelled: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Two NxCxHxW masks: the pixels that count for each class, and those of them that show it."""
    classes = probabilities.shape[1]
    labels = target.long().unsqueeze(1)
    is_counted = (labels >= 0) & (labels < classes)
    is_member = labels == torch.arange(classes, device=target.device)[:, None, None]
    if labelled is not None:
        is_counted = is_counted & labelled[:, :, None, None]
        is_member = is_member & is_counted
    return is_counted.expand_as(is_member), is_member


def build_foreground_maps(
    probabilities: Tensor, target: Tensor, labelled: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """The predicted and true weights of classes 1 and up, and the maps whose class is present."""
    is_counted, is_member = (
        mask[:, 1:] for mask in build_class_masks(probabilities, target, labelled)
    )
    dtype = get_accumulator_dtype(probabilities)
    truth = is_member.to(dtype)
    return torch.where(is_counted, probabilities[:, 1:].to(dtype), 0), truth, truth.sum((2, 3)) > 0


def compute_masked_mean(terms: Tensor, present: Tensor) -> Tensor:
    return torch.where(present, terms, 0).sum() / present.sum().clamp(min=1)


def _compute_centroids(weights: Tensor, epsilon: float) -> Tensor:
    by_row, by_column = weights.sum(3), weights.sum(2)
    moments = [
        (sums * torch.linspace(0, 1, sums.shape[2], dtype=sums.dtype, device=sums.device)).sum(2)
        for sums in (by_row, by_column)
    ]
    mass = by_row.sum(2)
    return torch.stack(moments) / (mass + epsilon if epsilon else mass.clamp(min=1))


def centroid_loss(probabilities: Tensor, target: Tensor, labelled: Tensor | None = None) -> Tensor:
    predicted, truth, present = build_foreground_maps(probabilities, target, labelled)
    offsets = _compute_centroids(predicted, CENTROID_EPSILON) - _compute_centroids(truth, 0)
    return compute_masked_mean((offsets.square().sum(0) + CENTROID_EPSILON).sqrt(), present)


def lovasz_softmax(probabilities: Tensor, target: Tensor, labelled: Tensor | None = None) -> Tensor:
    dtype = get_accumulator_dtype(probabilities)
    is_counted, is_member, predicted = (
        maps.transpose(0, 1).flatten(1)
        for maps in (*build_class_masks(probabilities, target, labelled), probabilities)
    )
    # Pixels that do not count keep their place with no error, so no shape depends on the data.
    errors = torch.where(is_counted, predicted.to(dtype) - is_member.to(dtype), 0).abs()
    errors, order = errors.sort(dim=1, descending=True, stable=True)
    outside, is_member = (is_counted & ~is_member).gather(1, order), is_member.gather(1, order)
    area = is_member.sum(1, keepdim=True)
    overlap = (area - is_member.cumsum(1)).to(dtype)
    union = (area + outside.cumsum(1)).to(dtype)
    # What each mistake takes from the IoU, without subtracting two nearly equal ratios.
    steps = torch.where(is_member, 1, overlap / (union - 1).clamp(min=1)) / union.clamp(min=1)
    return compute_masked_mean((errors * steps).sum(1), area[:, 0] > 0)


def region_max(celsius: Tensor, masks: Tensor, num_classes: int = 3) -> Tensor:
    if celsius.numel() == 0:
        return celsius.new_full((celsius.shape[0], num_classes), torch.nan)
    values = celsius.detach().flatten(1).unsqueeze(1)
    classes = torch.arange(num_classes, device=masks.device).to(masks.dtype)
    is_member = (masks.flatten(1).unsqueeze(1) == classes[:, None]) & ~values.isnan()
    maxima = torch.where(is_member, values, -torch.inf).amax(2)
    return torch.where(is_member.any(2), maxima, torch.nan)
