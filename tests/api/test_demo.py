import csv
import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

EXPECTED = {"healthy": "normal", "mastitis": "suspect"}
PROGRAM = """
import json, sys
from mastiframe.cli import main
status = main(sys.argv[1:])
print(json.dumps([status, sorted(sys.modules)]))
"""


def run_in_subprocess(directory, *arguments):
    process = subprocess.run(
        [sys.executable, "-c", PROGRAM, *arguments], cwd=directory, capture_output=True, text=True
    )
    assert all(line.startswith(("The tag", "Read, but")) for line in process.stderr.splitlines())
    return json.loads(process.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    status, modules = run_in_subprocess(directory, "demo", "--out", "out")
    assert status == 0
    return directory / "out", modules


def read_rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_demo_lane_verdicts_match_truth(demo):
    out, _ = demo
    truth = {row["file"].split("_")[0]: row for row in read_rows(out / "simulated/truth.csv")}
    rows = [row for row in read_rows(out / "results.csv") if row["view"] != "rear"]
    rows.sort(key=lambda row: row["time"])
    assert {row["verdict"] for row in rows} == {"suspect", "normal", "undetermined"}
    assert sum(row["cow"] not in truth for row in rows) == 1  # her read was missed
    for row, (cow, expected) in zip(rows, truth.items(), strict=True):
        assert row["cow"] == cow or row["cow"].startswith("passage ")
        assert row["camera"] == "Simulated"
        # Her herd can clear a cow whose eye is hidden.
        if expected["condition"] != "hidden eye":
            assert row["verdict"] == EXPECTED.get(expected["condition"], "undetermined")
        for column in ("eye_c", "udder_c") if expected["condition"] in EXPECTED else ():
            assert float(row[column]) == pytest.approx(float(expected[column]), abs=0.25)
    report = (out / "report.html").read_text(encoding="utf-8")
    assert "These cows are simulated" in report
    assert "ahead of the camera" in report and "SIM-0999" in report


def test_demo_rear_view_finds_the_warm_quarter(demo):
    rows = [row for row in read_rows(demo[0] / "results.csv") if row["view"] == "rear"]
    assert len(rows) == 6
    assert [(r["cow"], r["quarter"]) for r in rows if r["verdict"] == "suspect"] == [
        ("SIM-0013", "LR")
    ]


def test_demo_imports_no_heavy_module(demo):
    assert not {"torch", "timm", "sklearn", "pandas", "matplotlib", "sqlite3"} & set(demo[1])


def test_plugins_command_imports_no_numpy(tmp_path):
    assert not {"numpy", "cv2", "hydra"} & set(run_in_subprocess(tmp_path, "plugins")[1])


def test_screen_one_thread_matches_several(demo, run_cli, tmp_path):
    files = sorted((demo[0] / "simulated/camera").iterdir())[:2]
    for workers in (1, 3):
        assert run_cli("screen", *files, f"workers={workers}", "--out", f"w{workers}").status == 0
    assert read_rows(tmp_path / "w1/results.csv") == read_rows(tmp_path / "w3/results.csv")
