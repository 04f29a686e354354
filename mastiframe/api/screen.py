"""`screen`: from camera files or a herd table to a list of cows to check."""

# Screening without a herd file must not import sqlite3.
__lazy_modules__ = [f"mastiframe.herd.{name}" for name in ("database", "ingestion", "sensors")]

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.api.notification import report_finished_run
from mastiframe.api.screening_outputs import SCREENING_OUTPUT_NAMES, write_screening_outputs
from mastiframe.config.schema import Config
from mastiframe.domain.observations import Observation, sort_by_urgency
from mastiframe.domain.passages import TagReport
from mastiframe.domain.view_merging import merge_views
from mastiframe.errors import UsageError
from mastiframe.herd.database import list_herd_files
from mastiframe.herd.ingestion import ingest_observations
from mastiframe.herd.sensors import ingest_tables
from mastiframe.io.manifest import read_manifest
from mastiframe.io.output_lock import lock_output
from mastiframe.io.paths import PathLike, parse_existing_paths
from mastiframe.io.tables.data_frames import TableInput, parse_inputs
from mastiframe.io.writers import check_output_paths
from mastiframe.pipeline import model_store
from mastiframe.pipeline.decision import decide_verdicts
from mastiframe.pipeline.discovery import find_input_files
from mastiframe.pipeline.runner import Pipeline
from mastiframe.pipeline.table_screening import score_tables
from mastiframe.reporting.result_lists import ObservationList
from mastiframe.sdk.identifiers import IdentityInputs

log = logging.getLogger("mastiframe")


def log_errors(observations: Iterable[Observation]) -> None:
    for error in (error for observation in observations for error in observation.errors):
        log.error("%s", error)


def log_tag_report(report: TagReport | None) -> None:
    if report:
        log.log(
            logging.WARNING if report.clock_offset_s is None else logging.INFO, "%s", report.summary
        )
        if report.unseen:
            log.warning("Read, but not seen: %s", ", ".join(read.cow for read in report.unseen))


def read_identity_inputs(
    config: Config,
    manifest: PathLike | None,
    rfid: PathLike | None,
    tags: PathLike | None,
    files: Sequence[Path] = (),
) -> tuple[IdentityInputs, list[Path]]:
    """Return the inputs of the identifiers, and their paths, which are no camera files."""
    if tags is not None and rfid is None:
        raise UsageError("--tags only translates the tags of a reader's log; give that with --rfid")
    paths = [None if p is None else parse_existing_paths(p)[0] for p in (manifest, rfid, tags)]
    entries = read_manifest(paths[0], config.sheet, files) if paths[0] else None
    return IdentityInputs(entries, paths[1], paths[2], config.sheet), list(filter(None, paths))


def _screen_tables(
    pipeline: Pipeline, tables: list[TableInput], model: Path | None, herd: PathLike | None
) -> tuple[list[Observation], Any]:
    if herd is not None:
        return ingest_tables(pipeline, tables, model, Path(herd))
    scored, join_minutes = score_tables(pipeline, tables), pipeline.config.join_minutes
    return sort_by_urgency(decide_verdicts(pipeline.rules, scored, join_minutes=join_minutes)), None


def _screen_files(
    pipeline: Pipeline, files: list[Path], inputs: IdentityInputs, herd: PathLike | None
) -> tuple[list[Observation], Any, TagReport | None]:
    keys = pipeline.group_files(files, inputs.manifest)
    pipeline.identify_passages([], inputs)  # so that a malformed log fails before the long part
    if herd is not None:
        return ingest_observations(pipeline, keys, Path(herd), inputs)
    measured, tag_report = pipeline.identify_passages(pipeline.measure_observations(keys), inputs)
    decided = decide_verdicts(pipeline.rules, measured, join_minutes=pipeline.config.join_minutes)
    observations = sort_by_urgency(merge_views(decided, pipeline.require_measurer().join_interval))
    pipeline.add_attention_maps(observations)
    return observations, None, tag_report


@expand_overrides
@lock_output
def screen(
    paths: Any,
    out: PathLike | None = None,
    *,
    model: PathLike | None = None,
    manifest: PathLike | None = None,
    rfid: PathLike | None = None,
    tags: PathLike | None = None,
    herd: PathLike | None = None,
    overrides: Overrides = (),
    overwrite: bool = False,
) -> ObservationList:
    """Screen these files and directories, and return the observations, suspects first.

    With `out`, also write `results.csv`, `report.html`, `worklist.xlsx` and `config.yaml` there. A
    file that cannot be used gives an undetermined observation with `errors`, and the rest go on.

    With a `model` that was trained on tables, `paths` are tables or DataFrames, and each row is an
    observation. They are joined by cow and date if the model needs that.

    A lane recording gives one observation for each cow that passes. `rfid`, a tag reader's log,
    names them, and `tags` is a sheet that maps its electronic tags to cow numbers. The
    result's `tag_report` then has the clock offset and the tags that were not seen.

    With `herd`, add them to that herd file and judge them by its earlier visits too. A stored
    observation of the same milking that they make suspect is returned with them.
    """
    config, model_directory = model_store.load_run_config(overrides, model)
    excluded = parse_existing_paths(path for path in (manifest, rfid, tags) if path is not None)
    if out is not None:
        check_output_paths(Path(out), SCREENING_OUTPUT_NAMES, overwrite)
        excluded += [Path(out, name) for name in SCREENING_OUTPUT_NAMES]
    if herd is not None:
        excluded += list_herd_files(Path(herd))
    sources = parse_inputs(paths)
    files = find_input_files([path for path in sources if isinstance(path, Path)], excluded)
    inputs, _ = read_identity_inputs(config, manifest, rfid, tags, files)
    pipeline = Pipeline(config, model_directory)
    frames = [table for table in sources if not isinstance(table, Path)]
    if not (files or frames):
        raise UsageError("there are no files to screen; give a camera's files or their directory")
    if pipeline.measurer is None:
        observations, snapshot = _screen_tables(pipeline, [*files, *frames], model_directory, herd)
        tag_report = None
    elif frames:
        raise UsageError("a DataFrame needs a `model` that was trained on a table")
    else:
        observations, snapshot, tag_report = _screen_files(pipeline, files, inputs, herd)
    log_errors(observations)
    log_tag_report(tag_report)
    if out is not None:
        write_screening_outputs(Path(out), observations, config, snapshot, tag_report)
        report_finished_run("screen", out, config)
    result = ObservationList(observations)
    result.tag_report = tag_report
    return result
