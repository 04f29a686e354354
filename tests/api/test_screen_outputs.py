import csv
import json
import re
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml

import mastiframe

LABELS = "segmenter=labels"


def read_results(directory):
    with Path(directory, "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_screen_results_list_suspects_first_with_settings(
    run_cli, input_directory, write_recording, build_celsius
):
    write_recording("10_left.seq")
    write_recording("9_left.seq")
    write_recording("11_right.seq", build_celsius(37, 38))
    write_recording("12_right.seq", build_celsius(37, 39))
    write_recording("13_left.seq", shows="eye")
    result = run_cli("screen", input_directory, LABELS, "--out", "out", "source.emissivity=0.97")
    assert (result.status, result.err) == (0, "")
    assert "2 suspect, 1 undetermined, 2 normal" in result.out
    rows = read_results("out")
    assert [row["cow"] for row in rows] == ["12", "11", "13", "9", "10"]
    assert list(rows[0])[:10] == [
        "cow", "side", "time", "verdict", "reason", "eye_c", "udder_c", "delta_c",
        "frames", "files",
    ]  # fmt: skip
    assert (rows[2]["udder_c"], rows[2]["delta_c"], rows[2]["emissivity"]) == ("", "", "0.97")
    assert yaml.safe_load(Path("out/config.yaml").read_text())["source"]["emissivity"] == 0.97
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert re.findall(r"<h3>(\d+) ", page) == ["12", "11", "13"]
    assert page.count("data:image/jpeg") == 5
    assert not re.search(r"<script|<link|(src|href)=\"(?!data:|#)|url\(", page)


def test_screen_bad_files_are_reported_and_skipped(
    run_cli, input_directory, write_recording, build_celsius
):
    write_recording("1_left.seq")
    truncated = write_recording("2_left.seq", *[build_celsius()] * 4)
    truncated.write_bytes(truncated.read_bytes()[:-3000])
    (input_directory / "empty.jpg").touch()
    (input_directory / "notes.txt").write_text("the vet comes on Friday")
    write_recording("undrawn.seq").with_suffix(".json").unlink()
    write_recording("scribbled.seq").with_suffix(".json").write_text("{")
    for system_file in (".DS_Store", "Thumbs.db", "._1_left.seq"):
        (input_directory / system_file).write_text("x")
    result = run_cli("screen", input_directory, LABELS, "--out", "out")
    assert result.status == 1
    causes = {
        "2_left.seq": "cut off",
        "empty.jpg": "empty",
        "notes.txt": "not a camera file",
        "undrawn.seq": "has no outlines",
        "scribbled.json": "not a usable Labelme file",
    }
    rows = read_results("out")
    assert [row["verdict"] for row in rows] == ["undetermined"] * 5 + ["normal"]
    assert len(result.err.splitlines()) == len(causes)
    for name, cause in causes.items():
        assert re.search(f"{name}: .*{cause}", result.err)
        assert any(re.search(f"{name}: .*{cause}", row["reason"]) for row in rows)


def test_screen_existing_output_needs_overwrite(run_cli, input_directory, write_recording):
    write_recording("1_left.seq")
    run_cli("screen", input_directory, LABELS, "--out", "out")
    write_recording("2_left.seq")
    second_result = run_cli("screen", input_directory, LABELS, "--out", "out")
    assert (second_result.status, len(read_results("out"))) == (2, 1)
    assert "--overwrite" in second_result.err
    assert run_cli("screen", input_directory, LABELS, "--out", "out", "--overwrite").status == 0
    assert len(read_results("out")) == 2


def test_screen_default_output_is_new_and_not_screened(run_cli, write_recording, tmp_path):
    write_recording("1_left.seq")
    assert [run_cli("screen", ".", LABELS).status for _ in range(2)] == [0, 0]
    assert [
        len(read_results(directory)) for directory in (tmp_path / "mastiframe-results").iterdir()
    ] == [1, 1]


def test_screen_disk_full_keeps_earlier_results(run_cli, input_directory, write_recording):
    write_recording("1_left.seq")
    run_cli("screen", input_directory, LABELS, "--out", "out")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    write_recording("2_left.seq")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        result = run_cli("screen", input_directory, LABELS, "--out", "out", "--overwrite")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (result.status, "File too large" in result.err) == (1, True)
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_screen_user_text_is_escaped(run_cli, input_directory, write_recording):
    write_recording("a.seq")
    write_recording("b.seq")
    write_recording("Kühe, x=1 ${seed}/c.seq")
    (input_directory / "m.csv").write_text(
        'file,cow\na.seq,=1+1\nb.seq,<img src=x>\x1b[2J\n"Kühe, x=1 ${seed}/c.seq",${seed}\n',
        encoding="utf-8",
    )
    result = run_cli(
        "screen",
        input_directory,
        LABELS,
        "--manifest",
        input_directory / "m.csv",
        "--out",
        "o=${x}",
    )
    assert result.status == 0
    assert "\x1b" not in result.out
    assert {row["cow"] for row in read_results("o=${x}")} == {
        "'=1+1",
        "<img src=x>\x1b[2J",
        "${seed}",
    }
    page = Path("o=${x}/report.html").read_text(encoding="utf-8")
    assert "&lt;img src=x&gt;" in page
    assert "<img src=x>" not in page


def test_screen_api_without_out_writes_nothing(
    input_directory, write_recording, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_recording("1_left.seq")
    before = set(tmp_path.rglob("*"))
    assert mastiframe.screen(str(input_directory), overrides=[LABELS])[0].verdict == "normal"
    assert set(tmp_path.rglob("*")) == before


def test_inspect_describes_valid_and_reports_invalid_files(
    run_cli, input_directory, write_recording, build_celsius
):
    write_recording("a.seq", build_celsius(37, 39), build_celsius())
    (input_directory / "b.jpg").touch()
    result = run_cli("inspect", input_directory / "a.seq", input_directory / "b.jpg", "--json")
    valid, invalid = json.loads(result.out)
    assert result.status == 1
    assert [valid[key] for key in ("radiometric", "frames", "height", "width")] == [True, 2, 60, 80]
    assert [valid[key] for key in ("min_c", "max_c", "mean_c")] == pytest.approx(
        [22, 39, build_celsius(37, 39).mean()], abs=0.01
    )
    assert "empty" in invalid["error"]
    assert "frames: 2" in run_cli("inspect", input_directory / "a.seq").out


@pytest.mark.slow
def test_screen_sweep_continues_after_invalid_job(
    run_cli, input_directory, write_recording, build_celsius
):
    write_recording("1_left.seq", build_celsius(37, 38))
    result = run_cli(
        "screen", "-m", input_directory, LABELS, "rule.threshold_c=0.5,hot,1.5", "--out", "out"
    )
    assert result.status == 2
    assert read_results("out/rule.threshold_c=0.5")[0]["verdict"] == "suspect"
    assert read_results("out/rule.threshold_c=1.5")[0]["verdict"] == "normal"


@pytest.mark.slow
def test_screen_extreme_shapes_and_nan_frames_are_undetermined(
    input_directory, write_recording, build_celsius
):
    for shape in ((1, 1), (2, 900), (700, 3), (31, 33)):
        cv2.imwrite(str(input_directory / f"{shape}.png"), np.full(shape, 200, np.uint8))
    write_recording("blank.seq", *[build_celsius() * np.nan] * 6)
    cows = mastiframe.screen(
        input_directory, input_directory / "out", overrides=["source.range_c=[20,40]"]
    )
    assert [(cow.verdict, cow.errors) for cow in cows] == [("undetermined", ())] * 5


def test_write_files_concurrent_threads_do_not_collide(tmp_path):
    names = [str(number) for number in range(400)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: mastiframe.sdk.write_files(tmp_path, {name: name}), names))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {n: n for n in names}
