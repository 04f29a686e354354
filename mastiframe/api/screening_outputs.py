"""The files that `screen` and `watch` write."""

# Screening without a herd file must not import sqlite3.
__lazy_modules__ = ["mastiframe.herd.snapshot"]

import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from mastiframe.config.schema import Config
from mastiframe.domain.observations import Observation
from mastiframe.domain.passages import TagReport
from mastiframe.domain.work_list import build_work_list, group_results_by_cow
from mastiframe.errors import InputError
from mastiframe.herd.snapshot import HerdSnapshot
from mastiframe.io.tables import read_table
from mastiframe.io.writers import Content, format_yaml, write_run
from mastiframe.reporting.results_table import format_results_csv
from mastiframe.reporting.screening_report import render_screening_report
from mastiframe.reporting.work_list_sheet import has_results, render_work_list_xlsx

_WORK_LIST_NAME = "worklist.xlsx"
# The work list is last, since Windows cannot replace it while a spreadsheet has it open.
SCREENING_OUTPUT_NAMES = ("results.csv", "report.html", "config.yaml", _WORK_LIST_NAME)

log = logging.getLogger("mastiframe")


def _keep_filled_work_list(path: Path) -> None:
    """Copy the work list `path` to a new name if someone has entered results in it."""
    with suppress(InputError):  # a list without rows is no table
        if path.exists() and has_results(read_table(path)):
            saved = datetime.fromtimestamp(path.stat().st_mtime)
            copy = path.with_stem(f"{path.stem}-filled-{saved:%Y-%m-%d_%H-%M-%S}")
            copy.write_bytes(path.read_bytes())
            log.warning("%s held results, and is kept as %s", path, copy.name)


def write_screening_outputs(
    directory: Path,
    observations: Sequence[Observation],
    config: Config,
    snapshot: HerdSnapshot | None = None,
    tag_report: TagReport | None = None,
) -> None:
    """Write `SCREENING_OUTPUT_NAMES` in `directory`. `snapshot` is that of a herd file, if any."""
    results = group_results_by_cow(snapshot.observations if snapshot else observations)
    work_list = snapshot.work_list if snapshot else build_work_list(results)
    contents: tuple[Content, ...] = (
        format_results_csv(observations),
        render_screening_report(results, work_list, config, snapshot, tag_report),
        format_yaml(config.to_dict()),
        render_work_list_xlsx(work_list),
    )
    _keep_filled_work_list(directory / _WORK_LIST_NAME)
    write_run(directory, dict(zip(SCREENING_OUTPUT_NAMES, contents, strict=True)))
