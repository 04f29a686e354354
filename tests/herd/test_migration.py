"""Herd files written by release 95a2acc, and the locks on any herd file."""

import gzip
import json
import os
import runpy
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

import pytest

import mastiframe
from mastiframe.herd import database
from mastiframe.herd.database import list_backups
from mastiframe.herd.ingestion import create_setup
from mastiframe.pipeline import model_store
from mastiframe.pipeline.runner import Pipeline

frozen = SimpleNamespace(**runpy.run_path(Path(__file__).with_name("frozen_herd.py")))
RELEASED_HISTORY = json.loads((frozen.FIXTURE_DIRECTORY / "history.json").read_text())
RELEASED_BYTES = gzip.decompress((frozen.FIXTURE_DIRECTORY / "farm.herd.gz").read_bytes())

# Opens the herd file argv[1], and kills itself at the first statement that starts with argv[2].
KILLED_MIGRATION = """
import os, pathlib, signal, sqlite3, sys
from mastiframe.herd.database import Database

def trace_statement(statement):
    if statement.strip().startswith(sys.argv[2]) and is_migrating:
        os.kill(os.getpid(), signal.SIGKILL)
    is_migrating.extend([True] * (statement == "BEGIN IMMEDIATE"))

def connect_traced(*arguments, **options):
    db = connect(*arguments, **options)
    db.execute("PRAGMA cache_size = 1")  # so that uncommitted pages reach the file
    db.set_trace_callback(trace_statement)
    return db

is_migrating, connect, sqlite3.connect = [], sqlite3.connect, connect_traced
Database(pathlib.Path(sys.argv[1]), create=False)
"""


@pytest.fixture
def herd_path(input_directory):
    (input_directory / "farm.herd").write_bytes(RELEASED_BYTES)
    return input_directory / "farm.herd"


def query_file(path, query):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(query).fetchall()


def assert_migrated_whole(herd_path):
    assert frozen.serialize_history(herd_path) == RELEASED_HISTORY
    assert query_file(herd_path, "PRAGMA user_version") == [(2,)]
    assert query_file(herd_path, "PRAGMA integrity_check") == [("ok",)]
    [backup_path] = set(herd_path.parent.iterdir()) - {herd_path}
    assert backup_path.name == "farm.herd.format-1.backup"
    assert query_file(backup_path, "PRAGMA user_version") == [(1,)]
    for table in ("observations", "captures", "pictures", "milk_tests", "settings"):
        query = f"SELECT count(*) FROM {table}"
        assert query_file(herd_path, query) == query_file(backup_path, query) != [(0,)]


def test_migration_keeps_history_and_milk_tests_and_writes_backup(herd_path):
    assert_migrated_whole(herd_path)
    statuses = {status.cow: status.status for status in mastiframe.milk([], herd_path).cows}
    assert statuses == {"7": "first high", "11": "first high", "503": "low"}


def test_migration_keeps_baselines_under_changed_method(herd_path, input_directory):
    """The backup and the herd file lie in the screened directory, and are not inputs."""
    frozen.serialize_history(herd_path)
    frozen.write_milking(input_directory, frozen.MILKING_COUNT, {frozen.COLD_COW: 1.1})
    suspect, *others = mastiframe.screen(
        input_directory, herd=herd_path, overrides=["extractor.patchy_c=3.5"]
    )
    assert (suspect.cow, suspect.verdict, suspect.rule) == ("0503", "suspect", "own_baseline")
    # Cow 11's positive milk test excludes her visits from a baseline.
    others = [(other.verdict, other.rule) for other in others if other.cow != "11"]
    assert others == [("normal", "own_baseline")] * 10
    assert suspect.method != mastiframe.history(herd_path)[0].method


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
@pytest.mark.parametrize("statement", ["PRAGMA journal_mode", "CREATE INDEX", "DROP", "COMMIT"])
@pytest.mark.slow
def test_migration_killed_midway_leaves_whole_file(herd_path, statement):
    process = subprocess.run([sys.executable, "-c", KILLED_MIGRATION, herd_path, statement])
    assert process.returncode == -signal.SIGKILL
    was_file_written = herd_path.read_bytes() != RELEASED_BYTES
    assert was_file_written == (statement != "PRAGMA journal_mode")
    assert query_file(herd_path, "PRAGMA user_version") == [(1,)]
    assert_migrated_whole(herd_path)


def test_migration_by_concurrent_openers_runs_once(herd_path):
    with closing(sqlite3.connect(herd_path)) as blocker, ThreadPoolExecutor(3) as pool:
        # Every opener reads format 1, and then waits for the write lock.
        blocker.execute("BEGIN IMMEDIATE")
        futures = [pool.submit(lambda: database.Database(herd_path, False).close()) for _ in "123"]
        time.sleep(0.3)
        blocker.rollback()
        assert [future.exception() for future in futures] == [None] * 3
    assert_migrated_whole(herd_path)


def test_migration_never_overwrites_existing_backup(herd_path):
    (earlier_backup := Path(f"{herd_path}.format-1.backup")).write_text("another herd")
    mastiframe.history(herd_path)
    assert (earlier_backup.read_text(), len(list_backups(herd_path))) == ("another herd", 2)


def test_watch_ignores_backup_that_it_writes(herd_path, input_directory, tmp_path):
    assert (
        mastiframe.watch(
            input_directory, herd_path, tmp_path / "out", overrides=["watch.once=true"]
        )
        == 0
    )
    assert_migrated_whole(herd_path)


@pytest.mark.parametrize("read_only_name", ["farm.herd", "barn"])
def test_read_only_format_1_file_is_read_and_unchanged(
    herd_path, monkeypatch, run_cli, read_only_name
):
    # Permission bits do not restrict root.
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != read_only_name)
    assert frozen.serialize_history(herd_path) == RELEASED_HISTORY
    Path("scc.csv").write_text("cow,date,scc\n1,2025-03-01,250000\n")
    result = run_cli("milk", "scc.csv", "--herd", herd_path)
    assert (result.status, "can be written to" in result.err) == (1, True)
    assert (herd_path.read_bytes(), list_backups(herd_path)) == (RELEASED_BYTES, [])


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize("lock", ["BEGIN EXCLUSIVE", "BEGIN IMMEDIATE", "BEGIN"])
def test_interrupt_while_file_is_locked_stops_at_once(herd_path, lock, request):
    # A shell's background job inherits an ignored SIGINT.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    interrupt = threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    with closing(sqlite3.connect(herd_path, isolation_level=None)) as blocker:
        blocker.execute(lock).execute("SELECT count(*) FROM settings").fetchall()
        start_s = time.monotonic()
        with pytest.raises(KeyboardInterrupt):
            interrupt.start()
            database.Database(herd_path, create=False)
        assert time.monotonic() - start_s < 10
    assert_migrated_whole(herd_path)


def test_lock_timeout_reports_other_program(herd_path, monkeypatch):
    monkeypatch.setattr(database, "_LOCK_TIMEOUT_S", 0.1)
    with closing(sqlite3.connect(herd_path)) as blocker:
        blocker.execute("BEGIN EXCLUSIVE")
        with pytest.raises(mastiframe.InputError, match="held by another program"):
            mastiframe.history(herd_path)


def test_method_ignores_notes_and_comments_in_model_directory(tmp_path):
    model = shutil.copytree(files("mastiframe.plugins.cle_unet") / "shipped", tmp_path / "model")

    def compute_method():
        return create_setup(Pipeline(*model_store.load_run_config([], model))).method

    original_method = compute_method()
    (model / "notes.txt").write_text("trained in March")
    with (model / "config.yaml").open("a") as file:
        file.write("# a comment\n")
    assert compute_method() == original_method


@pytest.mark.slow
def test_user_outline_for_one_cow_keeps_baseline(herd_path, tmp_path):
    directory = frozen.write_milking(tmp_path / "new", frozen.MILKING_COUNT, {frozen.COLD_COW: 1.1})
    mastiframe.screen(directory, herd=herd_path)
    path = directory / f"{frozen.COLD_COW}_left.seq"
    mastiframe.segment(path, outlines := tmp_path / "outlines")
    overrides = ["segmenter=labels", f"segmenter.folder={outlines}", "herd.replace=true"]
    [cow] = mastiframe.screen(path, herd=herd_path, overrides=overrides)
    assert (cow.verdict, cow.rule) == ("suspect", "own_baseline")
    [replaced] = mastiframe.history(herd_path, overrides=["herd.list_replaced=true"])
    assert replaced.method != cow.method


def test_edit_of_format_1_records_judges_them_by_their_stored_rules(herd_path):
    before = mastiframe.history(herd_path)
    mastiframe.delete_records("3", "2025-03-05", herd=herd_path)
    after = [
        o for o in mastiframe.history(herd_path) if o.is_known and o.clock and o.clock.day == 5
    ]
    assert [record.cow for record in after if record.verdict != "normal"] == ["11"]
    assert len(after) == 11
    mastiframe.undo_edit(herd_path)
    assert repr(mastiframe.history(herd_path)) == repr(before)
