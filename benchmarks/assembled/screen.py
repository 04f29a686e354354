"""Screening as a researcher would assemble it: flirpy, an smp ResNet-18 U-Net, and NumPy.

Usage: screen.py NETWORK FILE... where NETWORK is `eager`, or that U-Net's ONNX file for OpenVINO.
The weights are random, which costs the same time as trained ones. It writes no report and rejects
no frames, both of which favour it.
"""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from flirpy.io.seq import Seq

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"


def create_eager_network() -> Callable[[Any], Any]:
    import segmentation_models_pytorch as smp
    import torch

    network = smp.Unet("resnet18", encoder_weights=None, in_channels=1, classes=3).eval()
    return torch.inference_mode()(lambda pixels: network(torch.from_numpy(pixels)).numpy())


def create_openvino_network(path: str) -> Callable[[Any], Any]:
    import openvino

    model = openvino.Core().compile_model(path, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"})
    return lambda pixels: model.create_infer_request().infer(pixels)[0]


def main(kind: str, *files: str) -> None:
    network = create_eager_network() if kind == "eager" else create_openvino_network(kind)

    def measure_maxima(celsius: Any) -> list[float]:
        pixels = np.pad((celsius - celsius.mean()) / celsius.std(), ((0, 16), (0, 0)))
        mask = network(pixels.astype(np.float32)[None, None])[0, :, :240].argmax(axis=0)
        return [celsius.max(initial=-np.inf, where=mask == label) for label in (1, 2)]

    # torch spreads one frame over the cores, and OpenVINO does best with a frame on each.
    with ThreadPoolExecutor(1 if kind == "eager" else os.cpu_count()) as pool:
        for file in files:
            video = Seq(file)
            frames = (video[index].get_radiometric_image() for index in range(len(video)))
            print(file, np.max(list(pool.map(measure_maxima, frames)), axis=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
