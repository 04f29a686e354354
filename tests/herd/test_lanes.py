import csv
import os
import random
import signal
import sqlite3
import time
from contextlib import closing

import pytest
from lane_scenes import (
    OVERRIDES,
    ThresholdSegmenter,
    format_log,
    make_cow,
    threshold_segmenter,  # noqa: F401
    write_lane,
)

import mastiframe
from mastiframe.api.ingest import ingest_files
from mastiframe.io.manifest import ManifestEntry

ONCE = [*OVERRIDES, "watch.poll_s=0.01", "watch.settle_s=0", "watch.wait_s=0", "watch.once=true"]
STARTS_S = [0.5, 2.25, 8, 19.5, 21.25, 23, 30.5]
COWS = [make_cow(s, eye_c=36 + i / 5, udder_c=36 + i / 5) for i, s in enumerate(STARTS_S)]
LOG = format_log([(start_s + 1.6, 100 + index) for index, start_s in enumerate(STARTS_S)], 40)
EXPECTED = [(str(100 + index), round(cow.eye_c, 1), "normal") for index, cow in enumerate(COWS)]


@pytest.fixture
def herd(tmp_path):
    return tmp_path / "farm.herd"


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log.csv").write_text("".join(LOG))
    return tmp_path / "log.csv"


def list_stored(herd):
    observations = sorted(mastiframe.history(herd), key=lambda o: o.time)
    return [(o.cow, o.eye_c and round(o.eye_c, 1), o.verdict) for o in observations if o.features]


def test_screen_again_stores_no_passage_twice_and_adds_names(input_directory, herd, log):
    paths = write_lane(input_directory, COWS, 90)
    mastiframe.screen(paths[:1], herd=herd, overrides=OVERRIDES)
    mastiframe.screen(paths, herd=herd, overrides=OVERRIDES)
    assert [row[1:] for row in list_stored(herd)] == [row[1:] for row in EXPECTED]
    renamed = [path.rename(path.with_stem(f"copy{path.stem}")) for path in paths]
    for rfid in (log, None):
        mastiframe.screen(renamed, herd=herd, rfid=rfid, overrides=OVERRIDES)
        assert list_stored(herd) == EXPECTED


@pytest.mark.parametrize("frames_per_file", [26, 70])
@pytest.mark.slow
def test_watch_rolling_files_store_each_passage_once(
    tmp_path, input_directory, herd, log, frames_per_file
):
    paths = write_lane(tmp_path / "camera", COWS, frames_per_file)
    for path in paths:
        path.rename(input_directory / path.name)
        ThresholdSegmenter.frame_count = 0
        mastiframe.watch(input_directory, herd, rfid=log, overrides=ONCE)
    assert list_stored(herd) == EXPECTED
    assert len(mastiframe.history(herd)) == len(COWS)
    assert ThresholdSegmenter.frame_count < 150  # the last run did not start from the first file


def test_watch_file_out_of_order_doubles_no_passage(tmp_path, input_directory, herd, log):
    paths = write_lane(tmp_path / "camera", COWS, 105)
    for index in (0, 2, 1, 3):
        paths[index].rename(input_directory / paths[index].name)
        mastiframe.watch(input_directory, herd, overrides=ONCE)
    mastiframe.watch(input_directory, herd, rfid=log, overrides=ONCE)
    assert list_stored(herd) == EXPECTED


def test_watch_growing_log_names_stored_passages(input_directory, herd, log):
    write_lane(input_directory, COWS)
    named_counts = []
    for text in ("", LOG[0], "".join(LOG[:3]), "".join(LOG)[:-4], "".join(LOG)):
        log.write_text(text)
        ThresholdSegmenter.frame_count = 0
        mastiframe.watch(input_directory, herd, rfid=log, overrides=ONCE)
        named_counts.append(sum(o.is_known for o in mastiframe.history(herd)))
    assert (named_counts, ThresholdSegmenter.frame_count) == ([0, 0, 0, 6, 7], 0)
    assert list_stored(herd) == EXPECTED
    report = herd.with_name("farm.herd-report")
    with (report / "results.csv").open(encoding="utf-8-sig") as file:
        assert sorted(row["cow"] for row in csv.DictReader(file)) == [row[0] for row in EXPECTED]


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_watch_random_kills_lose_and_double_no_passage(tmp_path, input_directory, herd, log):
    def start_watch(overrides):
        if (pid := os.fork()) == 0:
            try:
                mastiframe.watch(input_directory, herd, rfid=log, overrides=overrides)
            finally:
                os._exit(0)
        return pid

    def count_stored_files():
        with closing(sqlite3.connect(herd)) as db:
            return db.execute("SELECT count(*) FROM watched WHERE path LIKE '/%'").fetchone()[0]

    rng, paths = random.Random(0), write_lane(tmp_path / "camera", COWS, 15)
    mastiframe.screen(paths[0], overrides=OVERRIDES)  # so that each child starts warm
    mastiframe.watch(input_directory, herd, rfid=log, overrides=ONCE)
    paths[0].rename(input_directory / paths[0].name)
    start_s = time.monotonic()
    os.waitpid(start_watch(ONCE), 0)
    # The span follows the machine's pace, so that kills land both before and after the commits.
    span_s, behind_count = time.monotonic() - start_s, 0
    for file_count, path in enumerate(paths[1:], 2):
        path.rename(input_directory / path.name)
        log.write_text("".join(LOG[: 1 + sum(s < 1.5 * file_count for s in STARTS_S)]))
        pid = start_watch(ONCE[:-1])
        time.sleep(rng.uniform(0, span_s))
        os.kill(pid, signal.SIGKILL)
        assert os.waitpid(pid, 0)[1] == signal.SIGKILL
        is_behind = count_stored_files() < file_count
        span_s *= 1.3 if is_behind else 0.8
        behind_count += is_behind
    assert 0 < behind_count < len(paths) - 1
    mastiframe.watch(input_directory, herd, rfid=log, overrides=ONCE)
    assert list_stored(herd) == EXPECTED


def test_ingest_files_reports_progress_and_outcomes(input_directory, tmp_path, herd):
    lane = write_lane(input_directory, [COWS[0], COWS[1], make_cow(15.5)], 70)
    [single] = write_lane(tmp_path / "handheld", COWS[:1], name="FLIR")
    (broken := input_directory / "broken.seq").touch()
    progress = []
    summary = ingest_files(
        [input_directory, single],
        herd,
        entries=[ManifestEntry(single, "0042")],
        overrides=OVERRIDES,
        on_progress=lambda done, total: progress.append((done, total)),
    )
    outcomes = {file.path: (file.status, len(file.observation_ids)) for file in summary.files}
    assert [outcomes[path] for path in (*lane, single, broken)] == [
        ("stored", 2),
        ("empty", 0),
        ("stored", 1),
        ("stored", 1),
        ("failed", 1),
    ]
    assert "0042" in {observation.cow for observation in summary.observations.values()}
    assert progress == sorted(progress)
    assert progress[-1] == (5, 5)
