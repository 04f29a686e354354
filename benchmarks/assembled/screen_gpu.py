"""Screening on a GPU as a researcher would assemble it: flirpy, and batches through an smp
ResNet-18 U-Net in float16.

Usage: screen_gpu.py FILE... The weights are random, which costs the same time as trained ones. It
writes no report and rejects no frames, both of which favour it.
"""

import sys
from itertools import batched

import numpy as np
import segmentation_models_pytorch as smp
import torch
from flirpy.io.seq import Seq

BATCH_SIZE = 32


@torch.inference_mode()
def main(*files: str) -> None:
    network = smp.Unet("resnet18", encoder_weights=None, in_channels=1, classes=3).eval()
    network.to("cuda", torch.float16, memory_format=torch.channels_last)
    for file in files:
        video, maxima = Seq(file), []
        for indices in batched(range(len(video)), BATCH_SIZE):
            frames = np.array([video[i].get_radiometric_image() for i in indices], np.float32)
            celsius = torch.from_numpy(frames).cuda()[:, None]
            spread, mean = torch.std_mean(celsius, (2, 3), keepdim=True)
            pixels = torch.nn.functional.pad((celsius - mean) / spread, (0, 0, 0, 16))
            mask = network(pixels.half())[:, :, :240].argmax(1, keepdim=True)
            maxima.append(torch.stack([celsius.where(mask == k, -np.inf).max() for k in (1, 2)]))
        print(file, torch.stack(maxima).amax(0).tolist())


if __name__ == "__main__":
    main(*sys.argv[1:])
