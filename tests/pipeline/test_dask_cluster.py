import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow

# Run in each worker: it slows every file down, and creates a marker file.
PRELOAD = """
import os, pathlib, time
from mastiframe.pipeline.frame_reader import RecordingReader
def dask_setup(worker, open_file=RecordingReader.open):
    def open_slowly(self, path):
        pathlib.Path(f"busy-{os.getpid()}").touch()
        time.sleep(0.05)
        return open_file(self, path)
    RecordingReader.open = open_slowly
"""


@pytest.fixture
def cluster(tmp_path):
    (worker_directory := tmp_path / "workers").mkdir()
    (worker_directory / "slow.py").write_text(PRELOAD)
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **local) as scheduler:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        command += ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"]
        workers = [
            subprocess.Popen([*command, "--preload=slow.py"], cwd=worker_directory)
            for _ in range(2)
        ]
        try:
            with distributed.Client(scheduler, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=120)
            yield scheduler.scheduler_address, workers, worker_directory
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_cluster_with_killed_worker_matches_local_results(
    cluster, run_cli, input_directory, write_recording, build_celsius
):
    address, workers, worker_directory = cluster
    for cow in range(40):
        write_recording(f"{cow}_left.seq", build_celsius(37, 36.5 + cow / 20))
    (input_directory / "empty.seq").touch()

    def screen_to_csv(name, *words):
        assert run_cli("screen", "barn", "segmenter=labels", "--out", name, *words).status == 1
        return Path(name, "results.csv").read_bytes()

    local, marker_paths = (
        screen_to_csv("local"),
        [worker_directory / f"busy-{worker.pid}" for worker in workers],
    )
    assert screen_to_csv("both", f"cluster={address}") == local
    for marker_path in marker_paths:
        marker_path.unlink()

    def kill_busy_worker():
        while not marker_paths[0].exists():
            time.sleep(0.01)
        time.sleep(0.2)
        workers[0].kill()

    threading.Thread(target=kill_busy_worker, daemon=True).start()
    assert screen_to_csv("one", f"cluster={address}") == local
    assert workers[0].poll() is not None
