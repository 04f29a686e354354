import csv
import json
import os
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import mastiframe  # noqa: F401  It sets variables that huggingface_hub reads once, on import.

EYE_BOX, UDDER_BOX = ((8, 6), (17, 13)), ((40, 24), (69, 49))
LEG_BOX = ((6, 24), (33, 49))


@pytest.fixture(scope="session")
def real_data():
    directory = os.environ.get("MASTIFRAME_DATA")
    if not directory:
        pytest.skip("set MASTIFRAME_DATA to the directory of real camera files and images")
    return Path(directory).resolve()


@pytest.fixture(scope="session", autouse=True)
def isolated_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MASTIFRAME_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def write_table(tmp_path):
    """Return a function that writes its keyword arguments as the columns of a CSV file."""

    def write_csv(name="herd.csv", **columns):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
        return tmp_path / name

    return write_csv


@pytest.fixture
def build_herd_columns():
    """Return a function that builds columns with `warmth` `effect` SDs higher in positive rows."""

    def build_columns(cows=60, visits=3, effect=2.0, seed=0):
        rng, cow_indices = np.random.default_rng(seed), np.repeat(np.arange(cows), visits)
        labels = (rng.permutation(cows) % 3 == 0).astype(int)[cow_indices]
        return {
            "cow": [f"{seed}-{index:03d}" for index in cow_indices],
            "warmth": (rng.normal(size=len(labels)) + effect * labels).round(4),
            "noise": rng.normal(size=len(labels)).round(4),
            "label": labels,
        }

    return build_columns


@pytest.fixture
def build_celsius():
    """Return a function that builds an 80x60 matrix, uniform in `EYE_BOX` and `UDDER_BOX`."""

    def build_matrix(eye_c=37.0, udder_c=37.0):
        celsius = np.full((60, 80), 22.0, np.float32)
        for ((left, top), (right, bottom)), value in ((EYE_BOX, eye_c), (UDDER_BOX, udder_c)):
            celsius[top : bottom + 1, left : right + 1] = value
        return celsius

    return build_matrix


@pytest.fixture
def write_labelme():
    """Return a function that writes the Labelme file of the camera file `path`."""

    def write_file(path, boxes=None, size=(80, 60)):
        boxes = {"cowEye": EYE_BOX, "cowUdder": UDDER_BOX} if boxes is None else boxes
        if isinstance(boxes, str):
            boxes = {boxes: {"eye": EYE_BOX, "udder": UDDER_BOX}[boxes]}
        content = {
            "shapes": [
                {"label": label, "points": box, "shape_type": "rectangle"}
                for label, box in boxes.items()
            ],
            "imagePath": path.name,
            "imageData": None,
            "imageWidth": size[0],
            "imageHeight": size[1],
        }
        path.with_suffix(".json").write_text(json.dumps(content))

    return write_file


@pytest.fixture
def input_directory(tmp_path):
    (tmp_path / "barn").mkdir()
    return tmp_path / "barn"


@pytest.fixture
def write_recording(input_directory, build_celsius, write_labelme):
    """Return a function that writes a SEQ file and its Labelme file into `input_directory`."""
    # Imported here, since the operator tests run where OpenCV is not installed.
    from mastiframe.plugins.cameras.flir_writer import write_seq

    def write_files(name, *frames, shows=None, **options):
        path = input_directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_seq(path, frames or [build_celsius()], **{"camera": "Test", **options})
        write_labelme(path, shows)
        return path

    return write_files


@pytest.fixture
def run_cli(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command in `tmp_path`, and gives `status`, `out` and `err`."""
    from mastiframe.cli import main

    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as error:
            status = error.code
        return SimpleNamespace(status=status, **capsys.readouterr()._asdict())

    return run_command


class Farm:
    """Thirty cows with distinct offsets, observed twice a day into a herd file."""

    def __init__(self, path):
        self.path, self.milking_count = path, 0
        self.rng = np.random.default_rng(7)
        self.offsets_c = np.linspace(-0.4, 0.4, 30)

    def add_observations(self, observations, *overrides, method=""):
        from mastiframe.config.overrides import compose_config
        from mastiframe.config.registry import create_components
        from mastiframe.herd.service import Herd, Setup

        config = compose_config(overrides)
        rules, settings = create_components("rule", config.rule), {"rule": config.rule}
        with Herd(self.path, config, create=True) as herd:
            setup = Setup(rules, settings | {"model": None}, method)
            return herd.add_observations(
                [(record, ()) for record in observations], setup
            ).observations

    def add_milking(
        self,
        rises_c=None,
        *overrides,
        cows=30,
        sides=("left", "right"),
        eye_c=36.5,
        shift_c=0,
        method="",
    ):
        """Return the results by cow and side. `rises_c` is keyed by cow, or by cow and side."""
        from mastiframe.plugins.simulation.herd_readings import START, make_reading

        start, rises_c = START + timedelta(hours=12 * self.milking_count), rises_c or {}
        self.milking_count += 1
        observations = []
        for index in range(cows):
            for side in sides:
                cow, time = str(index), start + timedelta(minutes=index)
                rise_c = rises_c.get(cow, 0) + rises_c.get((cow, side), 0) + shift_c
                udder_c = 36.5 + self.offsets_c[index] + self.rng.normal(0, 0.08) + rise_c
                observations.append(make_reading(cow, side, time, udder_c, eye_c))
        stored = self.add_observations(observations, *overrides, method=method)
        return {(record.cow, record.side): record for record in stored.values()}

    def add_baseline_milkings(self, milking_count=6, **options):
        for _ in range(milking_count):
            self.add_milking(**options)


@pytest.fixture
def farm(tmp_path):
    return Farm(tmp_path / "farm.herd")


@pytest.fixture
def write_capture(write_recording, build_celsius):
    """Return a function that writes a unique recording `minutes` into the first milking."""
    from mastiframe.plugins.simulation.herd_readings import START

    counter = iter(range(10**6))

    def write_file(name, udder_c=37.0, minutes=0, frames=1, **options):
        start = START + timedelta(minutes=minutes, milliseconds=next(counter))
        return write_recording(name, *[build_celsius(37, udder_c)] * frames, start=start, **options)

    return write_file


@pytest.fixture
def write_misplaced_outline(write_recording, build_celsius):
    """Return a function that writes a healthy cow whose udder outline is on a hot `LEG_BOX`."""
    from mastiframe.plugins.simulation.herd_readings import START

    counter = iter(range(10**6))

    def write_file(name, minutes=0):
        celsius, index = build_celsius(), next(counter)
        (left, top), (right, bottom) = LEG_BOX
        celsius[top : bottom + 1, left : right + 1] = 39.5
        celsius[0, 0] += index / 10
        start = START + timedelta(minutes=minutes, seconds=index)
        return write_recording(name, celsius, shows={"eye": EYE_BOX, "udder": LEG_BOX}, start=start)

    return write_file


@pytest.fixture
def warm_rear_view(write_recording):
    """A rear view whose udder spans columns 4 to 75, and is 2 °C warmer from 18 to 39."""
    celsius = np.full((60, 80), 22.0, np.float32)
    celsius[10:50, 4:76] = 36
    celsius[10:50, 18:40] = 38
    return write_recording("7_rear.seq", celsius, shows={"udder": ((4, 10), (75, 49))})
