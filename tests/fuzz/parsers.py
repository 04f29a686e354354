"""Mutate valid camera, sheet and annotation files at random, and read them under a memory limit.

Each must give valid frames or a one-line `InputError`. Any other exception, a crash, a hang or a
runaway allocation ends the run, and leaves the input in the directory that is printed first.
"""

import argparse
import faulthandler
import io
import os
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
import zipfile
from collections import Counter
from pathlib import Path

import builders
import cv2
import numpy as np

from mastiframe import InputError, UsageError, intensity
from mastiframe.config.overrides import compose_config
from mastiframe.io.tables import read_table
from mastiframe.io.tables.milk_sheet import read_milk_tests
from mastiframe.modeling.datasets.segmentation_dataset import read_datasets
from mastiframe.pipeline.frame_reader import RecordingReader

TIMEOUT_SECONDS = 30
SOURCES = [
    {"name": "auto", "range_c": [20, 40]},
    {"name": "auto", "range_c": [20, 40], "palette": "inferno", "scale": 0.04, "unit": "F"},
]
CONFIG = compose_config()
EXTREMES = [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\x7f\xff", b"\0\x80", b"\1\0"]
TOKENS = (
    b'0 -1 1e308 99999999999999999999 1048576 30000 0.5 NaN null true "" [] {} [[0]] ; "'.split()
)


def mutate_bytes(data, rng):
    if data.startswith(b"PK") and rng.random() < 0.8:  # or only the checksum would be tested
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        name = rng.choices(list(members), [len(member) + 200 for member in members.values()])[0]
        return builders.encode_zip(members | {name: mutate_bytes(members[name], rng)})
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        # Headers lie at either end of a file.
        window = min(rng.choice([40, 300, 1500, len(data)]), len(data)) or 1
        offset = rng.randrange(-window // 2, window) % (len(data) or 1)
        span = slice(offset, offset + rng.choice([1, 2, 4, 30, 500]))
        match rng.randrange(7):
            case 0 | 1:
                data[offset : offset + 1] = rng.randbytes(1)
            case 2:
                extreme = rng.choice(EXTREMES)
                data[offset : offset + len(extreme)] = extreme
            case 3:
                data[span] = data[span] * rng.choice([0, 2, 50])
            case 4:
                del data[offset:]
            case _:
                if token := re.compile(rb'[\d.]+|"\w*"|\[[^][]*\]').search(bytes(data), offset):
                    data[token.start() : token.end()] = rng.choice(TOKENS)
    return bytes(data)


def check_frame(frame):
    assert min(frame.shape) > 0
    if frame.celsius is None:
        assert frame.picture.dtype == np.uint8
        assert frame.problem
        assert intensity(frame).shape == frame.shape
    else:
        assert (frame.celsius.dtype, frame.celsius.ndim) == (np.float32, 2)
        assert not np.isinf(frame.celsius).any()
        assert 0 <= frame.error_c < np.inf


def read_input(directory, source):
    if (directory / "camera").exists():
        recording = RecordingReader(source).open(directory / "camera")
        assert len(recording)
        for frame in recording:
            check_frame(frame)
        return
    if (directory / "sheet").exists():
        tests = read_milk_tests(read_table(directory / "sheet"), CONFIG.data)
        assert all(test.scc is None or 0 < test.scc < np.inf for test in tests)
        return
    for outlined in read_datasets([directory], CONFIG.replace_fields(source=source)):
        frame, mask = outlined.load()
        assert (mask.shape, mask.dtype) == (frame.shape, np.uint8)
        assert mask.max() <= 2


def is_accepted(directory, files, source):
    shutil.rmtree(directory)
    for name, data in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(data)
    # CPU time, so that a busy machine is no failure. The wall-clock limit catches a deadlock.
    signal.setitimer(signal.ITIMER_PROF, TIMEOUT_SECONDS)
    faulthandler.dump_traceback_later(20 * TIMEOUT_SECONDS, exit=True)
    try:
        read_input(directory, source)
    except UsageError:  # such as a sheet whose result column has lost its name
        return False
    except InputError as error:
        assert "\n" not in error.cause
        cause = error
        while cause := cause.__context__:
            if isinstance(cause, MemoryError):
                raise cause from None
        return False
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        faulthandler.cancel_dump_traceback_later()
    return True


def run_fuzzer(directory, rng, seconds, max_cases):
    seeds = {kind: {"camera": data} for kind, data in builders.build_camera_files().items()}
    seeds |= {kind: {"sheet": data} for kind, data in builders.build_milk_sheets().items()}
    seeds |= builders.build_annotation_datasets()
    for kind, files in seeds.items():
        assert is_accepted(directory, files, SOURCES[0]), f"the undamaged {kind} was refused"
    counts, deadline = Counter(), time.monotonic() + seconds
    while time.monotonic() < deadline and counts.total() < max_cases:
        files = seeds[rng.choice(list(seeds))]
        name, data = next(iter(files.items()))
        outcome = is_accepted(
            directory, files | {name: mutate_bytes(data, rng)}, rng.choice(SOURCES)
        )
        counts["read" if outcome else "refused"] += 1
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--cases", type=int, default=sys.maxsize, help="stop sooner, after so many")
    parser.add_argument("--seed", type=int, default=random.randrange(2**32))
    parser.add_argument("--memory-mb", type=int, default=2048)
    options = parser.parse_args()
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"  # before the builders first use it
    cv2.setNumThreads(0)  # each thread's stack and heap would count against the cap
    resource.setrlimit(resource.RLIMIT_DATA, (options.memory_mb * 2**20,) * 2)
    temporary_directory = Path(tempfile.mkdtemp(prefix="mastiframe-fuzz-"))
    print(f"Seed {options.seed}, in {temporary_directory}", flush=True)
    counts = run_fuzzer(
        temporary_directory, random.Random(options.seed), options.seconds, options.cases
    )
    shutil.rmtree(temporary_directory)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{counts['read']} read, {counts['refused']} refused, no fault; peak {peak_mb} MB")
