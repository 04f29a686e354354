import csv
import os
import random
import signal
import sqlite3
import time
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from threading import Event, Thread

import cv2
import numpy as np
import pytest

import mastiframe
from mastiframe.config.overrides import compose_config
from mastiframe.herd import file_monitor, ingestion
from mastiframe.herd.service import Herd
from mastiframe.herd.watcher import Watcher
from mastiframe.io.manifest import read_manifest
from mastiframe.pipeline.runner import Pipeline

LABELS = "segmenter=labels"
FAST_POLL = [LABELS, "watch.poll_s=0.01", "watch.settle_s=0", "watch.wait_s=0", "workers=1"]
ONCE = [*FAST_POLL, "watch.once=true"]
requires_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@pytest.fixture
def herd(tmp_path):
    return tmp_path / "farm.herd"


@pytest.fixture
def poll(input_directory, herd, monkeypatch):
    """Polls twice, `seconds` apart, with the default waits. Returns the stored observations."""
    now = [0.0]
    monkeypatch.setattr(file_monitor, "monotonic", lambda: now[0])
    pipeline = Pipeline(compose_config([LABELS]).replace_fields(model=None))
    with Herd(herd, pipeline.config, create=True) as file:
        watcher = Watcher(pipeline, ingestion.create_setup(pipeline), file)

        def poll_twice(seconds, manifest=None):
            for elapsed_s in (0, seconds):
                now[0] += elapsed_s
                watcher.process_files(
                    sorted(
                        set(input_directory.iterdir()) - {*input_directory.glob("*.json"), manifest}
                    ),
                    manifest and read_manifest(manifest),
                )
            return [(e.cow, e.verdict, e.frames) for e in mastiframe.history(herd)]

        yield poll_twice


def test_watcher_growing_file_is_not_stored(poll, write_capture):
    path = write_capture("1_left.seq", frames=4)
    content = path.read_bytes()
    for quarters in (1, 2, 3):
        path.write_bytes(content[: len(content) * quarters // 4])
        assert poll(1.5) == []
    path.write_bytes(content)
    path.with_name("2_left.seq.part").write_bytes(content[:100])
    assert poll(60) == [("1", "normal", 4)]


@pytest.mark.parametrize("fraction", [0, 0.1, 0.5, 0.6])
def test_watcher_stalled_file_ends_as_one_observation(poll, write_capture, fraction):
    path = write_capture("1_left.seq", frames=4)
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * fraction)])
    assert len(poll(60)) == 1
    path.write_bytes(content)
    assert poll(3) == [("1", "normal", 4)]


@pytest.mark.parametrize(("delay_s", "expected"), [(20, []), (60, [("1", "undetermined", 1)])])
def test_watcher_udder_waits_for_eye(poll, write_capture, delay_s, expected):
    write_capture("1_left_udder.seq", 38.5, shows="udder")
    assert poll(delay_s) == expected
    write_capture("1_left_eye.seq", shows="eye")
    assert poll(3) == [("1", "suspect", 2)]


def test_watcher_file_waits_for_manifest_row_and_listed_files(poll, input_directory, write_capture):
    manifest = input_directory / "m.csv"
    manifest.write_text("file,cow\n")
    write_capture("a.seq")
    assert poll(5, manifest) == []
    manifest.write_text("file,cow\na.seq,7\nb.seq,7\n")
    assert poll(5, manifest) == []
    write_capture("b.seq", 38.5)
    assert poll(3, manifest) == [("7", "suspect", 2)]


def test_watcher_early_photograph_is_skipped(poll, input_directory, write_capture, caplog):
    cv2.imwrite(
        str(input_directory / "IR7.jpg"),
        np.random.default_rng(0).integers(0, 255, (60, 80, 3), "u1"),
    )
    assert poll(5) == []
    write_capture("IR7.seq")
    assert poll(3) == poll(60) == [("IR7", "normal", 1)]
    assert caplog.text.count("Passed over") == 1


def test_watcher_reused_name_reloads_outlines(poll, write_capture):
    write_capture("1_left.seq", shows="eye")
    poll(60)
    write_capture("1_left.seq", minutes=720)
    assert poll(3) == [("1", "undetermined", 1), ("1", "normal", 1)]


def read_verdicts(out):
    if not (out / "results.csv").exists():
        return None
    with (out / "results.csv").open(encoding="utf-8") as file:
        return {row["cow"]: row["verdict"] for row in csv.DictReader(file)}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def run_watch_thread(*arguments, **options):
    stop = Event()
    thread = Thread(target=mastiframe.watch, args=arguments, kwargs={"stop": stop, **options})
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_watch_bad_files_and_lost_directory_keep_report_current(
    input_directory, write_capture, herd, caplog
):
    out = herd.with_name("out")
    with run_watch_thread(input_directory, herd, out, overrides=FAST_POLL):
        wait_until(lambda: read_verdicts(out) == {})
        (input_directory / "notes.txt").write_text("the vet comes on Friday")
        write_capture("1_left.seq", 38.5)
        wait_until(lambda: read_verdicts(out) == {"1": "suspect", "notes": "undetermined"})
        input_directory.rename(input_directory.with_name("away"))
        wait_until(lambda: "trying again" in caplog.text)
        input_directory.with_name("away").rename(input_directory)
        write_capture("2_left.seq")
        wait_until(lambda: read_verdicts(out).get("2") == "normal")
        (sheet := herd.with_name("scc.csv")).write_text("cow,date,scc\n1,2025-03-01,450000\n")
        mastiframe.milk(sheet, herd)
        wait_until(lambda: "450,000" in (out / "report.html").read_text(encoding="utf-8"))
    assert len(mastiframe.history(herd)) == 3


def test_watch_restart_measures_only_new_files(run_cli, input_directory, write_capture):
    write_capture("1_left.seq", 38.5)
    (input_directory / "empty.jpg").touch()
    arguments = ("watch", input_directory, *ONCE, "--herd", input_directory / "farm.herd")
    first = run_cli(*arguments)
    assert (first.status, "1 left: suspect" in first.err) == (1, True)
    write_capture("2_left.seq")
    second = run_cli(*arguments)
    assert (second.status, second.err.splitlines()[1:]) == (0, ["2 left: normal"])
    out = input_directory / "farm.herd-report"
    assert read_verdicts(out) == {"1": "suspect", "empty": "undetermined", "2": "normal"}
    assert (out / "report.html").read_text(encoding="utf-8").count("data:image/jpeg") == 2


def test_watch_wrong_clock_hides_no_cow(input_directory, write_capture, herd):
    year = 365 * 24 * 60
    for cow, minutes in enumerate((-20 * year, 0, 11 * year)):
        write_capture(f"{cow}_left.seq", 38.5, minutes)
    mastiframe.watch(input_directory, herd, out := herd.with_name("out"), overrides=ONCE)
    assert read_verdicts(out) == dict.fromkeys("012", "suspect")
    assert "Work list for 2025-03-01" in (out / "report.html").read_text(encoding="utf-8")


def test_watch_other_run_output_is_refused(run_cli, input_directory, write_capture):
    run_cli("screen", write_capture("1_left.seq"), LABELS, "--out", "out")
    result = run_cli("watch", input_directory, *ONCE, "--herd", "farm.herd", "--out", "out")
    assert (result.status, "another run's results" in result.err) == (2, True)


def fork_process(work):
    if (pid := os.fork()) == 0:
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return pid


def assert_each_once(directory, herd, cows):
    mastiframe.watch(directory, herd, overrides=ONCE)
    rows = sorted((int(e.cow), len(e.files), e.verdict) for e in mastiframe.history(herd))
    assert rows == [(cow, 2, "normal") for cow in range(cows)]
    with closing(sqlite3.connect(herd)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("SELECT count(*) FROM captures").fetchone() == (2 * cows,)


@requires_fork
@pytest.mark.slow
def test_watch_100_kills_lose_and_double_nothing(input_directory, write_capture, herd):
    rng, names = random.Random(0), (f"{n // 2}_left_{('udder', 'eye')[n % 2]}" for n in count())

    def start_watch(overrides):
        name = next(names)
        write_capture(
            f"{name}.seq", shows=name.split("_")[-1], minutes=120 * int(name.split("_")[0])
        )
        return fork_process(lambda: mastiframe.watch(input_directory, herd, overrides=overrides))

    def count_stored_files():
        return sum(len(observation.files) for observation in mastiframe.history(herd))

    mastiframe.watch(input_directory, herd, overrides=ONCE)  # so that observation child starts warm
    start_s = time.monotonic()
    for _ in range(2):
        os.waitpid(start_watch(ONCE), 0)
    # The span follows the machine's pace, so that kills land both before and after the commit.
    span_s, behind_count = (time.monotonic() - start_s) / 2, 0
    for files in range(3, 103):
        pid = start_watch(ONCE[:-1])
        time.sleep(rng.uniform(0, span_s))
        os.kill(pid, signal.SIGKILL)
        assert os.waitpid(pid, 0)[1] == signal.SIGKILL
        is_behind = count_stored_files() < files
        span_s *= 1.1 if is_behind else 0.85
        behind_count += is_behind
    assert 20 < behind_count < 90
    assert_each_once(input_directory, herd, 51)


@requires_fork
@pytest.mark.slow
def test_watch_kill_at_any_write_loses_and_doubles_nothing(input_directory, write_capture, herd):
    def kill_at_statement(statement):
        connect, writes = sqlite3.connect, count()

        def trace_statement(sql):
            if sql.startswith(("INSERT", "UPDATE", "DELETE")) and next(writes) == statement:
                os.kill(os.getpid(), signal.SIGKILL)

        def connect_traced(*arguments, **options):
            db = connect(*arguments, **options)
            db.execute("PRAGMA cache_size = 1")  # so that half-done work reaches the file
            db.set_trace_callback(trace_statement)
            return db

        sqlite3.connect = connect_traced
        mastiframe.watch(input_directory, herd, overrides=ONCE)

    write_capture("0_left_udder.seq", shows="udder")
    mastiframe.watch(input_directory, herd, overrides=ONCE)
    write_capture("0_left_eye.seq", shows="eye")
    for statement in count():
        if (
            status := os.waitpid(fork_process(lambda at=statement: kill_at_statement(at)), 0)[1]
        ) != signal.SIGKILL:
            break
        assert [observation.files for observation in mastiframe.history(herd)] == [
            (Path(input_directory, "0_left_udder.seq"),)
        ]
    assert (status, statement > 8) == (0, True)
    assert_each_once(input_directory, herd, 1)
