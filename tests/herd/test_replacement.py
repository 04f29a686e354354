"""Captures that the herd file already holds: every input has a row, and nothing is lost."""

import shutil
from datetime import UTC, datetime
from itertools import permutations
from pathlib import Path

import pytest

import mastiframe

LABELS, REPLACE = "segmenter=labels", "herd.replace=true"


@pytest.fixture
def herd_path(tmp_path):
    return tmp_path / "farm.herd"


@pytest.fixture
def screen_into_herd(input_directory, herd_path):
    def screen(*overrides, paths=input_directory, rows=None):
        manifest = rows and input_directory / ".manifest.csv"
        if manifest:
            manifest.write_text(f"file,cow,side,time\n{rows}")
        return mastiframe.screen(
            paths, herd=herd_path, manifest=manifest, overrides=[LABELS, *overrides]
        )

    return screen


def list_records(herd_path, *overrides):
    return sorted((o.cow, o.verdict) for o in mastiframe.history(herd_path, overrides=overrides))


def copy_capture(path, name):
    shutil.copy(path.with_suffix(".json"), path.with_name(name).with_suffix(".json"))
    return Path(shutil.copy(path, path.with_name(name)))


@pytest.mark.parametrize("pattern", ["{}_left.seq", "FLIR{}.seq", "day{}/1_left.seq"])
def test_zero_filled_files_each_have_one_row(input_directory, herd_path, screen_into_herd, pattern):
    for number in range(3):
        (path := input_directory / pattern.format(number)).parent.mkdir(exist_ok=True)
        path.write_bytes(bytes(4096))
    for _ in range(2):
        assert len({observation.files for observation in screen_into_herd()}) == 3
    assert (len(list_records(herd_path)), list_records(herd_path, "herd.list_replaced=true")) == (
        3,
        [],
    )


@pytest.mark.parametrize("run_count", [1, 2])
def test_capture_under_two_cows_has_two_rows_and_clears_neither(
    write_capture, herd_path, screen_into_herd, run_count
):
    first = write_capture("1_left.seq")
    if run_count == 2:
        screen_into_herd()
    second = copy_capture(first, "2_left.seq")
    shown = screen_into_herd(paths=[first, second][run_count - 1 :])
    assert "also stored as 1 left" in shown[-1].reason
    assert list_records(herd_path) == [("1", "undetermined"), ("2", "undetermined")]
    screen_into_herd(REPLACE, paths=second)
    assert list_records(herd_path) == [("2", "normal")]


def test_eye_picture_copied_for_both_sides_is_no_conflict(
    write_capture, herd_path, screen_into_herd
):
    copy_capture(write_capture("1_left_eye.seq", shows="eye"), "1_right_eye.seq")
    write_capture("1_left_udder.seq", 37.0, shows="udder")
    write_capture("1_right_udder.seq", 37.1, shows="udder")
    for overrides in ([], [REPLACE]):
        screen_into_herd(*overrides)
        assert list_records(herd_path) == [("1", "normal")] * 2


@pytest.mark.parametrize("name", ["FLIR1.seq", "9_right.seq"])
def test_replace_without_manifest_keeps_name_and_archives_record(
    write_capture, herd_path, screen_into_herd, name
):
    write_capture(name, 38.5)
    screen_into_herd(rows=f"{name},0042,left,2025-03-02 06:00")
    [new] = screen_into_herd(REPLACE, "source.emissivity=0.9")
    assert (new.cow, new.side, new.time) == ("0042", "left", datetime(2025, 3, 2, 6))
    assert (new.parameters["emissivity"], new.identity_source) == (0.9, "manifest")
    [old] = mastiframe.history(herd_path, overrides=["herd.list_replaced=true", "herd.cow=42"])
    assert (old.verdict, old.udder_c) == ("suspect", pytest.approx(38.5, abs=0.05))
    assert list_records(herd_path) == [("0042", "suspect")]


@pytest.mark.parametrize("rows", [None, "FLIR1.seq,0042,left,"])
@pytest.mark.parametrize("remaining_outline", [None, "eye", "udder"])
def test_replace_by_worse_measurement_keeps_record(
    write_capture, write_labelme, herd_path, screen_into_herd, rows, remaining_outline
):
    path = write_capture("FLIR1.seq", 38.5)
    [before] = screen_into_herd(rows="FLIR1.seq,0042,left,")
    if remaining_outline:
        write_labelme(path, remaining_outline)
    else:
        path.with_suffix(".json").unlink()
    [shown] = screen_into_herd(REPLACE, rows=rows)
    [after] = mastiframe.history(herd_path)
    assert (after.cow, after.verdict, after.time) == ("0042", "suspect", before.time)
    assert after.features == before.features
    assert (bool(shown.errors), "is kept" in shown.notes[-1]) == (not remaining_outline, True)


def test_replace_without_manifest_keeps_joined_record(write_capture, herd_path, screen_into_herd):
    write_capture("a.seq", shows="eye")
    write_capture("b.seq", 38.5, shows="udder")
    screen_into_herd(rows="a.seq,42,left,\nb.seq,42,left,")
    screen_into_herd(REPLACE)
    assert list_records(herd_path) == [("42", "suspect")]


def test_replace_with_corrected_manifest_separates_two_cows(
    write_capture, herd_path, screen_into_herd
):
    write_capture("a.seq")
    write_capture("b.seq", 38.5)
    screen_into_herd(rows="a.seq,1,left,\nb.seq,1,left,")
    screen_into_herd(REPLACE, rows="a.seq,1,left,\nb.seq,2,left,")
    assert list_records(herd_path) == [("1", "normal"), ("2", "suspect")]


def test_renaming_cow_judges_her_former_other_side_again(
    write_capture, herd_path, screen_into_herd
):
    write_capture("a.seq", 37.6)
    right = write_capture("b.seq", 36.4)
    screen_into_herd(rows="a.seq,1,left,\nb.seq,1,right,")
    assert list_records(herd_path) == [("1", "normal"), ("1", "suspect")]
    screen_into_herd(REPLACE, paths=right, rows="b.seq,2,right,2025-03-09 06:00")
    assert list_records(herd_path) == [("1", "normal"), ("2", "normal")]


def test_manifest_time_repairs_reset_clock(write_recording, herd_path, screen_into_herd):
    write_recording("1_left.seq", start=datetime(2000, 1, 1, tzinfo=UTC))
    assert [observation.verdict for observation in screen_into_herd()] == ["undetermined"]
    screen_into_herd(rows="1_left.seq,1,left,2025-03-02 06:00")
    assert list_records(herd_path) == [("1", "normal")]


def test_visit_split_over_runs_in_any_order_is_one_record(
    write_capture, herd_path, screen_into_herd
):
    paths = [
        write_capture("1_left_eye.seq", shows="eye"),
        write_capture("1_left_front.seq", shows="udder", minutes=1),
        write_capture("1_left_rear.seq", 38.5, shows="udder", minutes=2),
    ]
    for order in permutations(paths):
        for path in order:
            screen_into_herd(paths=path)
        [record] = mastiframe.history(herd_path)
        assert (record.verdict, sorted(record.files)) == ("suspect", paths)
        herd_path.unlink()


def test_watch_keeps_visits_with_reset_clock_apart(
    input_directory, write_recording, build_celsius, herd_path, tmp_path
):
    for day, udder_c in enumerate((38.5, 37.0)):
        write_recording(
            f"day{day}/1_left.seq",
            build_celsius(37, udder_c),
            start=datetime(2000, 1, 1, tzinfo=UTC),
        )
    overrides = [LABELS, "watch.once=true", "watch.settle_s=0", "watch.wait_s=0"]
    mastiframe.watch(input_directory, herd_path, tmp_path / "out", overrides=overrides)
    assert list_records(herd_path) == [("1", "suspect"), ("1", "undetermined")]
    assert (tmp_path / "out/results.csv").read_text(encoding="utf-8").count("implausible") == 2


def test_report_shows_milk_result_of_observed_side(
    input_directory, write_capture, herd_path, tmp_path
):
    write_capture("503_left.seq", 38.5)
    sheet = tmp_path / "scc.csv"
    sheet.write_text("cow,date,side,scc\n0503,2025-03-01,L,61000\n0503,2025-03-01,R,950000\n")
    mastiframe.milk(sheet, herd_path)
    mastiframe.screen(input_directory, tmp_path / "out", herd=herd_path, overrides=[LABELS])
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert (page.count("61,000 cells/mL"), page.count("950,000")) == (2, 0)


@pytest.mark.parametrize(
    "first_boxes", ["eye", {"eye": ((8, 6), (17, 13)), "udder": ((8, 6), (12, 9))}]
)
def test_corrected_outline_that_reads_warmer_replaces_record(
    write_capture, write_labelme, herd_path, screen_into_herd, first_boxes
):
    path = write_capture("1_left.seq", 38.5, shows=first_boxes)
    assert screen_into_herd()[0].verdict != "suspect"
    write_labelme(path)
    screen_into_herd()
    write_labelme(path, first_boxes)
    screen_into_herd()
    assert list_records(herd_path) == [("1", "suspect")]


def test_history_shows_eye_shared_by_other_side(write_capture, herd_path, screen_into_herd):
    write_capture("1_eye.seq", shows="eye")
    write_capture("1_right.seq", 38.4, shows="udder")
    screen_into_herd()
    [right] = [record for record in mastiframe.history(herd_path) if record.side == "right"]
    assert (right.verdict, right.delta_c) == ("suspect", pytest.approx(1.4, abs=0.05))
