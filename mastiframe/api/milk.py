"""`milk`: add milk tests to a herd file, and score the farm's alerts by them."""

import logging
from pathlib import Path

from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.config.overrides import compose_config
from mastiframe.domain.milk_tests import get_latest_test_day
from mastiframe.errors import InputError, UsageError
from mastiframe.herd.milk import add_milk_tests, build_milk_report, read_results
from mastiframe.herd.service import Herd, parse_day_setting
from mastiframe.io.output_lock import lock_output
from mastiframe.io.paths import PathLike, Paths, parse_existing_paths
from mastiframe.io.writers import check_output_paths, write_run
from mastiframe.reporting.milk_report import MILK_OUTPUT_NAMES, MilkResult, render_milk_outputs

log = logging.getLogger("mastiframe")


@expand_overrides
@lock_output
def milk(
    sheets: Paths,
    herd: PathLike,
    out: PathLike | None = None,
    *,
    overrides: Overrides = (),
    overwrite: bool = False,
) -> MilkResult:
    """Add these sheets' tests, if any; return each cow's status and the score of the alerts.

    With `out`, also write `milk.csv`, `metrics.json` and `report.html` there. A sheet that
    cannot be read adds nothing, and does not stop the others: it is listed in `errors`.
    """
    config = compose_config(overrides)
    default_day = parse_day_setting(config, "test_day")
    if default_day and default_day > get_latest_test_day():
        raise UsageError(f"herd.test_day={default_day} is in the future; correct it")
    if out is not None:
        check_output_paths(Path(out), MILK_OUTPUT_NAMES, overwrite)
    tests, errors = [], []
    for path in parse_existing_paths(sheets):
        try:
            tests += read_results(path, config, default_day)
        except InputError as error:
            errors.append(error)
    for logged_error in errors if tests else errors[:-1]:
        log.error("%s", logged_error)
    if errors and not tests:
        raise errors[-1]
    with Herd(Path(herd), config, create=bool(tests)) as herd_file:
        added_count = add_milk_tests(herd_file, tests, config.herd.replace) if tests else 0
        report = build_milk_report(herd_file, added_count, errors)
    if out is not None:
        write_run(Path(out), render_milk_outputs(report, config))
    return MilkResult(**vars(report))
