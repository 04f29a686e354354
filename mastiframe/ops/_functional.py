"""The public tensor operators: each checks its arguments, then runs its kernel or its reference."""

import torch
from torch import Tensor

from mastiframe.ops import _centroid, _eca, _lovasz, _region_max, reference
from mastiframe.ops._region_checks import check_regions
from mastiframe.ops._selection import can_use_kernel
from mastiframe.ops._tensors import check_loss_arguments, check_maps, check_tensors


def eca(x: Tensor, weight: Tensor) -> Tensor:
    """Multiply each channel of ``x`` by the sigmoid of a 1-D convolution over the channel means.

    ``x`` is NxCxHxW, contiguous or channels last, and the result keeps its type and layout.
    ``weight`` has shape (k,) or (1, 1, k) with k odd; the convolution is zero-padded, with no bias.
    """
    _check_eca_arguments(x, weight)
    if not can_use_kernel(x):
        return reference.eca(x, weight)
    return _eca.forward(x, weight)[0]


def _check_eca_arguments(x: Tensor, weight: Tensor) -> None:
    check_tensors(x=x, weight=weight)
    check_maps("x", x)
    if not weight.is_floating_point():
        raise TypeError(f"weight must be floating point, not {weight.dtype}")
    if weight.dim() == 0 or weight.shape[:-1] not in ((), (1, 1)) or weight.shape[-1] % 2 == 0:
        raise ValueError(f"weight must be (k,) or (1, 1, k) with k odd, not {tuple(weight.shape)}")


def centroid_loss(probabilities: Tensor, target: Tensor, labelled: Tensor | None = None) -> Tensor:
    """The mean distance between predicted and true centroids, with each axis scaled to [0, 1].

    There is one term for each foreground class (1 and up) in each image's truth; with none the
    loss is zero. ``probabilities`` is NxCxHxW and ``target`` NxHxW, where values outside 0..C-1
    mark ignored pixels. ``labelled`` (NxC, bool) is False where an image's data set does not label
    a class, which drops that term. The result is float32, or float64 for float64 input.
    """
    check_loss_arguments(probabilities, target, labelled)
    if not can_use_kernel(probabilities):
        return reference.centroid_loss(probabilities, target, labelled)
    return _centroid.forward(probabilities, target, labelled)[0]


def literal_centroid_loss(
    probabilities: Tensor, target: Tensor, labelled: Tensor | None = None
) -> Tensor:
    """The published term: two sigmoids of the mean distance between centroids of flat indices.

    It takes the arguments of :func:`centroid_loss`, and is here for comparison: its gradient
    vanishes once a mask is out by a single row.
    """
    check_loss_arguments(probabilities, target, labelled)
    predicted, truth, present = reference.build_foreground_maps(probabilities, target, labelled)
    weights = torch.stack([predicted, truth]).flatten(3)
    index = torch.arange(weights.shape[3], dtype=weights.dtype, device=weights.device)
    centroids = (weights * index).sum(3) / (weights.sum(3) + reference.CENTROID_EPSILON)
    return (
        reference.compute_masked_mean((centroids[0] - centroids[1]).abs(), present)
        .sigmoid()
        .sigmoid()
    )


def lovasz_softmax(probabilities: Tensor, target: Tensor, labelled: Tensor | None = None) -> Tensor:
    """A smooth 1 - IoU over the whole batch, averaged over the classes present in the truth.

    ``probabilities`` is NxCxHxW and ``target`` NxHxW, where values outside 0..C-1 mark ignored
    pixels. ``labelled`` (NxC, bool) is False where an image's data set does not label a class,
    which keeps that image out of that class's term. The result is float32, or float64 for float64
    input.
    """
    check_loss_arguments(probabilities, target, labelled)
    if probabilities.numel() >= _lovasz.MAX_KERNEL_ELEMENTS or not can_use_kernel(probabilities):
        return reference.lovasz_softmax(probabilities, target, labelled)
    return _lovasz.forward(probabilities, target, labelled)[0]


def region_max(celsius: Tensor, masks: Tensor, num_classes: int) -> Tensor:
    check_tensors(celsius=celsius, masks=masks)
    check_regions(celsius, masks, num_classes, "NHW", (torch.float32, torch.uint8))
    if not can_use_kernel(celsius):
        return reference.region_max(celsius, masks, num_classes)
    return _region_max.forward(
        celsius.detach() if celsius.requires_grad else celsius, masks, num_classes
    )
