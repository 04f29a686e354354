"""`watch`: screen files as a camera writes them to a directory."""

import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from threading import Event

from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.api.screen import log_errors, log_tag_report, read_identity_inputs
from mastiframe.api.screening_outputs import SCREENING_OUTPUT_NAMES, write_screening_outputs
from mastiframe.domain.observations import Observation, Verdict
from mastiframe.errors import MastiframeError, UsageError
from mastiframe.herd import ingestion
from mastiframe.herd.database import list_herd_files
from mastiframe.herd.service import Herd
from mastiframe.herd.snapshot import load_current_observations, load_snapshot
from mastiframe.herd.watcher import Watcher
from mastiframe.io.manifest import read_manifest
from mastiframe.io.output_lock import lock_output_directory
from mastiframe.io.paths import PathLike, Paths, parse_existing_paths
from mastiframe.io.writers import check_output_paths, write_run
from mastiframe.pipeline import model_store
from mastiframe.pipeline.discovery import list_input_files
from mastiframe.pipeline.runner import Pipeline
from mastiframe.reporting.results_table import format_cow

_MARKER = ".watched"
"""Marks a directory whose results `watch` wrote, and so may replace."""

log = logging.getLogger("mastiframe")


def _log_verdicts(observations: Collection[Observation]) -> None:
    log_errors(observations)
    for o in (observation for observation in observations if not observation.errors):
        reason = "" if o.verdict == Verdict.NORMAL else f". {o.reason}"
        log.info("%s: %s%s", f"{format_cow(o)} {o.side or ''}".strip(), o.verdict, reason)


@expand_overrides
def watch(
    folders: Paths,
    herd: PathLike,
    out: PathLike | None = None,
    *,
    model: PathLike | None = None,
    manifest: PathLike | None = None,
    rfid: PathLike | None = None,
    tags: PathLike | None = None,
    overrides: Overrides = (),
    stop: Event | None = None,
) -> int:
    """Add each observation to the herd file as it arrives, and keep the report in `out` current.

    Passages are stored at once, and named as soon as the growing log `rfid` allows.

    Runs until `stop` is set, or with `watch.once=true` until nothing is left to do. Returns how
    many observations had a file that could not be used.
    """
    watched, stop = parse_existing_paths(folders), stop or Event()
    if files := [path for path in watched if not path.is_dir()]:
        raise UsageError(f"{files[0]} is not a directory; give the one that the camera writes to")
    config, model_directory = model_store.load_run_config(overrides, model)
    out = Path(f"{Path(herd)}-report" if out is None else out)
    check_output_paths(out, (), overwrite=False)
    if not (out / _MARKER).exists() and any(
        (out / name).exists() for name in SCREENING_OUTPUT_NAMES
    ):
        raise UsageError(f"{out} holds another run's results; choose another --out")
    inputs, excluded = read_identity_inputs(config, manifest, rfid, tags)
    pipeline = Pipeline(config, model_directory)
    setup = ingestion.create_setup(pipeline)
    pipeline.identify_passages([], replace(inputs, is_growing=True))  # a wrong log fails at once

    with lock_output_directory(out), Herd(Path(herd), config, create=True) as db:
        # Listed after opening, since a migration writes a backup.
        excluded += [*list_herd_files(Path(herd)), *(out / name for name in SCREENING_OUTPUT_NAMES)]
        watcher = Watcher(pipeline, setup, db)
        write_run(out, {_MARKER: ""})
        log.info("Watching. The report is %s", out / "report.html")
        error_count, last_error, reported_version = 0, None, None
        while not stop.is_set():
            try:
                files = list_input_files(watched, excluded)
                entries = read_manifest(Path(manifest), config.sheet, files) if manifest else None
                if result := watcher.process_files(files, entries):
                    _log_verdicts(result.observations.values())
                    error_count += sum(bool(o.errors) for o in result.observations.values())
                previous_report = watcher.tag_report
                try:
                    if result := watcher.process_tag_log(inputs):
                        _log_verdicts(result.observations.values())
                finally:  # an unusable log must not hold back the verdicts
                    report = watcher.tag_report
                    log_tag_report(None if report == previous_report else report)
                    # Another program may have added a milking or milk tests.
                    if (version := (db.get_data_version(), report)) != reported_version:
                        observations, snapshot = load_snapshot(db, load_current_observations(db))
                        write_screening_outputs(out, observations, config, snapshot, report)
                        reported_version = version
                last_error = None
            except (MastiframeError, OSError) as error:
                if config.watch.once or reported_version is None:
                    raise
                # A full disk, a lost network share or a partly saved manifest is often transient.
                if last_error != (last_error := str(error)):
                    log.error("%s (trying again)", error)
            if config.watch.once and not watcher.monitor.pending:
                break
            stop.wait(config.watch.poll_s)
    return error_count
