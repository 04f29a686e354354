from types import SimpleNamespace

import pytest

pytestmark = [pytest.mark.slow]

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")


@pytest.fixture
def scheduler():
    """A scheduler on the loopback interface, with no workers."""
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, processes=False, **options) as cluster:
        yield cluster


def screen_on_cluster(scheduler, run, timeout):
    with dask.config.set({"distributed.comm.timeouts.connect": timeout}):
        cluster = f"cluster={scheduler.scheduler_address}"
        return run("screen", "barn", "segmenter=labels", cluster, "--out", "out")


def test_scheduler_without_workers_warns_and_times_out(
    scheduler, run_cli, write_recording, tmp_path
):
    write_recording("1_left.seq")
    result = screen_on_cluster(scheduler, run_cli, "2s")
    assert result.status == 2
    assert "has no workers; waiting 2 s" in result.err
    assert "had no workers for 2 s" in result.err
    assert not (tmp_path / "out").exists()


def test_worker_joining_before_timeout_runs_the_job(
    scheduler, run_cli, write_recording, tmp_path, monkeypatch
):
    write_recording("1_left.seq")
    log = SimpleNamespace(warning=lambda *_: scheduler.scale(1))
    monkeypatch.setattr("mastiframe.pipeline.dask_executor.log", log)
    assert screen_on_cluster(scheduler, run_cli, "60s").status == 0
    assert (tmp_path / "out/results.csv").exists()
