"""`compare`: one ranking of all the runs below some directories."""

from pathlib import Path

from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.config.overrides import compose_config
from mastiframe.io.output_lock import lock_output
from mastiframe.io.paths import PathLike, Paths, parse_existing_paths
from mastiframe.io.writers import check_output_paths, format_csv, write_run
lazy from mastiframe.modeling.comparison import Comparison, compare_runs, to_records
lazy from mastiframe.reporting.comparison_report import render_comparison

OUTPUTS = ("comparison.csv", "summary.csv", "report.html")


@expand_overrides
@lock_output
def compare(
    folders: Paths,
    out: PathLike | None = None,
    *,
    overrides: Overrides = (),
    overwrite: bool = False,
) -> Comparison:
    """Rank the evaluations and models below `folders` by `evaluation.metric`.

    Args:
        folders: Directories that are searched for `metrics.json`.
        out: Where to write `comparison.csv`, `summary.csv` and `report.html`, if anywhere.
        overrides: Settings, of which the `evaluation` section applies.
        overwrite: Whether those files may be replaced.

    Returns:
        A list with one dict for each run, from best to worst: its metrics, the settings that vary,
        and its paired difference from the best. `summary` has the mean and SD over seeds.

    Raises:
        UsageError: if there is no run, or none has the metric.
        InputError: if a run's files are damaged.
    """
    config, roots = compose_config(overrides), parse_existing_paths(folders)
    if out is not None:
        check_output_paths(Path(out), OUTPUTS, overwrite)
    comparison = compare_runs(roots, config)
    if out is not None:
        tables = (comparison, to_records(comparison.summary))
        texts = [format_csv(list(rows[0]), rows) for rows in tables]
        texts.append(render_comparison(comparison, config))
        write_run(Path(out), dict(zip(OUTPUTS, texts, strict=True)))
    return comparison
