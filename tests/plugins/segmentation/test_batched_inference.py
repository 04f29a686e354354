"""The batched torch path. It runs on torch's CPU device, and on a GPU where there is one."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import mastiframe
from mastiframe.plugins.cameras.flir_writer import write_seq
from mastiframe.plugins.segmentation.batched_inference import BatchedPredictor
from mastiframe.plugins.segmentation.preprocessing import resize_image, standardize_image
from mastiframe.plugins.simulation.walk import Walk

pytestmark = [pytest.mark.training, pytest.mark.slow]

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def create_predictor(run_network, device="cpu", input_shape=(32, 64)):
    return BatchedPredictor(run_network, torch.device(device), lambda *_: input_shape, 4, True)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shape", [(32, 64), (75, 101), (64, 128), (20, 30), (50, 40)], ids=str)
@pytest.mark.parametrize("noise_c", [0.01, 5])
def test_preprocessing_on_device_matches_opencv(device, shape, noise_c):
    images = list(np.random.default_rng(0).normal(30, noise_c, (11, *shape)).astype(np.float32))
    expected = [standardize_image(resize_image(image, (32, 64)))[None] for image in images]
    actual = create_predictor(torch.nn.Identity(), device)(images)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_frames_of_several_threads_share_batches_and_keep_their_results():
    batch_sizes, release = [], threading.Event()

    def run_network(pixels):
        batch_sizes.append(len(pixels))
        assert release.wait(30)
        return pixels

    predictor = create_predictor(run_network)
    images = np.random.default_rng(0).normal(30, 5, (7, 32, 64)).astype(np.float32)
    with ThreadPoolExecutor(len(images)) as pool:
        futures = [pool.submit(predictor, [image]) for image in images]
        while sum(batch_sizes) + len(predictor._queue) < len(images):
            time.sleep(0.01)
        release.set()
    assert len(batch_sizes) <= 3
    assert max(batch_sizes) <= 4
    for image, future in zip(images, futures, strict=True):
        np.testing.assert_allclose(future.result()[0][0], standardize_image(image), atol=1e-4)


def test_failed_batch_raises_and_later_batches_run():
    def run_network(pixels):
        if len(pixels) == 2:
            raise RuntimeError("out of memory")
        return pixels

    predictor, image = create_predictor(run_network), np.zeros((8, 8), np.float32)
    with pytest.raises(RuntimeError, match="out of memory"):
        predictor([image, image])
    assert len(predictor([image, np.zeros((9, 9), np.float32)])) == 2


def test_screening_in_torch_matches_default_path(tmp_path):
    for seed, rise_c in enumerate((-0.4, 1.8)):
        walk = Walk(seed=seed, frames=24, udder_minus_eye_c=rise_c)
        write_seq(tmp_path / f"{seed + 1}_left.seq", (celsius for celsius, _ in walk))
    default, batched = (
        mastiframe.screen(tmp_path, overrides=[f"segmenter.device={device}"])
        for device in ("cpu", "auto")
    )
    assert [str(row.verdict) for row in batched] == ["suspect", "normal"]
    for actual, expected in zip(batched, default, strict=True):
        assert (actual.cow, actual.verdict) == (expected.cow, expected.verdict)
        for name in ("eye_c", "udder_c"):
            assert actual.features[name] == pytest.approx(expected.features[name], abs=0.1)
