"""`associate`: how a table's biomarkers and rations relate to mastitis."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from mastiframe.api.decorators import Overrides, expand_overrides
from mastiframe.config.compatibility import has_row_source
from mastiframe.errors import UsageError
from mastiframe.io.output_lock import lock_output
from mastiframe.io.paths import PathLike
from mastiframe.io.tables import read_table
from mastiframe.io.tables.data_frames import parse_inputs
from mastiframe.io.writers import check_output_paths, format_csv, format_yaml, write_run
from mastiframe.pipeline import model_store
lazy from mastiframe.api.screen import screen
lazy from mastiframe.modeling.associations import analysis, verdicts
lazy from mastiframe.reporting.association_report import render_associations

OUTPUTS = ("associations.csv", "report.html", "config.yaml")
_LABEL_OUTPUT = "label_associations.csv"


def _format_effects(result: analysis.Associations) -> str:
    return format_csv(analysis.EFFECT_COLUMNS, map(vars, result.effects))


@expand_overrides
@lock_output
def associate(
    table: Any,
    out: PathLike | None = None,
    *,
    model: PathLike | None = None,
    manifest: PathLike | None = None,
    overrides: Overrides = (),
    overwrite: bool = False,
) -> analysis.Associations:
    """Test each variable of a table against its label, or against a model's verdicts.

    Args:
        table: A file or a DataFrame, optionally followed in a list by camera files or directories.
        out: Where to write `associations.csv`, `report.html` and `config.yaml`, if anywhere.
        model: A model directory. It screens the camera files, or the table's rows if it was
            trained on a table. Camera files without a model get the default rules.
        manifest: A sheet that gives each camera file's cow.
        overrides: Settings, such as `associate.method`.
        overwrite: Whether the files in `out` may be replaced.

    Returns:
        Each variable's odds ratio and p-value in `effects`, and their limits in `notes`.

    Raises:
        UsageError: if the paths do not suit the model, or a setting is invalid.
        InputError: if the table cannot be read, or its outcome has only one class.
    """
    config, _ = model_store.load_run_config(overrides, model)
    path, *camera_paths = parse_inputs(table)
    reads_rows = model is not None and has_row_source(config)
    if isinstance(path, Path) and path.is_dir():
        raise UsageError(f"{path} is a directory; give one table first, as CSV or xlsx")
    if model is not None and reads_rows == bool(camera_paths):
        advice = "give only the table" if reads_rows else "give the camera files after the table"
        raise UsageError(f"--model={model} reads {'rows' if reads_rows else 'images'}; {advice}")
    if out is not None:
        check_output_paths(Path(out), (*OUTPUTS, _LABEL_OUTPUT), overwrite)
    sheet = (
        read_table(path, options=config.sheet)
        if isinstance(path, Path)
        else replace(path, options=config.sheet)
    )
    if reads_rows or camera_paths:
        observations = screen(
            camera_paths or path, model=model, manifest=manifest, overrides=overrides
        )
        result = verdicts.analyze_verdicts(sheet, observations, config)
    else:
        result = analysis.analyze_associations(sheet, config)
    if out is not None:
        settings = config.to_dict()
        if model is None:
            del settings["model"]
        texts = _format_effects(result), render_associations(result, config), format_yaml(settings)
        files = dict(zip(OUTPUTS, texts, strict=True))
        if result.against_label:
            files[_LABEL_OUTPUT] = _format_effects(result.against_label)
        Path(out, _LABEL_OUTPUT).unlink(missing_ok=True)
        write_run(Path(out), files)
    return result
