"""The papers' heavy steps beside their plain forms, on one thread each. Inputs are random."""

import multiprocessing
import os
import resource
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import describe_hardware, print_table
from threadpoolctl import threadpool_limits

from mastiframe.plugins.zone_ann.network import LevenbergMarquardt, initialize_layers
from mastiframe.plugins.zone_ann.steps import Linearization
from mastiframe.sdk import Network, export_onnx

rng = np.random.default_rng(0)


def compare_timings(
    name: str, optimized: Callable[[], Any], baseline: Callable[[], Any], runs: int
) -> list[str]:
    optimized_ms, baseline_ms = (
        1000 * min(timeit.repeat(function, number=1, repeat=runs))
        for function in (optimized, baseline)
    )
    return [
        name,
        f"{optimized_ms:.1f} ms",
        f"{baseline_ms:,.0f} ms",
        f"{baseline_ms / optimized_ms:.3g}x",
    ]


def measure_step() -> list[str]:
    layers = initialize_layers([54, 54, 27, 10, 1], np.random.RandomState(0))
    rows, targets = rng.uniform(-1, 1, (350, 54)), rng.uniform(-1, 1, 350)
    linearized = Linearization(layers, rows, targets)
    pairs = zip(linearized.inputs, linearized.deltas, strict=True)
    jacobian = np.hstack([(a[:, :, None] * b[:, None]).reshape(350, -1) for a, b in pairs])

    def solve_textbook() -> Any:
        normal = jacobian.T @ jacobian + 1e-3 * np.eye(jacobian.shape[1])
        return np.linalg.solve(normal, jacobian.T @ linearized.errors)

    def run_optimized() -> Any:
        return np.concatenate(
            [p.ravel() for p in Linearization(layers, rows, targets).solve_step(1e-3)]
        )

    agreement = f"largest difference {np.abs(run_optimized() - solve_textbook()).max():.0e}"
    return [
        *compare_timings("Levenberg-Marquardt step, 350 x 4,746", run_optimized, solve_textbook, 3),
        agreement,
    ]


def measure_fit_memory() -> float:
    rows = rng.uniform(-1, 1, (20_000, 54))
    LevenbergMarquardt(max_epochs=1, validation_share=0).fit(rows, rows[:, 0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure_networks(directory: Path) -> Iterator[list[str]]:
    import torch

    from mastiframe.plugins.cle_unet.networks.published import CLEUNet
    from mastiframe.plugins.efficientnet.backbone import Backbone

    torch.set_num_threads(1)
    for name, module, pixels, runs in (
        (
            "EfficientNet-B3",
            Backbone("efficientnet_b3.ra2_in1k"),
            255 * torch.rand(1, 3, 224, 224),
            20,
        ),
        ("CLE-UNet at full width", CLEUNet().eval(), torch.randn(1, 1, 256, 256), 3),
    ):
        (directory / "graph.onnx").write_bytes(export_onnx(module, pixels))
        run_optimized = partial(
            Network(directory / "graph.onnx", float32=isinstance(module, Backbone)), pixels.numpy()
        )
        run_eager = partial(torch.inference_mode()(module), pixels)
        actual, expected = run_optimized().ravel(), run_eager().numpy().ravel()
        cosine = actual @ expected / np.linalg.norm(actual) / np.linalg.norm(expected)
        yield [*compare_timings(name, run_optimized, run_eager, runs), f"cosine {cosine:.5f}"]


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        peak_mb = pool.apply(measure_fit_memory)
    print(f"{describe_hardware()}\n\nAn epoch on 20,000 samples takes {peak_mb:.0f} MB.\n")
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with threadpool_limits(1), tempfile.TemporaryDirectory() as directory:
        rows = [measure_step(), *measure_networks(Path(directory))]
    print_table(("Step", "Ours", "Plain", "Ratio", "Agreement"), rows)
