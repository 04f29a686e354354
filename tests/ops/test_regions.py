import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from mastiframe import ops
from mastiframe.ops._regions import compute_reference_stats

pytestmark = pytest.mark.training

CELSIUS = np.array([[30, 38, np.nan, 36], [38, 31, 99, 37]], np.float32)
LABELS = np.array([[0, 2, 1, 2], [2, 0, 3, 2]], np.uint8)


def make_frames(shape, classes=3):
    """Long runs of one label, scattered labels, missing pixels, and a frame with an empty class."""
    random = np.random.default_rng(0)
    celsius = random.normal(0, 20, shape).astype(np.float32)
    celsius[random.random(shape) < 0.1] = np.nan
    labels = random.integers(0, classes + 1, shape).astype(np.uint8)
    labels[:, : shape[1] // 2] = labels[:, : shape[1] // 2, :1]
    celsius[0][labels[0] == 1] = np.nan
    return celsius, labels


def compute_expected_maxima(celsius, labels, classes=3):
    return [compute_reference_stats(*f, classes).max_c for f in zip(celsius, labels, strict=True)]


def test_region_stats_known_input_gives_expected_output(cpu_device):
    stats = ops.region_stats(CELSIUS, LABELS)
    assert_array_equal(stats.max_c, np.array([31, np.nan, 38], np.float32), strict=True)
    assert_array_equal(stats.row, [1, -1, 0], strict=True)
    assert_array_equal(stats.col, [1, -1, 1], strict=True)
    assert_array_equal(stats.mean_c, [30.5, np.nan, 37.25], strict=True)
    assert_array_equal(stats.area, [2, 0, 4], strict=True)


def test_full_frame_keeps_its_mean_exact(cpu_device):
    celsius = np.full((480, 640), 38.1, np.float32)
    stats = ops.region_stats(celsius, np.ones(celsius.shape, np.uint8))
    assert_allclose(stats.mean_c[1], float(celsius[0, 0]), rtol=1e-12)
    assert stats.area.tolist() == [0, celsius.size, 0]


def test_read_only_misaligned_and_broadcast_arrays(cpu_device):
    celsius = np.frombuffer(b"\0" + CELSIUS.tobytes(), np.float32, offset=1).reshape(2, 4)
    labels = np.broadcast_to(LABELS[0], (2, 4))
    assert_array_equal(ops.region_stats(celsius, labels).max_c, [38, 99, 38])
    assert_array_equal(ops.region_max(celsius[None], labels[None]), [[38, 99, 38]])


@pytest.mark.parametrize(
    ("shape", "classes"), [((1, 1, 1), 1), ((3, 67, 131), 3), ((90, 2, 3), 3), ((1, 20, 40), 256)]
)
def test_region_max_of_tensors(device, shape, classes):
    celsius, labels = make_frames(shape, classes)
    tensors = [torch.from_numpy(array).to(device) for array in (celsius, labels)]
    maxima = ops.region_max(*tensors, classes)
    assert (maxima.device, maxima.dtype) == (device, torch.float32)
    assert_array_equal(maxima.cpu(), compute_expected_maxima(celsius, labels, classes))


def test_region_max_distinguishes_infinity_from_empty_region(device):
    celsius = torch.tensor([[[-torch.inf, torch.inf, torch.nan]]], device=device)
    labels = torch.tensor([[[0, 1, 2]]], dtype=torch.uint8, device=device)
    assert_array_equal(
        ops.region_max(celsius, labels, 4).cpu(), [[-np.inf, np.inf, np.nan, np.nan]]
    )


def test_region_max_of_views_on_two_threads_has_no_gradient(compiled_device):
    torch.set_num_threads(2)
    celsius, labels = make_frames((5, 240, 130))
    tensors = torch.tensor(celsius, requires_grad=True), torch.tensor(labels)
    maxima = ops.region_max(*(tensor.to(compiled_device)[:, ::2] for tensor in tensors))
    assert not maxima.requires_grad
    assert_array_equal(maxima.cpu(), compute_expected_maxima(celsius[:, ::2], labels[:, ::2]))


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
@pytest.mark.parametrize("shape", [(0, 4, 5), (2, 0, 5)])
def test_region_max_empty_input_returns_nan(cpu_device, convert, shape):
    maxima = ops.region_max(convert(np.ones(shape, np.float32)), convert(np.ones(shape, np.uint8)))
    assert_array_equal(np.asarray(maxima), np.full((shape[0], 3), np.nan, np.float32), strict=True)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((CELSIUS.astype(float), LABELS), TypeError, "float32 and labels uint8, not .*float64"),
        ((CELSIUS, LABELS.astype(np.int64)), TypeError, "int64"),
        ((CELSIUS, LABELS.T), ValueError, r"HxW shape, not \(.*2, 4\) and \(.*4, 2\)"),
        ((CELSIUS[0], LABELS[0]), ValueError, "HxW shape"),
        ((CELSIUS, LABELS, 0), ValueError, "num_classes"),
        ((CELSIUS, LABELS, 257), ValueError, "num_classes"),
    ],
)
def test_invalid_argument_error_names_it(arguments, error, message):
    celsius, labels, *classes = arguments
    for call, convert in [
        (ops.region_stats, np.asarray),
        (ops.region_max, lambda array: array[None]),
        (ops.region_max, lambda array: torch.from_numpy(array[None])),
    ]:
        with pytest.raises(error, match=message):
            call(convert(celsius), convert(labels), *classes)


def test_mixed_array_and_tensor_raise():
    with pytest.raises(TypeError, match="both be NumPy arrays, not ndarray and Tensor"):
        ops.region_max(CELSIUS[None], torch.from_numpy(LABELS[None]))
    with pytest.raises(TypeError, match="masks must be a torch tensor"):
        ops.region_max(torch.from_numpy(CELSIUS[None]), LABELS[None])
