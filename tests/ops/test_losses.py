from functools import partial

import pytest
import torch
from torch.nn.functional import one_hot

from mastiframe import ops
from mastiframe.ops import _selfcheck, reference

pytestmark = pytest.mark.training

NAMES = ["centroid_loss", "lovasz_softmax"]
LOSSES = [ops.centroid_loss, ops.lovasz_softmax, ops.literal_centroid_loss]
each_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss.__name__)


def make_inputs(shape, device="cpu", dtype=torch.float32, layout=torch.contiguous_format):
    """Classes that lie off centre, some ignored pixels, and some unlabelled classes."""
    images, classes, height, width = shape
    maps = (2 * torch.randn(shape)).softmax(1).to(device, dtype, memory_format=layout)
    ramp = torch.linspace(1, classes + 1, height * width).reshape(height, width)
    target = (torch.rand(images, height, width) * ramp).long()
    labelled = torch.arange(images * classes).reshape(images, classes) % 5 != 4
    return maps, target.to(device), labelled.to(device)


def make_square_target(row, col):
    target = torch.zeros(1, 21, 41, dtype=torch.long)
    target[0, row : row + 4, col : col + 4] = 1
    return target


def make_one_hot(target, classes=3):
    return one_hot(target, classes).permute(0, 3, 1, 2).float()


def test_centroid_all_dtypes_and_layouts_match_reference(device, dtype, layout, assert_agree):
    arguments = make_inputs((3, 3, 9, 37), device, dtype, layout)
    loss, grad = assert_agree(ops.centroid_loss, reference.centroid_loss, *arguments)
    assert (loss.dtype, grad.dtype) == (torch.promote_types(dtype, torch.float32), dtype)


@pytest.mark.parametrize(
    "shape", [(1, 2, 1, 9), (2, 5, 7, 1), (1, 2, 70, 131), (3, 4, 2, 3)], ids=str
)
def test_centroid_edge_case_shapes_match_reference(device, layout, shape, assert_agree):
    maps, target, _ = make_inputs(shape, device, layout=layout)
    assert_agree(ops.centroid_loss, reference.centroid_loss, maps, target.to(torch.uint8))


def test_centroid_with_more_maps_than_block_has_threads(device, assert_agree):
    maps, target, labelled = make_inputs((65, 4, 2, 3), device)
    labelled[3:-3] = False
    assert_agree(ops.centroid_loss, reference.centroid_loss, maps, target, labelled)


def test_centroid_loss_is_distance_in_scaled_coordinates(device):
    predicted, target = make_one_hot(make_square_target(2, 3)), make_square_target(8, 19)
    loss = ops.centroid_loss(predicted.to(device), target.to(device))
    assert loss.item() == pytest.approx(0.5)  # 6 of 20 rows and 16 of 40 columns.


def test_centroid_of_class_with_no_probability_is_finite(device):
    maps = make_one_hot(torch.zeros_like(make_square_target(0, 0))).to(device)
    actual = _selfcheck.compute_results(
        ops.centroid_loss, maps, make_square_target(8, 19).to(device)
    )
    assert all(tensor.isfinite().all() for tensor in actual)


def test_distant_mask_has_gradient_only_with_corrected_centroid_loss():
    maps, target = make_one_hot(make_square_target(2, 3)), make_square_target(8, 19)
    assert not _selfcheck.compute_results(ops.literal_centroid_loss, maps, target)[1].any()
    grad = _selfcheck.compute_results(ops.centroid_loss, maps, target)[1]
    assert grad[0, 1, 9, 20] < 0 < grad[0, 1, 0, 0]


@pytest.mark.parametrize(("columns", "expected"), [(0, 0.6225), (1, 0.6750), (30, 0.7311)])
def test_literal_centroid_loss_has_published_form(columns, expected):
    loss = ops.literal_centroid_loss(
        make_one_hot(make_square_target(2, 3 + columns)), make_square_target(2, 3)
    )
    assert loss.item() == pytest.approx(expected, abs=1e-4)


def test_lovasz_all_dtypes_and_layouts_match_reference(device, dtype, layout, assert_agree):
    maps, target, labelled = make_inputs((3, 4, 11, 37), device, dtype, layout)
    # Multiples of 1/256 make many ties, and the same ties in every precision.
    maps = (maps * 256).round() / 256
    loss, grad = assert_agree(ops.lovasz_softmax, reference.lovasz_softmax, maps, target, labelled)
    assert (loss.dtype, grad.dtype) == (torch.promote_types(dtype, torch.float32), dtype)


@pytest.mark.parametrize(
    "shape", [(1, 1, 1, 1), (1, 2, 1, 9), (2, 5, 7, 1), (1, 2, 32, 32), (1, 2, 25, 41)], ids=str
)
def test_lovasz_edge_case_shapes_match_reference(device, shape, assert_agree):
    maps, target, _ = make_inputs(shape, device, torch.float64)
    assert_agree(ops.lovasz_softmax, reference.lovasz_softmax, maps, target.to(torch.uint8))


def test_lovasz_with_more_chunks_than_block_has_threads(native_device, assert_agree):
    arguments = make_inputs((5, 3, 256, 256), native_device, torch.float64)
    assert_agree(ops.lovasz_softmax, reference.lovasz_softmax, *arguments)


def test_lovasz_of_hard_prediction_is_one_minus_iou(device):
    predicted, target = make_one_hot(make_square_target(2, 3)), make_square_target(2, 5)
    ious = [8 / 24, (21 * 41 - 24) / (21 * 41 - 8)]
    loss = ops.lovasz_softmax(predicted.to(device), target.to(device))
    assert loss.item() == pytest.approx(1 - sum(ious) / 2)


def test_lovasz_equals_smp(cpu_device):
    smp = pytest.importorskip("segmentation_models_pytorch")
    logits = torch.randn(2, 4, 12, 11)
    target = torch.tensor([0, 1, 3, 255])[torch.randint(4, (2, 12, 11))]
    ours = _selfcheck.compute_results(lambda x: ops.lovasz_softmax(x.softmax(1), target), logits)
    theirs = smp.losses.LovaszLoss("multiclass", ignore_index=255)
    torch.testing.assert_close(
        ours, _selfcheck.compute_results(partial(theirs, y_true=target), logits)
    )


@pytest.mark.parametrize("name", NAMES)
def test_views_and_narrow_targets_are_read_correctly(compiled_device, name, assert_agree):
    maps, target, labelled = make_inputs((4, 3, 10, 12), compiled_device, torch.float64)
    views = maps[::2, :, 1:, ::2], target.short()[::2, 1:, ::2], labelled[::2]
    assert_agree(getattr(ops, name), getattr(reference, name), *views)


@pytest.mark.parametrize("name", NAMES)
def test_output_is_independent_of_thread_count(cpu_extension, name, assert_agree):
    arguments = make_inputs((3, 3, 96, 80), dtype=torch.float64)
    torch.set_num_threads(1)
    alone = _selfcheck.compute_results(getattr(ops, name), *arguments)
    torch.set_num_threads(2)
    shared = assert_agree(getattr(ops, name), getattr(reference, name), *arguments)
    assert all(map(torch.equal, alone, shared))


@each_loss
@pytest.mark.parametrize("ignored", [-100, 3, 2**32 + 1])
def test_loss_excludes_ignored_pixels(device, loss, ignored):
    maps, target, _ = make_inputs((2, 3, 2, 4), device)
    target[:, 0, 1] = ignored
    spoiled = maps.clone()
    spoiled[:, :, 0, 1] = torch.nan
    value, grad = _selfcheck.compute_results(loss, spoiled, target)
    assert value == loss(maps, target)
    assert grad.any()
    assert not grad[:, :, 0, 1].any()


@each_loss
def test_loss_excludes_unlabeled_class_of_image(device, loss):
    maps, target, _ = make_inputs((2, 3, 4, 5), device)
    labelled = torch.tensor([[True, True, True], [False, False, False]], device=device)
    torch.testing.assert_close(loss(maps, target, labelled), loss(maps[:1], target[:1]))
    labelled[1, 1] = True
    grad = _selfcheck.compute_results(loss, maps, target, labelled)[1]
    assert grad[1].flatten(1).any(1).tolist() == [False, True, False]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("images", [0, 2])
def test_loss_without_terms_is_zero(device, name, images):
    maps, target, _ = make_inputs((images, 3, 4, 5), device)
    loss, grad = _selfcheck.compute_results(getattr(ops, name), maps, torch.full_like(target, 255))
    assert loss == 0
    assert not grad.any()


@each_loss
def test_nan_probabilities_propagate(device, loss):
    maps = make_one_hot(make_square_target(2, 3))
    maps[0, 1, 0, 0] = torch.nan
    assert loss(maps.to(device), make_square_target(2, 3).to(device)).isnan()


@each_loss
def test_invalid_argument_error_names_it(loss):
    maps, target, labelled = make_inputs((2, 3, 4, 5))
    for arguments, error, message in [
        ((maps[0], target), ValueError, "probabilities must be NxCxHxW"),
        ((maps.long(), target), TypeError, "probabilities must be float32"),
        ((maps, target[:, None]), ValueError, r"target must be NxHxW, here \(2, 4, 5\)"),
        ((maps, target.float()), TypeError, "integer classes"),
        ((maps, target.to("meta")), ValueError, "target on meta"),
        ((maps, target, labelled.T), ValueError, r"labelled must be NxC, here \(2, 3\)"),
        ((maps, target, labelled.long()), TypeError, "labelled must be bool"),
    ]:
        with pytest.raises(error, match=message):
            loss(*arguments)
