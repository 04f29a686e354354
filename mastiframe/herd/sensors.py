"""Sensor tables in a herd file: each export is scored against the stored rows, and joins them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

from mastiframe.config.registry import resolve_components
from mastiframe.domain.clocks import shift_day
from mastiframe.domain.identity import make_cow_key
from mastiframe.domain.observations import Observation, sort_by_urgency
from mastiframe.domain.time_series import DERIVED_SEPARATOR
from mastiframe.errors import InputError, UsageError
from mastiframe.herd.captures import Capture, make_path_key
from mastiframe.herd.deduplication import MeasuredObservation
from mastiframe.herd.ingestion import compute_setup
from mastiframe.herd.repository import sensor_rows
from mastiframe.herd.repository.sensor_rows import SensorRow
from mastiframe.herd.service import Herd
from mastiframe.herd.snapshot import HerdSnapshot, load_snapshot
from mastiframe.io.cache import compute_digest
from mastiframe.io.tables import Sheet, normalize_column_name
from mastiframe.io.tables.data_frames import TableInput
from mastiframe.io.tables.joins import combine_tables, concatenate_tables, normalize_table
from mastiframe.io.tables.row_keys import RowKeys
from mastiframe.pipeline import table_rows, table_screening
from mastiframe.pipeline.decision import decide_verdicts
from mastiframe.pipeline.runner import Pipeline

THERMAL_COLUMNS = tuple(f"thermal_{name}_c" for name in ("udder", "eye", "delta", "left_right"))
_HERD_WINDOW_DAYS = 1
"""The herd's deviations of the last 24 hours each need a full history."""


def load_thermal_table(herd: Herd, since: date = date.min, before: date = date.max) -> Sheet:
    """Return `THERMAL_COLUMNS` for each cow and day of the camera readings in `herd`."""
    with herd.open_transaction() as db:
        rows = sensor_rows.load_daily_temperatures(db, str(since), str(before))
    columns = {
        name: ["" if row[index] is None else str(row[index]) for row in rows]
        for index, name in enumerate(("farm", "cow", "date", *THERMAL_COLUMNS))
    }
    if not any(columns["farm"]):
        del columns["farm"]
    return Sheet(herd.database.path, columns, range(1, len(rows) + 1), separator=",")


def _format_time(value: date | None) -> str:
    value = value.replace(tzinfo=None) if isinstance(value, datetime) else value
    return value.isoformat() if value else ""


def _list_rows(keys: RowKeys, columns: Sequence[str]) -> list[SensorRow]:
    """Return the rows as they are stored. `cow` or `time` is empty if it is unknown."""
    assert keys.times is not None
    cells = {normalize_column_name(name): keys.sheet.columns[name] for name in columns}
    rows, counts = [], Counter[object]()
    for index, key in enumerate(
        zip(keys.cow_keys, keys.times, keys.sides, keys.milkings, strict=True)
    ):
        counts[key] += 1
        cow, part = keys.cows[index] if key[0] else "", f"{key[2]}|{key[3]}|{counts[key]:03d}"
        row_cells = {name: column[index] for name, column in cells.items()}
        rows.append(SensorRow(keys.farms[index], cow, _format_time(key[1]), part, row_cells))
    return rows


def _get_identity(row: SensorRow) -> tuple[str, ...]:
    return *make_cow_key(row.cow, row.farm), row.time, row.part


def _build_history_table(keys: RowKeys, rows: Sequence[SensorRow], path: Path) -> Sheet:
    """Return the stored `rows` with the columns of `keys.sheet`."""
    names = {name: normalize_column_name(name) for name in keys.sheet.names}
    columns = {name: [row.cells.get(key, "") for row in rows] for name, key in names.items()}
    for index, name in enumerate((keys.farm_column, keys.cow_column, keys.time_column)):
        columns |= {name: [str(row[index]) for row in rows]} if name else {}
    return Sheet(path, columns, range(1, len(rows) + 1))


def _attach_capture(
    observation: Observation, row: SensorRow, columns: Sequence[str]
) -> MeasuredObservation:
    """A row's digest is that of its cow and time, so a later export's row replaces it."""
    content = () if row.cow and row.time else row.cells.values()
    digest = compute_digest(repr((_get_identity(row), sorted(columns), *content)))
    path = f"{make_path_key(observation.files[0])}:{observation.line}"
    # The derived features would multiply the size of the file, and can be computed again.
    names = [
        name for name in observation.features if name in columns or DERIVED_SEPARATOR not in name
    ]
    features = {name: observation.features[name] for name in names}
    return replace(observation, features=features), [Capture(digest, path, 0)]


def _score_and_store(pipeline: Pipeline, herd: Herd, sheet: Sheet) -> list[MeasuredObservation]:
    config, columns = pipeline.config, table_screening.get_model_columns(pipeline)
    RowKeys(sheet, config.data).require_columns("a herd file")
    keys = RowKeys(sheet := normalize_table(sheet, config.data, {}), config.data)
    if not (days := [date.fromordinal(t.toordinal()) for t in keys.times or () if t]):
        raise InputError(sheet.path, f"has no dates in {keys.time_column}, which a herd file needs")
    measurements = set(map(normalize_column_name, columns))
    names = [name for name in sheet.names if normalize_column_name(name) in measurements]
    rows = _list_rows(keys, [*names, *keys.context_columns])
    measurements -= set(map(normalize_column_name, keys.context_columns))

    history_days = table_rows.get_history_days(config)
    since = shift_day(min(days), -history_days - _HERD_WINDOW_DAYS)
    before, new_identities = shift_day(max(days), 1), set(map(_get_identity, rows))
    with herd.open_transaction() as db:
        stored = sensor_rows.load_rows(db, str(since), str(before)) if history_days else []
    history = [
        row
        for row in stored
        if _get_identity(row) not in new_identities and not measurements.isdisjoint(row.cells)
        if keys.farm_column or not row.farm
    ]
    whole: Sheet = concatenate_tables(
        [_build_history_table(keys, history, herd.database.path), sheet]
    )
    if set(THERMAL_COLUMNS).intersection(table_rows.list_missing_columns(sheet, columns)):
        whole = combine_tables([whole], config.data, load_thermal_table(herd, since, before))
    observations = table_screening.score_table(pipeline, whole, len(history))
    with herd.open_transaction(write=True) as db:
        sensor_rows.store_rows(db, (row for row in rows if row.cow and row.time))
    return [_attach_capture(*pair, columns) for pair in zip(observations, rows, strict=True)]


def ingest_tables(
    pipeline: Pipeline, inputs: Sequence[TableInput], model: Path | None, path: Path
) -> tuple[list[Observation], HerdSnapshot]:
    """Score the rows of `inputs`, add them to the herd file `path`, and return them as judged.

    A cow and time that the file holds already is replaced, since exports are often completed later.
    """
    config = pipeline.config
    if not all("score" in rule.needs for rule in resolve_components("rule", config.rule)):
        raise UsageError(
            "a herd file keeps a model's scores, not a table's rows; give --model with "
            "rule=threshold, or add the table's milk tests with `mastiframe milk`"
        )
    config = config.replace_fields(herd=config.herd.replace_fields(replace=True))
    with Herd(path, config, create=True) as herd:
        measured, failures = table_screening.process_tables(
            pipeline, inputs, lambda sheet: _score_and_store(pipeline, herd, sheet)
        )
        result = herd.add_observations(measured, compute_setup(pipeline, model))
        observations, snapshot = load_snapshot(herd, result.observations, result.window)
    failures = decide_verdicts(pipeline.rules, failures)
    snapshot = replace(snapshot, observations=[*snapshot.observations, *failures])
    return sort_by_urgency([*observations, *failures]), snapshot
