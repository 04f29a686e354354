"""Times each kernel beside what one would otherwise use, and prints a Markdown table.

    python benchmarks/kernels.py [--threads 1 2] [--device cuda] [--only eca] [--no-compile]

Needs torch and NumPy. OpenCV and segmentation-models-pytorch add rivals when they are installed.
"""

import argparse
import platform
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mastiframe import ops
from mastiframe.ops import reference

Call = Callable[[], object]
Operator = Callable[..., Tensor]
CLASSES = 3
BASELINES = ("eager", "compile", "smp", "NumPy", "OpenCV")
ROUNDS = 5


@dataclass
class Case:
    """One row. ``bind`` turns an operator into the call that is timed."""

    name: str
    shape: str
    kernel: Operator
    reference_operator: Operator
    bind_operator: Callable[[Operator], Call]
    baselines: dict[str, Call] = field(default_factory=dict)


def make_labels(images: int, height: int, width: int) -> Tensor:
    """A side view's proportions: an eye of 0.3 % of the frame, and an udder of 6 %."""
    y, x = torch.linspace(0, 1, height)[:, None], torch.linspace(0, 1, width)
    shift = 0.1 * torch.rand(images, 1, 1)
    eye = (x - 0.1 - shift) ** 2 + (y - 0.2) ** 2 < 0.03**2
    udder = (x - 0.7 - shift) ** 2 + (y - 0.7) ** 2 < 0.14**2
    return (eye + 2 * udder).to(torch.uint8)


def bind_training_step(operator: Operator, *inputs: Tensor, upstream: Tensor | None = None) -> Call:
    leaves = [tensor for tensor in inputs if tensor.requires_grad]
    return lambda: torch.autograd.grad(operator(*inputs), leaves, upstream)


def describe_input(maps: Tensor) -> str:
    layout = "" if maps.is_contiguous() else ", channels last"
    return f"{'x'.join(map(str, maps.shape))}, {str(maps.dtype).removeprefix('torch.')}{layout}"


def make_eca_case(device: str, shape: tuple[int, ...], dtype: torch.dtype, layout: Any) -> Case:
    x = torch.randn(shape, device=device).to(dtype, memory_format=layout).requires_grad_()
    weight = torch.randn(5, device=device, requires_grad=True)
    upstream = torch.randn_like(x)

    def bind_operator(operator: Operator) -> Call:
        return bind_training_step(operator, x, weight, upstream=upstream)

    return Case("ECA", describe_input(x), ops.eca, reference.eca, bind_operator)


def generate_eca_cases(device: str) -> Iterator[Case]:
    yield make_eca_case(device, (8, 96, 16, 12), torch.float32, torch.channels_last)
    yield make_eca_case(device, (8, 24, 64, 48), torch.float32, torch.channels_last)
    yield make_eca_case(device, (8, 64, 256, 256), torch.float32, torch.channels_last)
    yield make_eca_case(device, (8, 64, 256, 256), torch.float32, torch.contiguous_format)
    yield make_eca_case(device, (8, 64, 256, 256), torch.bfloat16, torch.channels_last)


def make_loss_case(name: str, function: str, maps: Tensor, target: Tensor) -> Case:
    def bind_operator(operator: Operator) -> Call:
        return bind_training_step(operator, maps, target)

    return Case(
        name,
        describe_input(maps),
        getattr(ops, function),
        getattr(reference, function),
        bind_operator,
    )


def make_loss_inputs(device: str, images: int, side: int, layout: Any) -> tuple[Tensor, Tensor]:
    """The output of a network part of the way through its training."""
    target = make_labels(images, side, side).long().to(device)
    one_hot = torch.nn.functional.one_hot(target, CLASSES).permute(0, 3, 1, 2)
    maps = (3 * one_hot + torch.randn(one_hot.shape, device=device)).softmax(1)
    return maps.contiguous(memory_format=layout).requires_grad_(), target


def generate_centroid_cases(device: str) -> Iterator[Case]:
    last, first = torch.channels_last, torch.contiguous_format
    for setting in ((2, 64, last), (8, 256, last), (8, 256, first)):
        yield make_loss_case("Centroid loss", "centroid_loss", *make_loss_inputs(device, *setting))


def generate_lovasz_cases(device: str) -> Iterator[Case]:
    for images, side in ((2, 64), (8, 256)):
        inputs = make_loss_inputs(device, images, side, torch.channels_last)
        case = make_loss_case("Lovász-Softmax", "lovasz_softmax", *inputs)
        if find_spec("segmentation_models_pytorch"):
            # Its public class would add a softmax, which the others are not charged for.
            from segmentation_models_pytorch.losses.lovasz import _lovasz_softmax

            case.baselines["smp"] = case.bind_operator(_lovasz_softmax)
        yield case


def compute_numpy_maxima(celsius: np.ndarray, masks: np.ndarray) -> list[Any]:
    return [
        np.fmax.reduce(celsius, axis=(1, 2), where=masks == label, initial=-np.inf)
        for label in range(CLASSES)
    ]


def compute_opencv_maxima(celsius: np.ndarray, masks: np.ndarray) -> list[float]:
    import cv2

    return [
        cv2.minMaxLoc(frame, (mask == label).view(np.uint8))[1]
        for frame, mask in zip(celsius, masks, strict=True)
        for label in range(CLASSES)
    ]


def make_region_case(device: str, frames: int, arrays: bool) -> Case:
    celsius = 30 + torch.randn(frames, 240, 320, device=device)
    masks = make_labels(*celsius.shape).to(device)

    def bind_operator(operator: Operator) -> Call:
        if arrays and operator is ops.region_max:
            return partial(operator, celsius.numpy(), masks.numpy())
        return partial(operator, celsius, masks)

    shape = f"{describe_input(celsius)}, {'arrays' if arrays else 'tensors'}"
    case = Case("Region maximum", shape, ops.region_max, reference.region_max, bind_operator)
    if device == "cpu":
        case.baselines["NumPy"] = partial(compute_numpy_maxima, celsius.numpy(), masks.numpy())
        if find_spec("cv2"):
            case.baselines["OpenCV"] = partial(
                compute_opencv_maxima, celsius.numpy(), masks.numpy()
            )
    return case


def generate_region_cases(device: str) -> Iterator[Case]:
    for arrays in (True, False) if device == "cpu" else (False,):
        for frames in (1, 64):
            yield make_region_case(device, frames, arrays)


GROUPS = {
    "eca": generate_eca_cases,
    "centroid": generate_centroid_cases,
    "lovasz": generate_lovasz_cases,
    "region": generate_region_cases,
}


def measure_median_seconds(calls: dict[str, Call], device: str) -> dict[str, float]:
    """The contenders take turns, so that a change in the machine's load reaches them all."""

    def synchronize_device() -> None:
        if device != "cpu":
            torch.cuda.synchronize(device)

    def measure_seconds(call: Call, repeats: int) -> float:
        # As in a training loop, a timed call inherits the memory that its like has just freed.
        call()
        synchronize_device()
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        synchronize_device()
        return (time.perf_counter() - start) / repeats

    repeats = {name: max(1, round(0.03 / measure_seconds(call, 1))) for name, call in calls.items()}
    rounds = [
        {name: measure_seconds(calls[name], repeats[name]) for name in calls} for _ in range(ROUNDS)
    ]
    return {name: statistics.median(times[name] for times in rounds) for name in calls}


def capture_graph(call: Call) -> Call:
    """Replays the call's kernels without Python, as training and screening do on a GPU."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        call()
    with torch.cuda.graph(graph, stream=stream):
        call()
    return graph.replay


def measure_case(case: Case, device: str, threads: int, with_compile: bool) -> Iterator[str]:
    torch.set_num_threads(threads)
    if "OpenCV" in case.baselines:
        import_module("cv2").setNumThreads(threads)
    calls = {
        "kernel": case.bind_operator(case.kernel),
        "eager": case.bind_operator(case.reference_operator),
    }
    if with_compile:
        torch.compiler.reset()
        calls["compile"] = case.bind_operator(
            torch.compile(case.reference_operator, fullgraph=True, dynamic=False)
        )
    mode = f"{threads} threads" if device == "cpu" else "launched"
    yield format_row(case, mode, measure_median_seconds(calls | case.baselines, device))
    if device != "cpu":
        graphs = {name: capture_graph(call) for name, call in calls.items()}
        yield format_row(case, "CUDA graph", measure_median_seconds(graphs, device))


def format_row(case: Case, mode: str, times: dict[str, float]) -> str:
    ratios = [
        f"{times[name] / times['kernel']:.2f}x" if name in times else "" for name in BASELINES
    ]
    return format_markdown_row(case.name, case.shape, mode, f"{times['kernel'] * 1e3:.3g}", *ratios)


def format_markdown_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def describe_device(device: str) -> str:
    if device != "cpu":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--threads", type=int, nargs="+", help="default: 1, then torch's own")
    parser.add_argument("--only", choices=GROUPS, nargs="+", default=list(GROUPS))
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    options = parser.parse_args()
    status = ops.backends()[torch.device(options.device).type]
    if not status["active"]:
        raise SystemExit(f"no kernels to time on {options.device}: {status['reason']}")
    counts = {1, torch.get_num_threads()} if options.device == "cpu" else {1}
    torch.manual_seed(0)
    print(
        f"{describe_device(options.device)}, torch {torch.__version__}, median of {ROUNDS} rounds."
    )
    print("ECA and the losses are timed forward and backward.")
    print("Each ratio is that rival's time over the kernel's.\n")
    header = ("Operator", "Input", "Mode", "Kernel, ms", *BASELINES)
    print(format_markdown_row(*header), format_markdown_row(*["---"] * len(header)), sep="\n")
    for group in options.only:
        for case in GROUPS[group](options.device):
            for threads in options.threads or sorted(counts):
                for row in measure_case(case, options.device, threads, not options.no_compile):
                    print(row, flush=True)


if __name__ == "__main__":
    main()
