import pytest
import torch

from mastiframe import ops
from mastiframe.ops import _selfcheck, reference

pytestmark = pytest.mark.training


def make_inputs(shape, device, dtype=torch.float32, layout=torch.contiguous_format, taps=5):
    # Channel means that differ, so that the gates do.
    x = torch.randn(shape) + torch.randn(*shape[:2], 1, 1)
    weight = 0.5 * torch.randn(taps, dtype=torch.promote_types(dtype, torch.float32))
    return x.to(device, dtype, memory_format=layout), weight.to(device)


def test_eca_known_input_gives_expected_output(device):
    x = torch.tensor([[0.0, 2.0], [-3.0, -1.0], [4.0, 4.0]]).reshape(1, 3, 1, 2)
    logits = torch.tensor([0 + 0.5 + 2, 1 - 1 - 4, -2 + 2 + 0]).reshape(1, 3, 1, 1)
    out = ops.eca(x.to(device), torch.tensor([1, 0.5, -1], device=device))
    torch.testing.assert_close(out.cpu(), x * logits.sigmoid())


@pytest.mark.parametrize("shape", [(2, 7, 5, 3), (2, 16, 4, 6)], ids=["odd", "packed"])
def test_eca_all_dtypes_and_layouts_match_reference(device, dtype, layout, shape, assert_agree):
    x, weight = make_inputs(shape, device, dtype, layout)
    out, grad_x, grad_weight = assert_agree(ops.eca, reference.eca, x, weight)
    assert out.dtype == grad_x.dtype == dtype
    assert grad_weight.dtype == weight.dtype
    assert out.is_contiguous(memory_format=layout)


@pytest.mark.parametrize(
    ("shape", "taps"),
    [((1, 1, 1, 1), 1), ((2, 2, 3, 1), 7), ((1, 261, 2, 3), 5), ((1, 3, 101, 99), 3)],
    ids=["one element", "kernel wider than channels", "many channels", "many pixels"],
)
def test_eca_edge_case_shapes_match_reference(device, layout, shape, taps, assert_agree):
    assert_agree(ops.eca, reference.eca, *make_inputs(shape, device, layout=layout, taps=taps))


def test_wide_channels_last_maps_span_several_tiles_and_chunks(device, assert_agree):
    x, weight = make_inputs((2, 136, 9, 8), device, layout=torch.channels_last)
    assert_agree(ops.eca, reference.eca, x, weight)


def test_views_are_read_correctly(device, layout, assert_agree):
    x, weight = make_inputs((2, 8, 6, 8), device, layout=layout, taps=10)
    misaligned = x.new_empty(x.numel() + 1).as_strided(x.shape, x.stride(), 1).copy_(x)
    for view in (x[:, 2:, 1:, ::2], x.transpose(2, 3), x[:1].expand(2, -1, -1, -1), misaligned):
        assert_agree(ops.eca, reference.eca, view, weight[::2])


def test_eca_conv_weight_and_broadcast_gradient_match_reference(device, layout, assert_agree):
    x, weight = make_inputs((2, 8, 4, 4), device, layout=layout)
    assert_agree(
        lambda *tensors: ops.eca(*tensors).sum(),
        lambda *tensors: reference.eca(*tensors).sum(),
        x,
        weight.reshape(1, 1, 5),
    )


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16], ids=str)
def test_half_precision_is_summed_in_float32(device, layout, half):
    # In 16 bits this sum would overflow, or stop growing.
    x = torch.full((1, 2, 64, 64), 32.0).to(device, half, memory_format=layout)
    out = ops.eca(x, torch.tensor([1 / 32], device=device))
    torch.testing.assert_close(out, x * torch.tensor(1.0).sigmoid().item())


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16], ids=str)
def test_every_half_precision_value_is_rounded_as_torch_rounds_it(cpu_device, half):
    values = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(half)
    x = values.reshape(-1, 1, 1, 1)
    # A zero weight makes each finite value's gate exactly one half.
    expected = (x.float() * (x.float() * 0).sigmoid()).to(half)
    out = ops.eca(x, torch.zeros(1))
    torch.testing.assert_close(out, expected, rtol=0, atol=0, equal_nan=True)


def test_output_is_independent_of_autocast(compiled_device):
    x, weight = make_inputs((2, 8, 4, 4), compiled_device, torch.bfloat16)
    with torch.autocast(compiled_device.type, torch.bfloat16):
        mixed = ops.eca(x, weight)
    assert torch.equal(mixed, ops.eca(x, weight))


@pytest.mark.parametrize("images", [1, 4])
def test_output_is_independent_of_thread_count(cpu_extension, layout, images, assert_agree):
    x, weight = make_inputs((images, 24, 64, 50), "cpu", layout=layout)
    torch.set_num_threads(1)
    alone = _selfcheck.compute_results(ops.eca, x, weight)
    torch.set_num_threads(2)
    shared = assert_agree(ops.eca, reference.eca, x, weight)
    assert all(map(torch.equal, alone, shared))


def test_eca_empty_batch_returns_empty_output(compiled_device):
    assert ops.eca(*make_inputs((0, 4, 3, 3), compiled_device)).shape == (0, 4, 3, 3)


@pytest.mark.parametrize(
    ("x", "weight", "error", "message"),
    [
        (torch.ones(2, 3, 4), torch.ones(3), ValueError, "NxCxHxW"),
        (torch.ones(1, 2, 3, 4), torch.ones(4), ValueError, "k odd"),
        (torch.ones(1, 2, 3, 4), torch.ones(2, 1, 3), ValueError, r"\(1, 1, k\)"),
        (torch.ones(1, 2, 3, 4), torch.ones(()), ValueError, r"\(k,\)"),
        (torch.ones(1, 2, 3, 4).long(), torch.ones(3), TypeError, "torch.int64"),
        (torch.ones(1, 2, 3, 4), torch.ones(3).long(), TypeError, "floating point"),
        (torch.ones(1, 2, 3, 4), [1.0], TypeError, "weight must be a torch tensor"),
        (torch.ones(1, 2, 3, 4), torch.ones(3, device="meta"), ValueError, "weight on meta"),
    ],
)
def test_invalid_argument_error_names_it(x, weight, error, message):
    with pytest.raises(error, match=message):
        ops.eca(x, weight)
