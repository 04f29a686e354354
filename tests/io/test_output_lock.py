import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import mastiframe
from mastiframe import UsageError
from mastiframe.io.output_lock import lock_output_directory
from mastiframe.io.writers import create_run_directory

# A real run, which stops in its first file until it is killed.
BLOCKED_RUN = """
import sys, time, mastiframe
from mastiframe.pipeline.frame_reader import RecordingReader

def block_open(self, path):
    print("started", flush=True)
    time.sleep(600)

RecordingReader.open = block_open
mastiframe.screen("barn", "out", overrides=["segmenter=labels"])
"""
COMMANDS = [
    "demo",
    "screen barn",
    "screen barn --overwrite",
    "screen -m barn seed=0,1",
    "watch barn --herd farm.herd watch.once=true segmenter=labels",
    "segment barn",
    "milk herd.csv --herd farm.herd",
    "train barn",
    "evaluate barn",
    "compare barn",
    "associate herd.csv",
]


@pytest.mark.parametrize("staged", [False, True], ids=["results", "model"])
@pytest.mark.parametrize("command", COMMANDS)
def test_verb_locked_directory_raises(
    run_cli, write_recording, write_table, tmp_path, command, staged
):
    write_recording("1_left.seq")
    write_table(cow=[1], scc=[90])
    with lock_output_directory(tmp_path / "out", staged=staged), ThreadPoolExecutor(1) as pool:
        result = pool.submit(run_cli, *command.split(), "--out", "barn/../out").result()
    assert result.status == 2
    assert "another run is writing to barn/../out" in result.err
    assert {path.name for path in tmp_path.iterdir()} == {"barn", "herd.csv"}


def test_lock_is_held_until_process_is_killed(run_cli, write_recording, tmp_path):
    write_recording("1_left.seq")
    command = ["screen", "barn", "segmenter=labels", "--out", "out"]
    with subprocess.Popen([sys.executable, "-c", BLOCKED_RUN], stdout=subprocess.PIPE) as first:
        try:
            assert first.stdout.readline().strip() == b"started"
            assert run_cli(*command).status == 2
        finally:
            first.kill()
    (tmp_path / "out/.draft-0123").touch()
    assert run_cli(*command).status == 0
    hidden = {path.name for path in (tmp_path / "out").glob(".*")}
    assert hidden == {".mastiframe"}


def test_failed_run_releases_lock_and_leaves_no_files(write_recording, input_directory, tmp_path):
    output_directory, overrides = tmp_path / "runs/out", ["segmenter=labels"]
    with pytest.raises(UsageError, match="no files"):
        mastiframe.screen(input_directory, output_directory, overrides=overrides)
    assert not (tmp_path / "runs").exists()
    assert (
        len(mastiframe.screen(write_recording("1_left.seq"), output_directory, overrides=overrides))
        == 1
    )


def test_create_run_directory_same_second_is_unique(run_cli, input_directory):
    assert run_cli("screen", "barn").status == 2
    assert not Path("mastiframe-results").exists()
    assert len({create_run_directory() for _ in range(3)}) == 3
