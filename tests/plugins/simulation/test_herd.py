import csv
import re
from collections import Counter

import numpy as np
import pytest

from mastiframe import UsageError
from mastiframe.plugins.cameras.flir import FlirSource
from mastiframe.plugins.simulation.herd import plan_herd
from mastiframe.plugins.simulation.lane import LaneSimulator


@pytest.mark.parametrize("cows", [6, 7, 8, 12, 25])
def test_plan_herd_any_size_has_all_three_outcomes(cows):
    for seed in range(10):
        herd = plan_herd(cows, seed)
        counts = Counter(condition for condition, _ in herd)
        assert counts["healthy"] > cows / 2
        assert counts["mastitis"] >= 1
        assert counts["fever"] + counts["wet udder"] + counts["hidden eye"] >= 1
        assert any(walk.hot_pixels for _, walk in herd)
        for condition, walk in herd:
            difference_c = walk.true_udder_c - walk.true_eye_c
            assert difference_c > 1.3 if condition == "mastitis" else difference_c < 0.3


@pytest.mark.slow
def test_write_herd_files_match_walks_and_truth_table(tmp_path):
    paths = LaneSimulator().write_herd(tmp_path / "herd", cows=2, seed=5)
    with (tmp_path / "herd/truth.csv").open() as file:
        truth = list(csv.DictReader(file))
    times = []
    for path, row, (condition, walk) in zip(paths, truth, plan_herd(2, 5), strict=True):
        assert re.fullmatch(rf"SIM-000\d_{walk.side}\.seq", path.name)
        assert (row["file"], row["condition"]) == (path.name, condition)
        assert float(row["eye_c"]) == pytest.approx(walk.true_eye_c, abs=0.005)
        assert float(row["udder_c"]) == pytest.approx(walk.true_udder_c, abs=0.005)
        recording = FlirSource().open(path)
        frame = recording[20]
        assert len(recording) == len(walk)
        assert (frame.parameters["camera"], frame.problem) == ("Simulated", None)
        np.testing.assert_allclose(frame.celsius, walk[20][0], atol=0.005)
        assert (recording[15].time - recording[0].time).total_seconds() == 1
        times += [recording[0].time, recording[-1].time]
    assert times == sorted(times)


@pytest.mark.parametrize(("cows", "seed"), [(0, 1), (6, -1)])
def test_write_herd_invalid_arguments_write_nothing(tmp_path, cows, seed):
    with pytest.raises(UsageError):
        LaneSimulator().write_herd(tmp_path / "herd", cows, seed)
    assert not (tmp_path / "herd").exists()
