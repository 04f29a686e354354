"""Seeded properties of `screen` on simulated herds, with and without a herd file."""

import json
import shutil
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from itertools import count

import numpy as np
import pytest

import mastiframe
from mastiframe.plugins.cameras.flir_writer import write_seq

pytestmark = pytest.mark.slow

START = datetime(2025, 3, 1, 5)
COW_COUNT, EARLIER_MILKING_COUNT = 12, 4
# By seed, the sides whose files show the eye.
EYE_SIDES = {0: ("left", "right"), 1: ("left",), 2: ()}
BOXES = {"eye": ((1, 1), (4, 4)), "udder": ((8, 4), (14, 10))}


@dataclass(frozen=True)
class Capture:
    cow: str
    side: str
    time: datetime
    udder_c: float
    eye_c: float | None
    is_listed: bool = True
    is_truncated: bool = False
    camera: str = "Test"


def simulate_milking(seed, index):
    """Return a milking's captures. In the last, coolest cows have rises near the thresholds."""
    offsets_c = np.sort(np.random.default_rng(seed).normal(0, 0.3, COW_COUNT))
    rng = np.random.default_rng([seed, index])
    udders_c = 36.5 + offsets_c[:, None] + rng.normal(0, 0.1, (COW_COUNT, 2))
    if index == EARLIER_MILKING_COUNT:
        udders_c[0] += rng.uniform(0.95, 1.1)
        udders_c[1, 0] += rng.uniform(1.1, 1.3)
        udders_c[5, 1] += rng.uniform(1.5, 2.0)
    eye_c = 36.7 + rng.normal(0, 0.15)
    return [
        Capture(
            cow=str(cow + 1),
            side=side,
            time=START + timedelta(hours=12 * index, minutes=cow, seconds=5 * side_index),
            udder_c=float(udders_c[cow, side_index]),
            eye_c=eye_c if side in EYE_SIDES[seed] else None,
        )
        for cow in range(COW_COUNT)
        for side_index, side in enumerate(("left", "right"))
    ]


def write_capture_file(path, capture):
    celsius, shapes = np.full((12, 16), 22, np.float32), []
    for label, value_c in (("eye", capture.eye_c), ("udder", capture.udder_c)):
        if value_c is not None:
            (left, top), (right, bottom) = BOXES[label]
            celsius[top : bottom + 1, left : right + 1] = value_c
            shapes.append({"label": label, "points": BOXES[label], "shape_type": "rectangle"})
    write_seq(
        path, [celsius] * (1 + capture.is_truncated), camera=capture.camera, start=capture.time
    )
    if capture.is_truncated:
        path.write_bytes(path.read_bytes()[:-100])
    outline = {"shapes": shapes, "imagePath": path.name, "imageWidth": 16, "imageHeight": 12}
    path.with_suffix(".json").write_text(json.dumps(outline))


class Scenario:
    """One simulated herd. Each run starts from a copy of the same herd file, if it has one."""

    def __init__(self, directory, seed, has_herd_file):
        self.directory, self.seed, self.run_numbers = directory, seed, count()
        self.herd_file = None
        if has_herd_file:
            earlier = [c for i in range(EARLIER_MILKING_COUNT) for c in simulate_milking(seed, i)]
            paths, manifest = self.write_files(earlier)
            self.herd_file = directory / "earlier.herd"
            self.screen_paths(paths, manifest, self.herd_file)
        self.captures = simulate_milking(seed, EARLIER_MILKING_COUNT)
        self.verdicts = self.screen_captures(self.captures)
        self.suspects = [i for i, verdict in enumerate(self.verdicts) if verdict == "suspect"]

    def write_files(self, captures):
        directory = self.directory / str(next(self.run_numbers))
        directory.mkdir()
        paths = [directory / f"FLIR{index:04}.seq" for index in range(len(captures))]
        rows = []
        for path, capture in zip(paths, captures, strict=True):
            write_capture_file(path, capture)
            rows += [f"{path.name},{capture.cow},{capture.side}"] * capture.is_listed
        manifest = directory / "cows.csv"
        manifest.write_text("\n".join(["file,cow,side", *rows]))
        return paths, manifest if rows else None

    def copy_herd_file(self):
        target = self.directory / f"{next(self.run_numbers)}.herd"
        return self.herd_file and shutil.copy(self.herd_file, target)

    def screen_paths(self, paths, manifest, herd_file, *overrides):
        overrides = ["segmenter=labels", *overrides]
        return mastiframe.screen(paths, manifest=manifest, herd=herd_file, overrides=overrides)

    def screen_captures(self, captures, *overrides):
        """Return the verdict of record of `captures`."""
        paths, manifest = self.write_files(captures)
        results = self.screen_paths(paths, manifest, self.copy_herd_file(), *overrides)
        return get_verdicts(results, paths)

    def assert_no_suspect_is_cleared(self, captures, *overrides):
        verdicts = self.screen_captures(captures, *overrides)
        assert [self.captures[i] for i in self.suspects if verdicts[i] == "normal"] == []
        return verdicts


def get_verdicts(observations, paths):
    verdicts = {path: o.verdict for o in observations for path in o.files}
    return [verdicts[path] for path in paths]


@pytest.fixture(scope="module")
def get_scenario(tmp_path_factory):
    return cache(lambda *key: Scenario(tmp_path_factory.mktemp("herd"), *key))


@pytest.fixture(params=[(s, h) for s in EYE_SIDES for h in (False, True)], ids=str)
def scenario(request, get_scenario):
    return get_scenario(*request.param)


def test_simulated_herd_has_suspects_and_clears_healthy_cows(scenario):
    assert {2, 11} <= set(scenario.suspects) <= {0, 1, 2, 11}
    assert not scenario.herd_file or len(scenario.suspects) == 4
    assert scenario.verdicts.count("normal") >= 2 * COW_COUNT - 5


@pytest.mark.parametrize("warmed", ["suspect_sides", "suspect_cows", "all_cows"])
def test_warming_an_udder_never_clears_a_suspect(scenario, warmed):
    rng = np.random.default_rng(scenario.seed)
    for max_rise_c in (1, 5):
        rises_c = rng.uniform(max_rise_c / 5, max_rise_c, COW_COUNT)
        captures = list(scenario.captures)
        for index, capture in enumerate(captures):
            is_suspect_cow = index in scenario.suspects or index ^ 1 in scenario.suspects
            is_warmed = index in scenario.suspects if warmed == "suspect_sides" else is_suspect_cow
            if is_warmed or warmed == "all_cows":
                rise_c = rises_c[0 if warmed == "all_cows" else index // 2]
                captures[index] = replace(capture, udder_c=capture.udder_c + rise_c)
        scenario.assert_no_suspect_is_cleared(captures)


INPUT_FAULTS = {
    "respelled": lambda capture: replace(capture, cow=f"00{capture.cow}.0"),
    "unlisted": lambda capture: replace(capture, is_listed=False),
    "truncated": lambda capture: replace(capture, is_truncated=True),
    "clock_reset": lambda c: replace(c, time=c.time - (START - datetime(2000, 1, 1))),
    "clock_hours_off": lambda capture: replace(capture, time=capture.time + timedelta(hours=4)),
    "clock_year_behind": lambda capture: replace(capture, time=capture.time.replace(year=2024)),
    "clock_ahead": lambda capture: replace(capture, time=capture.time.replace(year=2072)),
}


@pytest.mark.parametrize("affected", ["suspect_sides", "other_sides", "other_cows", "all_files"])
@pytest.mark.parametrize("fault", INPUT_FAULTS)
def test_input_fault_never_clears_a_suspect(scenario, fault, affected):
    indices = {
        "suspect_sides": scenario.suspects,
        "other_sides": [index ^ 1 for index in scenario.suspects],
        "other_cows": range(16, 2 * COW_COUNT),
        "all_files": range(2 * COW_COUNT),
    }[affected]
    captures = [
        INPUT_FAULTS[fault](c) if i in indices else c for i, c in enumerate(scenario.captures)
    ]
    verdicts = scenario.assert_no_suspect_is_cleared(captures)
    assert fault != "respelled" or verdicts == scenario.verdicts


def test_model_that_reads_far_too_cold_never_clears_a_suspect(scenario):
    captures = [replace(c, udder_c=c.udder_c - 1.6) for c in scenario.captures]
    scenario.assert_no_suspect_is_cleared(captures, "extractor.patchy_c=2.9")


@pytest.mark.parametrize("bias_c", [-0.8, 0.2])
def test_changed_model_changes_no_verdict(scenario, bias_c):
    captures = [replace(c, udder_c=c.udder_c + bias_c) for c in scenario.captures]
    assert scenario.screen_captures(captures, "extractor.patchy_c=2.9") == scenario.verdicts


def test_changed_camera_never_clears_a_suspect(scenario):
    scenario.assert_no_suspect_is_cleared([replace(c, camera="New") for c in scenario.captures])


def test_order_of_files_changes_no_verdict(scenario):
    order = np.random.default_rng(scenario.seed).permutation(len(scenario.captures))
    verdicts = scenario.screen_captures([scenario.captures[index] for index in order])
    assert verdicts == [scenario.verdicts[index] for index in order]


@pytest.mark.parametrize("seed", EYE_SIDES)
@pytest.mark.parametrize("has_history", [False, True])
def test_splitting_a_milking_over_runs_changes_no_final_verdict(get_scenario, seed, has_history):
    scenario = get_scenario(seed, has_history)
    paths, manifest = scenario.write_files(scenario.captures)
    herd_file = scenario.copy_herd_file() or manifest.with_name("new.herd")
    for indices in np.array_split(np.random.default_rng(seed).permutation(len(paths)), 4):
        scenario.screen_paths([paths[index] for index in indices], manifest, herd_file)
    assert get_verdicts(mastiframe.history(herd_file), paths) == scenario.verdicts
