"""Each verb as a whole process, from the command line and from Python, beside what a user could
assemble instead. All inputs are simulated.

    python benchmarks/speed.py [startup] [video] [stills] [tables] [herd]
"""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from common import describe_hardware, print_table

from mastiframe.plugins.cameras.flir_writer import write_seq
from mastiframe.plugins.simulation.walk import Walk

HERE = Path(__file__).resolve().parent
SCREEN, BASELINES = HERE / "assembled/screen.py", HERE / "assembled/others.py"
EXPORT = (
    "import sys, torch, mastiframe, segmentation_models_pytorch as smp\n"
    "network = smp.Unet('resnet18', encoder_weights=None, in_channels=1, classes=3).eval()\n"
    "open(sys.argv[1], 'wb').write(mastiframe.sdk.to_onnx(network, torch.zeros(1, 1, 256, 320)))"
)
# A child starts with its parent's peak memory, so a bare Python stands in between.
TIMER = (
    "import os, subprocess, sys, time\n"
    "start = time.perf_counter()\n"
    "_, status, use = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)\n"
    "print(time.perf_counter() - start, use.ru_maxrss / 1024)\n"
    "sys.exit(bool(status))"
)
OUTPUT_DIRECTORY = Path("out")

Row = tuple[str, ...]


def measure_process(*arguments: object) -> tuple[float, float]:
    """Seconds and peak megabytes of one Python process. A short one is the best of several."""
    runs: list[tuple[float, float]] = []
    while len(runs) < 10 and sum(seconds for seconds, _ in runs) < 5:
        shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
        command = [sys.executable, "-c", TIMER, sys.executable, *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
        if process.returncode:
            raise SystemExit(f"{arguments} failed:\n{process.stderr}")
        seconds, megabytes = map(float, process.stdout.split())
        runs.append((seconds, megabytes))
    return min(runs)


def format_measurement(result: tuple[float, float]) -> str:
    return f"{result[0]:.3g} s, {result[1]:.0f} MB"


def time_verb(
    name: str,
    verb: str,
    paths: Sequence[Path] = (),
    baselines: dict[str, Sequence[object]] | None = None,
    settings: Sequence[str] = (),
    from_python: bool = True,
) -> Iterator[Row]:
    writes = verb not in ("inspect", "plugins", "doctor")
    arguments = [repr(list(map(str, paths)))] * bool(paths) + [repr(str(OUTPUT_DIRECTORY))] * writes
    arguments += [f"overrides={list(settings)!r}"] * bool(settings)
    call = f"mastiframe.{'list_plugins' if verb == 'plugins' else verb}({', '.join(arguments)})"
    python = (
        format_measurement(measure_process("-c", f"import mastiframe; {call}"))
        if from_python
        else ""
    )
    measured = measure_process(
        "-m", "mastiframe", verb, *paths, *settings, *["--out", OUTPUT_DIRECTORY] * writes
    )
    if verb == "screen":
        with (OUTPUT_DIRECTORY / "results.csv").open(encoding="utf-8-sig") as file:
            name += f" ({sum(int(row['frames']) for row in csv.DictReader(file)):,} frames)"
    cells = (f"`{verb}` {name}", format_measurement(measured), python)
    for label, command in (baselines or {}).items():
        baseline = measure_process(*command)
        yield (
            *cells,
            f"{label}: {format_measurement(baseline)}",
            f"{baseline[0] / measured[0]:.2g}x",
        )
        cells = ("", "", "")
    if not baselines:
        yield *cells, "", ""


def write_recording(name: str, seed: int, frames: int) -> Path:
    walk = [celsius for celsius, _ in Walk(seed=seed, frames=min(frames, 90))]
    return write_seq(Path(f"{name}_left.seq"), islice(cycle(walk), frames))


def time_startup() -> Iterator[Row]:
    measured = measure_process("-m", "mastiframe", "--help")
    baseline = measure_process("-c", "import argparse; argparse.ArgumentParser().print_help()")
    yield (
        "`--help`",
        format_measurement(measured),
        "",
        f"argparse: {format_measurement(baseline)}",
        f"{baseline[0] / measured[0]:.2g}x",
    )
    for verb in ("plugins", "doctor", "demo"):
        yield from time_verb("", verb)
    one = [write_recording("1", 9100, 1)]
    baselines = {"`import torch`": ["-c", "import torch"], "eager U-Net": [SCREEN, "eager", *one]}
    yield from time_verb("one picture", "screen", one, baselines)
    yield from time_verb("one picture", "inspect", one, {"flirpy": [BASELINES, "inspect", *one]})


def time_video() -> Iterator[Row]:
    subprocess.run([sys.executable, "-c", EXPORT, "unet.onnx"], check=True)
    files = [write_recording(f"{200 + index}", 9200 + index, 90) for index in range(10)]
    baselines = {
        "eager U-Net": [SCREEN, "eager", *files],
        "in OpenVINO": [SCREEN, "unet.onnx", *files],
    }
    yield from time_verb("10 videos", "screen", files, baselines)
    for frames in (300, 3000):
        yield from time_verb(
            "one video", "screen", [write_recording("300", 9300, frames)], from_python=False
        )


def time_stills() -> Iterator[Row]:
    pictures = [write_recording(f"{400 + index}", 9400 + index, 1) for index in range(50)]
    for count in (1000, 10_000):
        (directory := Path(f"stills{count}")).mkdir()
        for index, picture in zip(range(count), cycle(pictures)):
            os.link(picture, directory / f"{index}_left.seq")
        yield from time_verb("stills", "screen", [directory], from_python=count == 1000)
    files = sorted(Path("stills1000").iterdir())
    yield from time_verb(
        "1,000 stills", "inspect", files, {"flirpy": [BASELINES, "inspect", *files]}
    )
    baselines = {"eager U-Net": [BASELINES, "segment", ".", *pictures]}
    yield from time_verb("50 stills", "segment", pictures, baselines)


def write_table(cows: int, visits: int) -> Path:
    rng, cow = np.random.default_rng(cows), np.repeat(np.arange(cows), visits)
    values = rng.normal(size=(cows, 8))[cow] + rng.normal(size=(len(cow), 8))
    label = values[:, :3].sum(axis=1) + rng.normal(0, 3, len(cow)) > 3
    header = ",".join(["cow", *"abcdefgh", "label"])
    rows, formats = np.column_stack([cow, values, label]), ["%d", *["%.3f"] * 8, "%d"]
    np.savetxt(path := Path(f"{cows}.csv"), rows, formats, ",", header=header, comments="")
    return path


def time_tables() -> Iterator[Row]:
    small, large, single_repeat = write_table(100, 5), write_table(500, 100), ["folds.repeats=1"]
    for name, path in (("500 rows", small), ("50,000 rows", large)):
        baselines = {"scikit-learn": [BASELINES, "evaluate", path]}
        yield from time_verb(name, "evaluate", [path], baselines, single_repeat)
        baselines = {"XGBoost": [BASELINES, "train", path]}
        yield from time_verb(name, "train", [path], baselines, ["fit.validate=false"])
        yield from time_verb(
            name, "associate", [path], {"statsmodels": [BASELINES, "associate", path]}
        )
    arguments = [
        "evaluate",
        "-m",
        small,
        "--out",
        "runs",
        *single_repeat,
        "classifier=lda,naive_bayes",
    ]
    subprocess.run(
        [sys.executable, "-m", "mastiframe", *arguments], capture_output=True, check=True
    )
    yield from time_verb(
        "2 runs", "compare", [Path("runs")], {"pandas": [BASELINES, "compare", "runs"]}
    )


PARTS: dict[str, Callable[[], Iterator[Row]]] = {
    part.__name__: part for part in (time_startup, time_video, time_stills, time_tables)
}

if __name__ == "__main__":
    selected = sys.argv[1:] or [*PARTS, "herd"]
    print(describe_hardware(), end="\n\n")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        rows = (row for name in selected if name != "herd" for row in PARTS[name]())
        print_table(("Work", "Command", "From Python", "Instead", "Ratio"), rows)
        if "herd" in selected:
            subprocess.run([sys.executable, HERE / "herd.py", "speed"], check=True)
