"""Response times of the browser application on a simulated year, idle and during an import."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

import httpx
import numpy as np
from common import describe_hardware, print_table
from herd import _JUDGED_DAYS, _attach_captures, _fill_year, create_setup

from mastiframe.config.overrides import compose_config
from mastiframe.herd.service import Herd
from mastiframe.plugins.cameras.flir_writer import write_seq
from mastiframe.plugins.simulation.herd_readings import simulate_milkings
from mastiframe.plugins.simulation.rear import render_rear_view

_IDLE_ROUNDS = 10
_PAUSE_S = 0.05


def build_herd_file(path: Path, cow_count: int, day_count: int) -> datetime:
    """Write the herd file, and return the time of its last observation."""
    config, milkings = compose_config(), list(simulate_milkings(0, cow_count, _JUDGED_DAYS))
    with Herd(path, config, create=True) as herd:
        for milking in milkings:
            herd.add_observations(_attach_captures(milking), create_setup(config))
        _fill_year(herd, cow_count, day_count)
    return milkings[-1][-1][0].time


def upload_files(client: httpx.Client, directory: Path, cows: range, start: datetime) -> str:
    """Upload a rear view with a warm quarter for each of `cows`, and return the batch's URL."""
    url = client.post("/imports").json()["url"]
    scenes = [render_rear_view(seed, warm_quarter="LR", species="cow").celsius for seed in range(4)]
    for cow in cows:
        path, scene = directory / f"{cow}_rear.seq", scenes[cow % len(scenes)]
        write_seq(path, [scene + cow / 1e3], start=start + timedelta(seconds=cow))
        client.post(f"{url}/files", params={"name": path.name}, content=path.read_bytes())
    return url


def time_pages(
    client: httpx.Client, paths: list[str], is_finished: Callable[[int], bool]
) -> dict[str, list[float]]:
    times_ms, round_index = defaultdict(list), 0
    while not is_finished(round_index):
        for path in paths:
            start_time = time.perf_counter()
            client.get(path).raise_for_status()
            times_ms[path].append(1000 * (time.perf_counter() - start_time))
            time.sleep(_PAUSE_S)
        round_index += 1
    return times_ms


def time_import(client: httpx.Client, url: str, paths: list[str]) -> dict[str, list[float]]:
    client.post(f"{url}/start")
    times_ms = time_pages(client, paths, lambda _: "<progress" not in client.get(url).text)
    if 'class="badge' not in client.get(url).text:
        raise RuntimeError(f"the import {url} stored no observation")
    return times_ms


def measure_pages(client: httpx.Client, directory: Path, file_count: int, start: datetime) -> None:
    first_url = upload_files(client, directory, range(1, 21), start)
    time_import(client, first_url, ["/imports"])
    editor = re.search(r'href="(/review/\d+)"', client.get("/review").text)[1]
    paths = [
        "/",
        "/imports",
        first_url,
        "/review",
        editor,
        "/herd",
        "/herd?cow=x1",
        "/cow?cow=7",
        "/teach",
    ]
    idle = time_pages(client, paths, lambda round_index: round_index == _IDLE_ROUNDS)
    busy = time_import(
        client, upload_files(client, directory, range(21, 21 + file_count), start), paths
    )
    rows = [
        (
            path,
            *(f"{f(t[path]):.0f}" for t in (idle, busy) for f in (np.median, max)),
            len(busy[path]),
        )
        for path in paths
    ]
    print_table(("Page", "Median, ms", "Max", "Importing: median", "Max", "Requests"), rows)


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cows", type=int, default=2000)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--files", type=int, default=100, help="in the timed import")
    arguments = parser.parse_args()
    print(f"{describe_hardware()}; {arguments.days} days of {arguments.cows} simulated cows\n")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "year.herd")
        start = build_herd_file(path, arguments.cows, arguments.days)
        command = [sys.executable, "-Pm", "mastiframe", "serve", "--herd", path, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = next(line for line in server.stdout if "http" in line).strip().rstrip("/")
                options = {"headers": {"Origin": url}, "timeout": 120, "trust_env": False}
                with httpx.Client(base_url=url, **options) as client:
                    measure_pages(client, path.parent, arguments.files, start)
            finally:
                server.terminate()


if __name__ == "__main__":
    run_benchmark()
