import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mastiframe import ops
from mastiframe.ops._regions import compute_reference_stats

pytestmark = pytest.mark.training

hypothesis = pytest.importorskip("hypothesis")
st = hypothesis.strategies

VIEWS = [
    lambda array: array,
    lambda array: array[1:, 3:],
    lambda array: array[::-1],
    lambda array: array[:, ::-1],
    lambda array: array[::2, ::3],
    np.asfortranarray,
]


@st.composite
def draw_labeled_frames(draw):
    """Frames painted from a few values, so that maxima tie, with labels in runs of any length."""
    shape = draw(st.integers(0, 9)), draw(st.integers(0, 140))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    palette = draw(st.lists(st.floats(width=32), min_size=1, max_size=6))
    celsius = random.choice(np.array(palette, np.float32), shape)
    noisy = random.random(shape) < draw(st.sampled_from([0, 0.05, 1]))
    celsius[noisy] = random.normal(35, 3, noisy.sum())
    run = draw(st.sampled_from([1, 7, 50, 400]))
    runs = random.choice(np.array([0, 1, 2, 3, 255], np.uint8), celsius.size // run + 1)
    labels = runs.repeat(run)[: celsius.size].reshape(shape)
    crop = draw(st.sampled_from(VIEWS))
    # The two need not share their strides.
    return crop(celsius), draw(st.sampled_from([np.asarray, np.copy]))(crop(labels))


@pytest.mark.parametrize("avx2", [True, False], ids=["best", "baseline"])
def test_kernels_equal_numpy(cpu_extension, avx2):
    cpu_extension.enable_avx2(avx2)

    @hypothesis.settings(max_examples=400, deadline=None, database=None)
    @hypothesis.given(draw_labeled_frames(), st.sampled_from([1, 2, 3, 5, 256]))
    def check_frame(frame, classes):
        celsius, labels = frame
        actual = ops.region_stats(celsius, labels, classes)
        expected = compute_reference_stats(celsius, labels, classes)
        for field in ("max_c", "row", "col", "area"):
            assert_array_equal(getattr(actual, field), getattr(expected, field), strict=True)
        # The two sum in different orders.
        largest = float(np.abs(celsius[np.isfinite(celsius)]).max(initial=0))
        assert_allclose(actual.mean_c, expected.mean_c, rtol=0, atol=1e-12 * largest)
        assert_array_equal(ops.region_max(celsius[None], labels[None], classes), [expected.max_c])

    check_frame()
