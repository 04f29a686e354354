"""Scoring the rows of tables with a trained model."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mastiframe.domain.features import Features
from mastiframe.domain.identity import IdentitySource
from mastiframe.domain.observations import Observation
from mastiframe.domain.time_series import Z_SCORE_SUFFIX
from mastiframe.errors import InputError
from mastiframe.io.tables import Sheet
from mastiframe.io.tables.data_frames import TableInput
from mastiframe.io.tables.joins import combine_tables, select_rows
from mastiframe.pipeline import table_rows
from mastiframe.pipeline.runner import Pipeline

_MIN_UNUSUAL_Z_SCORE = 3


def _make_error_observation(error: InputError) -> Observation:
    path, source = error.path, IdentitySource.NONE
    return Observation(path.stem, files=(path,), identity_source=source, errors=(error,))


def get_model_columns(pipeline: Pipeline) -> Sequence[str]:
    return pipeline.fitted.columns if pipeline.fitted else ()


def _note_unusual_columns(observations: Sequence[Observation], features: Features) -> None:
    """Tell the reader which of a cow's readings left her baseline, the furthest first."""
    names = [name for name in features.names if name.endswith(Z_SCORE_SUFFIX)]
    z_scores = features.select_columns(names)
    for row in np.flatnonzero((abs(z_scores) >= _MIN_UNUSUAL_Z_SCORE).any(axis=1)).tolist():
        pairs = zip(names, z_scores[row].tolist(), strict=True)
        unusual = sorted((-abs(z), name, z) for name, z in pairs if abs(z) >= _MIN_UNUSUAL_Z_SCORE)
        parts = (
            f"{n.removesuffix(Z_SCORE_SUFFIX)} is {'high' if z > 0 else 'low'}"
            for _, n, z in unusual
        )
        observations[row].notes += (f"Unusual for her: {', '.join(parts)}.",)


def score_table(pipeline: Pipeline, sheet: Sheet, first_row: int = 0) -> list[Observation]:
    """Return an observation for each row from the index `first_row`. The others are only history.

    Raises `InputError` if a column of the model is missing or invalid.
    """
    features = table_rows.extract_features(sheet, get_model_columns(pipeline), pipeline.config)
    if first_row:
        rows = range(first_row, len(sheet))
        sheet, features = select_rows(sheet, rows), features.select_rows(np.array(rows))
    observations = table_rows.make_observations(sheet, features, pipeline.config)
    _note_unusual_columns(observations, features)
    return pipeline.score_rows(observations, features)


def process_tables[Result](
    pipeline: Pipeline, inputs: Sequence[TableInput], process: Callable[[Sheet], list[Result]]
) -> tuple[list[Result], list[Observation]]:
    """Call `process` on each table, or on their combination if the model needs that.

    Returns its results, and an undetermined observation for each table that could not be used.
    """
    config, columns = pipeline.config, get_model_columns(pipeline)
    sheets, results, errors = [], [], []
    for table in inputs:
        try:
            sheets.append(table_rows.open_table(table, config))
        except InputError as error:
            errors.append(error)
    missing_counts = [len(table_rows.list_missing_columns(sheet, columns)) for sheet in sheets]
    is_combined = table_rows.uses_history(config) or 0 not in missing_counts
    is_part = [is_combined and count < len(columns) for count in missing_counts]
    batches = [[sheet] for sheet, flag in zip(sheets, is_part, strict=True) if not flag]
    for batch in [*batches, [sheet for sheet, flag in zip(sheets, is_part, strict=True) if flag]]:
        while batch:
            try:
                results += process(combine_tables(batch, config.data))
                break
            except InputError as error:
                if not any(sheet.path == error.path for sheet in batch):
                    raise  # such as a damaged herd file
                errors.append(error)
                batch = [sheet for sheet in batch if sheet.path != error.path]
    return results, list(map(_make_error_observation, errors))


def score_tables(pipeline: Pipeline, inputs: Sequence[TableInput]) -> list[Observation]:
    """Return an undecided observation for each row of `inputs`, and for each unusable table."""
    observations, failures = process_tables(pipeline, inputs, partial(score_table, pipeline))
    return observations + failures
