import pytest
import torch

import mastiframe
from mastiframe import MastiframeError
from mastiframe.config.overrides import compose_config
from mastiframe.config.registry import create_component
from mastiframe.plugins.segmentation.training import precision, weights
from mastiframe.plugins.segmentation.training.settings import LossSettings
from mastiframe.plugins.segmentation.training.step import TrainingStep

pytestmark = [pytest.mark.training, pytest.mark.slow]

LOSS_SETTINGS = LossSettings(1, 1, 1, 1, 0.5)


def create_step(device, use_cuda_graph):
    segmenter = create_component(
        "segmenter", compose_config(["segmenter=cle_unet", "segmenter.width=8"]).segmenter
    )
    segmenter.supports_cuda_graph = use_cuda_graph
    torch.manual_seed(0)
    network = weights.move_network(segmenter.build_network(is_fresh=True), device)
    optimizer = torch.optim.AdamW([{"params": network.parameters(), "rate_factor": 1}], fused=True)
    return TrainingStep(segmenter, network, optimizer, device)


def create_batch(seed):
    pixels = torch.randn(4, 1, 32, 32, generator=torch.Generator().manual_seed(seed))
    target = (pixels[:, 0] > 0).byte() + (pixels[:, 0] > 1).byte()
    return pixels, target, torch.ones(4, 3, dtype=torch.bool)


def test_step_reads_no_value_back_from_device(monkeypatch):
    """Meta tensors hold no values, so any read that would synchronise a GPU raises."""
    step = create_step(torch.device("cpu"), use_cuda_graph=False)
    step.network.to("meta")
    step._inputs = [tensor.to("meta") for tensor in create_batch(0)]
    monkeypatch.setattr(step.optimizer, "step", lambda: None)  # fused AdamW has no meta kernel
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", lambda *_, **__: None)
    assert step(create_batch(0), 0.01, LOSS_SETTINGS).is_meta


@pytest.mark.gpu
@pytest.mark.parametrize("half_dtype", [torch.bfloat16, torch.float16], ids=str)
def test_cuda_graph_trains_like_eager_steps_without_synchronising(half_dtype, monkeypatch):
    monkeypatch.setattr(precision, "get_half_dtype", lambda device: half_dtype)
    batches = [[tensor.pin_memory() for tensor in create_batch(seed)] for seed in range(40)]
    curves = []
    for use_cuda_graph in (False, True):
        step = create_step(torch.device("cuda"), use_cuda_graph)
        step(batches[0], 0.0, LOSS_SETTINGS)
        torch.cuda.set_sync_debug_mode("error")
        try:
            losses = [step(batch, 0.01, LOSS_SETTINGS) for batch in batches]
        finally:
            torch.cuda.set_sync_debug_mode("default")
        curves.append(torch.stack(losses).cpu())
    assert curves[1][-1] < 0.7 * curves[1][0]
    torch.testing.assert_close(curves[1], curves[0], rtol=0.15, atol=0)


def test_diverged_training_is_reported(disc_dataset, tiny_model_overrides, tmp_path):
    overrides = [
        *tiny_model_overrides,
        "train.steps=20",
        "train.learning_rate=1e30",
        "train.device=cpu",
    ]
    with pytest.raises(MastiframeError, match="training diverged"):
        mastiframe.train(disc_dataset, tmp_path / "model", overrides=overrides)
