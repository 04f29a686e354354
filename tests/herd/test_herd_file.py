import csv
import io
import json
import logging
import multiprocessing
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest

import mastiframe
from mastiframe.api import history
from mastiframe.herd.repository import records
from mastiframe.reporting import results_table

LABELS = "segmenter=labels"


@pytest.fixture
def screen_into_herd(run_cli):
    return lambda *arguments: run_cli("screen", *arguments, LABELS, "--herd", "farm.herd")


def list_records():
    return [(record.cow, record.side, record.verdict) for record in mastiframe.history("farm.herd")]


def copy_capture(path, name):
    shutil.copy(path.with_suffix(".json"), path.with_name(name).with_suffix(".json"))
    return shutil.copy(path, path.with_name(name))


def test_history_csv_has_measurements_and_settings(
    run_cli, screen_into_herd, input_directory, write_capture
):
    write_capture("0042_left.seq", 38.5)
    write_capture("7_left.seq", minutes=24 * 60)
    assert screen_into_herd(input_directory, "source.emissivity=0.97").status == 0
    first, second = csv.DictReader(io.StringIO(run_cli("history", "farm.herd", "--csv").out))
    assert (first["cow"], first["verdict"], second["cow"]) == ("0042", "suspect", "7")
    assert float(first["delta_c"]) == pytest.approx(1.5, abs=0.05)
    settings = json.loads(first["settings"])
    assert (settings["source"]["emissivity"], settings["segmenter"]["name"]) == (0.97, "labels")
    for override, cow in (("herd.cow=0042", "0042"), ("herd.since=2025-03-02", "7")):
        [_, line] = run_cli("history", "farm.herd", override).out.splitlines()
        assert line.split()[2] == cow


def test_paged_export_has_one_header_and_every_column(farm, monkeypatch):
    farm.add_milking(eye_c=None)
    farm.add_milking()
    expected = results_table.format_results_csv(mastiframe.history(farm.path))
    monkeypatch.setattr(history, "_PAGE_SIZE", 7)
    assert (
        "".join(results_table.stream_results_csv(lambda: history.iterate_history_pages(farm.path)))
        == expected
    )


def test_copied_capture_is_stored_once(screen_into_herd, input_directory, write_capture):
    path = write_capture("1_left.seq")
    copy_capture(path, "IR_0001.seq")
    screen_into_herd(input_directory)
    assert list_records() == [("1", "left", "normal")]
    renamed = copy_capture(path, "2_right.seq")
    result = screen_into_herd(renamed)
    assert (result.status, "also stored as 1 left" in result.err) == (0, True)
    assert list_records() == [("1", "left", "undetermined"), ("2", "right", "undetermined")]
    screen_into_herd(renamed, "herd.replace=true")
    assert list_records() == [("2", "right", "normal")]


def test_reused_file_name_is_new_observation(screen_into_herd, write_capture):
    for day in range(3):
        screen_into_herd(write_capture("1_left.seq", minutes=day * 24 * 60, frames=day + 1))
    assert len(list_records()) == 3


def test_more_complete_observation_replaces_record(
    screen_into_herd, input_directory, write_capture
):
    udder = write_capture("a.seq", 38.5, shows="udder")
    udder.with_suffix(".json").rename(input_directory.parent / "later.json")
    assert (screen_into_herd(input_directory).status, list_records()) == (
        1,
        [("a", None, "undetermined")],
    )
    (input_directory.parent / "later.json").rename(udder.with_suffix(".json"))
    assert screen_into_herd(input_directory).status == 0
    write_capture("b.seq", shows="eye")
    (input_directory / "m.csv").write_text(
        "file,cow\na.seq,<b>'); DROP TABLE x\nb.seq,<b>'); DROP TABLE x\n"
    )
    screen_into_herd(input_directory, "--manifest", input_directory / "m.csv")
    assert list_records() == [("<b>'); DROP TABLE x", None, "suspect")]
    screen_into_herd(udder)
    assert list_records() == [("<b>'); DROP TABLE x", None, "suspect")]


def test_manifest_id_equal_to_file_stem_is_known(input_directory, write_capture):
    (input_directory / "m.csv").write_text("file,cow\n17.seq,17\n")
    paths = write_capture("17.seq"), write_capture("18.seq")
    cows = mastiframe.screen(paths, manifest=input_directory / "m.csv", overrides=[LABELS])
    assert {cow.cow: cow.is_known for cow in cows} == {"17": True, "18": False}


def test_stored_side_made_suspect_by_later_run_is_returned(screen_into_herd, write_capture):
    screen_into_herd(write_capture("1_left.seq", 38.4, shows="udder"))
    result = screen_into_herd(write_capture("1_right.seq", shows="udder"), "--out", "out")
    assert "1 cow: 1 suspect, 0 undetermined" in result.out
    assert Path("out/report.html").read_text(encoding="utf-8").count("data:image/jpeg") == 2
    assert list_records() == [("1", "left", "suspect"), ("1", "right", "undetermined")]


def test_files_without_time_or_with_undecodable_name_are_stored(
    screen_into_herd, input_directory, monkeypatch
):
    # xdist cannot pass on a captured log that holds such a name.
    monkeypatch.setattr(logging.getLogger("mastiframe"), "propagate", False)
    for name in ("empty.jpg", "other.jpg", "K\udcfche.jpg"):
        (input_directory / name).touch()
    assert [screen_into_herd(input_directory).status for _ in range(2)] == [1, 1]
    assert len(list_records()) == 3


def test_herd_file_in_input_directory_is_skipped(run_cli, input_directory, write_capture):
    write_capture("1_left.seq")
    assert [
        run_cli("screen", input_directory, LABELS, "--herd", input_directory / "h").status
        for _ in range(2)
    ] == [0, 0]


def test_failed_transaction_leaves_file_unchanged(
    screen_into_herd, input_directory, write_capture, monkeypatch
):
    screen_into_herd(write_capture("1_left.seq"))
    before = Path("farm.herd").read_bytes()
    write_capture("2_left.seq")

    def fill_disk(db, *arguments):
        db.execute("PRAGMA max_page_count = 1")
        db.execute("INSERT INTO settings (json) VALUES (zeroblob(1000000))")

    monkeypatch.setattr(records, "set_verdicts", fill_disk)
    result = screen_into_herd(input_directory)
    assert (result.status, "disk is full" in result.err) == (1, True)
    assert Path("farm.herd").read_bytes() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 3", "newer mastiframe"),
        ("PRAGMA application_id = 0", "not a herd file"),
        (None, "not a herd file"),
    ],
)
def test_newer_or_foreign_file_is_rejected_unchanged(
    run_cli, farm, input_directory, write_capture, change, message
):
    farm.add_milking()
    if change:
        with closing(sqlite3.connect(farm.path)) as db:
            db.execute(change)
    else:
        farm.path.write_text("cow,scc\n" * 100)
    write_capture("1_left.seq")
    Path("scc.csv").write_text("cow,date,scc\n1,2025-03-01,250000\n")
    before = farm.path.read_bytes(), farm.path.stat().st_mtime_ns
    for arguments in (
        ("screen", input_directory, LABELS, "--herd"),
        ("watch", input_directory, LABELS, "watch.once=true", "--herd"),
        ("milk", "scc.csv", "--herd"),
        ("history",),
    ):
        result = run_cli(*arguments, farm.path)
        assert (result.status, message in result.err, len(result.err.splitlines())) == (1, True, 1)
    assert (farm.path.read_bytes(), farm.path.stat().st_mtime_ns) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["history", "farm.herd"], "no such herd file"),
        (["history", "farm.herd", "herd.since=March"], "must be a day"),
        (["screen", "barn", "-m", "--herd", "farm.herd"], "leave out -m"),
        (["screen", "barn", LABELS, "--herd", "barn"], "is a directory"),
        (["screen", "barn", LABELS, "herd.history_days=0", "--herd", "farm.herd"], "history_days"),
        (
            ["screen", "barn", "experiment=table", "rule=three_signs", "--herd", "farm.herd"],
            "not a table's rows",
        ),
    ],
)
def test_usage_error_creates_no_herd_file(run_cli, write_capture, arguments, message):
    write_capture("1_left.seq")
    result = run_cli(*arguments)
    assert (result.status, message in result.err) == (2, True), result.err
    assert not Path("farm.herd").exists()


@pytest.mark.slow
@pytest.mark.training
def test_classifier_scores_are_stored_and_plotted(tmp_path, write_labelme):
    rng = np.random.default_rng(0)

    def write_image(path, is_positive):
        picture = rng.integers(90, 120, (30, 30), np.uint8)
        picture[10:20, 10:20] += np.uint8(60 * is_positive)
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(tmp_path / path), picture)
        write_labelme(tmp_path / path, {"udder": ((0, 0), (29, 29))}, (30, 30))

    for cow in range(24):
        write_image(f"data/{('healthy', 'mastitis')[cow % 2]}/cow{cow}.png", cow % 2)
    overrides = ["experiment=zone_ann", LABELS, "classifier=lda", "fit.validate=false"]
    mastiframe.train(tmp_path / "data", tmp_path / "model", overrides=overrides)
    for day in (0, 1):
        write_image(f"new/{day}.png", day)
    (tmp_path / "m.csv").write_text("file,cow,date\nnew/0.png,7,2025-03-01\nnew/1.png,7,2025-03-02")
    options = {"model": tmp_path / "model", "manifest": tmp_path / "m.csv", "herd": tmp_path / "h"}
    mastiframe.screen(tmp_path / "new", tmp_path / "out", **options)
    negative, positive = mastiframe.history(tmp_path / "h")
    assert (negative.score < 0.5 < positive.score, positive.verdict) == (True, "suspect")
    assert positive.parameters["model"] == str(tmp_path / "model")
    assert "The model&#39;s score." in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def _screen_files(paths, herd, barrier):
    barrier.wait()
    for path in paths:
        mastiframe.screen(path, herd=herd, overrides=[LABELS])


def test_concurrent_writers_store_each_observation_once(tmp_path, write_capture):
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("needs fork")
    paths, herd = [write_capture(f"{cow}_left.seq") for cow in range(16)], tmp_path / "farm.herd"
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(2)
    writers = [
        context.Process(target=_screen_files, args=(paths[:10] + extra_paths, herd, barrier))
        for extra_paths in (paths[10:13], paths[13:])
    ]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert [writer.exitcode for writer in writers] == [0, 0]
    assert [(int(record.cow), record.rule) for record in mastiframe.history(herd)] == [
        (cow, "same_milking") for cow in range(16)
    ]


def test_format_1_file_is_readable_and_writable(screen_into_herd, write_capture):
    with closing(sqlite3.connect("farm.herd")) as db:
        db.executescript(
            Path(__file__).with_name("format-1").joinpath("small.sql").read_text(encoding="utf-8")
        )
    assert list_records() == [("2", "left", "undetermined"), ("1", "left", "suspect")]
    assert mastiframe.history("farm.herd")[1].delta_c == pytest.approx(1.5, abs=0.01)
    assert screen_into_herd(write_capture("1_left.seq", minutes=720), "--out", "out").status == 0
    assert len(list_records()) == 3
    assert "450,000 cells/mL" in Path("out/report.html").read_text(encoding="utf-8")


def test_sql_is_only_in_repository_and_database():
    statement = re.compile(
        r"""["'](SELECT|INSERT|UPDATE|DELETE FROM|CREATE|PRAGMA|ALTER) |\.execute(many|script)?\("""
    )
    root = Path(mastiframe.__file__).parent
    paths = {p.relative_to(root) for p in root.rglob("*.py") if statement.search(p.read_text())}
    outside = {path for path in paths if path.parent != Path("herd/repository")}
    assert outside == {Path("herd/database.py")}
