import csv
from datetime import datetime

import pytest

import mastiframe

pytestmark = pytest.mark.training
LABELS = ["segmenter=labels"]


@pytest.fixture
def recordings(write_recording, build_celsius, input_directory):
    for cow, udder_c in (("007", 38.51234), ("8", 37.0)):
        write_recording(
            f"{cow}_left.seq", build_celsius(37, udder_c), start=datetime(2025, 5, 12, 6)
        )
    (input_directory / "9_left.seq").write_bytes(b"not a recording")
    return input_directory


def test_screen_frame_has_rows_and_columns_of_results_csv(recordings, tmp_path):
    result = mastiframe.screen(recordings, tmp_path / "out", overrides=LABELS)
    frame = result.to_frame()
    with (tmp_path / "out/results.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert list(frame) == list(rows[0])
    assert frame["cow"].tolist() == [row["cow"] for row in rows] == ["007", "9", "8"]
    assert frame["udder_c"][0] == result[0].udder_c and frame["udder_c"].isna()[1]
    assert frame["time"].dt.year[0] == 2025
    assert repr(result) == "<3 observations: 1 suspect, 1 undetermined, 1 normal; see to_frame()>"


def test_history_and_milk_convert_to_frames(recordings, write_table, tmp_path):
    herd = tmp_path / "farm.herd"
    mastiframe.screen(recordings, herd=herd, overrides=LABELS)
    assert mastiframe.history(herd, overrides=["herd.cow=8"]).to_frame()["cow"].tolist() == ["8"]
    empty = mastiframe.history(herd, overrides=["herd.cow=1"]).to_frame()
    assert empty.empty and "verdict" in empty
    tests = write_table(cow=["007", "8"], scc=[900_000, 50_000], date=["2025-05-12"] * 2)
    report = mastiframe.milk(tests, herd)
    assert report.to_frame().set_index("cow")["scc"].to_dict() == {"007": 900_000, "8": 50_000}
    assert repr(report).startswith("<2 results added; 2 cows: ")


def test_inspect_and_segment_frames_list_each_file_and_error(recordings, tmp_path):
    files = sorted(recordings.glob("*.seq"))
    described = mastiframe.inspect(files)
    for result in (described, mastiframe.segment(files, tmp_path / "out", overrides=LABELS)):
        assert result.to_frame()["error"].notna().tolist() == [False, False, True]
        assert repr(result) == "<3 files, 1 with an error; see to_frame()>"
    assert described.to_frame()["parameters.emissivity"].notna()[0]
