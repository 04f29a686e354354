"""Screening on a GPU as a whole process, beside the CPU path and a batched float16 U-Net script.

python benchmarks/gpu.py
"""

import tempfile
from contextlib import chdir

import torch
from common import describe_hardware, print_table
from speed import HERE, time_verb, write_recording

VIDEO_COUNT, FRAMES_PER_VIDEO = 10, 600


def main() -> None:
    print(f"{torch.cuda.get_device_name()}; {describe_hardware()}\n")
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        files = [
            write_recording(f"{200 + i}", 9200 + i, FRAMES_PER_VIDEO) for i in range(VIDEO_COUNT)
        ]
        baselines = {
            "batched float16 U-Net": [HERE / "assembled/screen_gpu.py", *files],
            "segmenter.device=cpu": ["-m", "mastiframe", "screen", *files, "--out", "out"],
        }
        rows = time_verb("on the GPU", "screen", files, baselines, ["segmenter.device=cuda"], False)
        print_table(("Work", "Command", "Python", "Rival", "Ratio"), rows)


if __name__ == "__main__":
    main()
