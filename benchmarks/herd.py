"""The herd rules against the fixed rule on simulated herds, and the time to add a milking."""

import argparse
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
from common import describe_hardware, print_table

from mastiframe import UDDER, Evidence, Frame, Observation
from mastiframe.api.screening_outputs import write_screening_outputs
from mastiframe.config.overrides import compose_config
from mastiframe.config.registry import create_components
from mastiframe.config.schema import Config
from mastiframe.domain.events import Event, EventKind
from mastiframe.domain.milk_tests import MilkTest
from mastiframe.herd import edits
from mastiframe.herd.captures import Capture
from mastiframe.herd.cows import load_cow, search_cows
from mastiframe.herd.repository import milk_tests
from mastiframe.herd.service import Herd, Setup
from mastiframe.herd.snapshot import load_snapshot
from mastiframe.herd.work_list import load_work_list
from mastiframe.pipeline.thumbnails import render_thumbnails
from mastiframe.plugins.simulation.herd_readings import (
    START,
    compute_cleared_fraction,
    compute_false_alerts,
    simulate_milkings,
)
from mastiframe.sdk import compute_digest

# The defaults were checked on seed 0.
SEEDS = range(100, 105)
_JUDGED_DAYS = 4


def create_setup(config: Config) -> Setup:
    return Setup(create_components("rule", config.rule), {"rule": config.rule, "model": None})


def measure_alerts(work_directory: Path, config: Config, seeds: Sequence[int]) -> None:
    rows = []
    for seed in seeds:
        judged, labels = [], []
        with Herd(work_directory / f"{seed}.herd", config, create=True) as herd:
            for milking in simulate_milkings(seed):
                result = herd.add_observations(
                    [(record, ()) for record, _ in milking], create_setup(config)
                )
                judged += [result.observations[key] for key in sorted(result.observations)]
                labels += [is_positive for _, is_positive in milking]
        rates = compute_false_alerts(judged, labels, config.rule)
        alert_rates = (f"{rate:.1f}" for rate in rates[1:])
        cleared_share = compute_cleared_fraction(judged, labels)
        rows.append((seed, f"{rates.sensitivity:.1%}", *alert_rates, f"{cleared_share:.1%}"))
    header = ("Default", "Fixed rule, matched", "Default at 70 %", "Fixed rule at 70 %")
    print_table(("Seed", "Sensitivity", *header, "Healthy and normal"), rows)


def _attach_captures(milking: Sequence[tuple[Observation, bool]]) -> list:
    """Give each observation a file name, a digest and a picture of the usual size."""
    rows, columns = np.mgrid[:240, :320]
    celsius = 37 - np.hypot(rows - 120, columns - 160) / 12
    celsius += np.random.default_rng(0).normal(0, 0.15, celsius.shape)
    mask = (celsius > 33).astype(np.uint8) * UDDER
    pictures = render_thumbnails([Evidence(Frame(celsius.astype(np.float32)), mask)])
    paths = [Path(f"/barn/{e.time:%F-%H}/{e.cow}_{e.side}.seq") for e, _ in milking]
    return [
        (
            replace(record, files=(path,), pictures=pictures),
            [Capture(compute_digest(str(path)), str(path), 1)],
        )
        for (record, _), path in zip(milking, paths, strict=True)
    ]


def _fill_year(herd: Herd, cows: int, days: int) -> None:
    """Copy the judged days back in time, oldest first, since judging a whole year takes long."""
    with herd.open_transaction(write=True) as db:
        db.execute("CREATE TEMP TABLE judged AS SELECT * FROM observations")
        db.execute("DELETE FROM observations")
        moved = {
            "id": "NULL",
            "clock": "date(clock, :back || ' days') || substr(clock, 11)",
            "milking": "date(milking, :back || ' days') || substr(milking, 11)",
            "added": "added + :back * 86400",
        }
        names = [row[1] for row in db.execute("PRAGMA table_info(observations)")]
        columns = ", ".join(moved.get(name, name) for name in names)
        for back in reversed(range(0, -days, -_JUDGED_DAYS)):
            db.execute(f"INSERT INTO observations SELECT {columns} FROM judged", {"back": back})
        db.execute(
            "INSERT INTO captures SELECT id, lower(hex(randomblob(16))), "
            "'/barn/' || milking || '/' || cow || '_' || side || '.seq', 1 FROM observations"
        )
        tests = (
            MilkTest(str(cow + 1), None, START.date() - timedelta(back), cow % 9 == 0, text="-")
            for back in range(0, days, 30)
            for cow in range(cows)
        )
        milk_tests.store_tests(db, tests, replace=False)


def _measure_queries(path: Path, config: Config, cows: int) -> None:
    """Time what a page of the browser application reads, and each kind of edit."""
    day = START.date() - timedelta(100)
    calvings = [
        Event(str(cow + 1), EventKind.CALVED, day - timedelta(cow % 200)) for cow in range(cows)
    ]
    with Herd(path, config) as herd:
        operations = {
            "Import every cow's calving": lambda: edits.add_events(herd, calvings),
            "Work list": lambda: load_work_list(herd),
            "One cow": lambda: load_cow(herd, "7"),
            "Search": lambda: search_cows(herd, "7"),
            "Rename a cow": lambda: edits.rename_cow(herd, "7", "renamed"),
            "Merge two cows": lambda: edits.rename_cow(herd, "8", "9"),
            "Undo the merge": lambda: edits.undo_edit(herd),
        }
        rows = []
        for name, run_operation in operations.items():
            start, cpu = time.perf_counter(), time.process_time()
            run_operation()
            seconds = time.perf_counter() - start, time.process_time() - cpu
            rows.append((name, *(f"{1000 * value:,.0f} ms" for value in seconds)))
    print_table(("Operation", "Time", "CPU"), rows)


def measure_speed(work_directory: Path, config: Config, cows: int, days: int) -> None:
    path, milkings = (
        work_directory / "year.herd",
        list(simulate_milkings(0, cows, _JUDGED_DAYS + 1)),
    )
    with Herd(path, config, create=True) as herd:
        for milking in milkings[:-2]:
            herd.add_observations(_attach_captures(milking), create_setup(config))
        _fill_year(herd, cows, days)
        with herd.open_transaction() as db:
            [stored] = db.execute("SELECT count(*) FROM observations").fetchone()
    rows = []
    for milking in map(_attach_captures, milkings[-2:]):
        start, cpu = time.perf_counter(), time.process_time()
        with Herd(path, config) as herd:
            result = herd.add_observations(milking, create_setup(config))
            judged = time.perf_counter()
            observations, snapshot = load_snapshot(herd, result.observations, result.window)
        write_screening_outputs(work_directory / "report", observations, config, snapshot)
        end = time.perf_counter()
        seconds = judged - start, end - judged, end - start, time.process_time() - cpu
        rows.append((len(milking), *(f"{value:.1f} s" for value in seconds)))
    print(f"{stored:,} observations of {cows:,} cows in {path.stat().st_size / 1e9:.2f} GB")
    print_table(("Observations added", "Store and judge", "Report", "Total", "CPU"), rows)
    _measure_queries(path, config, cows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("alerts", "speed"))
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--cows", type=int, default=2000)
    parser.add_argument("--days", type=int, default=365)
    arguments, config = parser.parse_args(), compose_config()
    print(f"{describe_hardware()}; simulated cows\n")
    with tempfile.TemporaryDirectory() as work_directory:
        if arguments.part == "alerts":
            measure_alerts(Path(work_directory), config, arguments.seeds)
        else:
            measure_speed(Path(work_directory), config, arguments.cows, arguments.days)


if __name__ == "__main__":
    main()
