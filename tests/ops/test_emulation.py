"""Mutation tests: the emulation and the self-check must detect bugs in the CUDA sources."""

import pytest
import torch

from mastiframe import ops
from mastiframe.ops import _selfcheck, reference

pytestmark = [pytest.mark.training, pytest.mark.slow]

BARRIER = "  __syncthreads();\n"


@pytest.fixture
def check_warp_orders(emulator, emulate, tmp_path):
    """Whether region maxima are right in each warp order, after one edit to the sources."""

    def run_order(edited, old, new):
        module = emulator.build_mutant(tmp_path, "region_cuda.cu", edited, old, new)
        # The hottest pixel of each class is held by the last warp.
        celsius = torch.arange(256.0).reshape(1, 16, 16)
        masks = (celsius % 3).to(torch.uint8)
        verdicts = []
        for reverse in (False, True):
            emulate(module, reverse)
            maxima = ops.region_max(celsius, masks)
            verdicts.append(torch.equal(maxima, reference.region_max(celsius, masks)))
        return verdicts

    return run_order


def test_emulation_equivalent_mutant_passes(check_warp_orders):
    assert check_warp_orders("cuda_launch.h", BARRIER, BARRIER * 2) == [True, True]


def test_missing_barrier_is_caught_by_one_order(check_warp_orders):
    assert check_warp_orders("cuda_launch.h", BARRIER, "") == [False, True]


def test_thread_that_leaves_before_shuffle_is_caught(check_warp_orders):
    line = "  float local_celsius["
    with pytest.raises(RuntimeError, match="part of a warp missed a shuffle"):
        check_warp_orders("region_cuda.cu", line, f"  if (threadIdx.x == 5) return;\n{line}")


def test_warp_that_leaves_before_barrier_is_caught(check_warp_orders):
    line = "  float local_celsius["
    with pytest.raises(RuntimeError, match="part of a block missed a barrier"):
        check_warp_orders("region_cuda.cu", line, f"  if (threadIdx.x < 32) return;\n{line}")


def test_self_check_passes_on_real_sources(emulator, emulate):
    emulate(emulator.module, reverse=False)
    with torch.inference_mode(), torch.autocast("cpu"):
        state = torch.get_rng_state()
        assert _selfcheck.find_disagreement(torch.device("cpu")) == ""
    assert torch.equal(state, torch.get_rng_state())


def test_self_check_catches_unwritten_shared_memory(emulator, emulate, tmp_path):
    guard = "threadIdx.x % kWarp == 0"
    bug = "centroid_cuda.cu", "cuda_launch.h", guard, f"{guard} && threadIdx.x < 224"
    emulate(emulator.build_mutant(tmp_path, *bug), reverse=False)
    assert "differs from its reference" in _selfcheck.find_disagreement(torch.device("cpu"))
