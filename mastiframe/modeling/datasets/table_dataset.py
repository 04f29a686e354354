"""A labeled data set from herd tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress
from typing import Any

import numpy as np

from mastiframe.config.schema import Config
from mastiframe.domain.features import Features
from mastiframe.domain.time_series import DERIVED_SEPARATOR, OVERALL_FEATURE
from mastiframe.errors import InputError
from mastiframe.io.tables.joins import combine_tables
from mastiframe.io.tables.sheet import Sheet, matches_column_role
from mastiframe.modeling.datasets import dataset, duplicates
from mastiframe.modeling.datasets.column_audit import audit_columns
from mastiframe.modeling.datasets.dataset import Finding, LabeledDataset
from mastiframe.modeling.datasets.file_labels import DatasetPaths
from mastiframe.modeling.datasets.id_columns import (
    find_id_prefixes,
    has_repeated_ids,
    list_fold_columns,
)
from mastiframe.modeling.datasets.table_labels import LabeledTable
from mastiframe.pipeline import table_rows

_MAX_COPIED_ROW_SHARE = 0.2


def _read_days(sheet: Sheet, setting: Any) -> tuple[str | None, Any]:
    """Return the time column, and each row's day number if it holds dates or numbers."""
    columns = filter(None, map(sheet.find_column, ("date", "day", "time")))
    column = sheet.require_column("data.time", setting) if setting else next(columns, None)
    if column is None or sheet.is_numeric(column):
        return column, column and sheet.parse_numbers(column)
    try:
        return column, np.array([t.toordinal() if t else np.nan for t in sheet.parse_times(column)])
    except InputError:
        if setting or sheet.find_column("date"):
            raise
        return column, None  # such as a weekday, or AM and PM


def _group_rows(table: LabeledTable, setting: Any) -> tuple[Any, Finding]:
    groups = table.assign_groups()
    has_no_repeats = setting is None and groups.max() + 1 == len(groups)
    if has_no_repeats and (match := find_id_prefixes(table.sheet)):
        return dataset.encode_labels(match[1]), Finding(
            f"Rows are grouped by the start of {match[0]}, such as {match[1][0]}, which may be the "
            "cow. Set data.group if it is not."
        )
    if table.id_columns:
        return groups, Finding(f"Rows are grouped by {' and '.join(table.id_columns)}.")
    return groups, Finding("Each row is taken for another cow.")


def _audit_rows(sheet: Sheet, matrix: Any, groups: Any, ignores_ids: bool) -> Iterator[Finding]:
    if copy_count := duplicates.count_copied_rows(matrix, groups):
        yield Finding(
            f"{copy_count:,} of {len(sheet):,} rows are repeated across cows, more than chance "
            "explains. Copies raise the figures; remove them, or give them their cow's id.",
            is_leak=copy_count > _MAX_COPIED_ROW_SHARE * len(sheet),
        )
    for name in sheet.names:
        if ignores_ids and matches_column_role(name, "cow") and has_repeated_ids(sheet, name):
            yield Finding(
                f"{name} repeats, and data.group=none lets one cow's rows into both training and "
                f"test folds. Set data.group={name}.",
                is_leak=True,
            )


def _read_tables(paths: DatasetPaths, config: Config) -> tuple[Sheet, LabeledTable]:
    sheets = [table_rows.open_table(table, config) for table in paths.tables]
    sheet = combine_tables(sheets, config.data, paths.thermal_table)
    events = None if paths.events is None else table_rows.open_table(paths.events, config)
    return sheet, LabeledTable(sheet, config, events)


def _drop_empty_features(features: Features) -> tuple[Features, list[str], list[Finding]]:
    """Return the other features and the empty columns, which would make each row undetermined."""
    is_empty = np.isnan(features.matrix).all(axis=0)
    if not is_empty.any() or is_empty.all():
        return features, [], []
    names, empty = (tuple(compress(features.names, mask)) for mask in (~is_empty, is_empty))
    columns = list(dict.fromkeys(name.rpartition(DERIVED_SEPARATOR)[0] or name for name in empty))
    columns = [name for name in columns if name != OVERALL_FEATURE]
    empty_columns = [name for name in columns if name not in names]
    texts = {
        "Left out {}, for having no values.": empty_columns,
        "No labeled row has enough earlier rows for a baseline of {}; see extractor.max_gap_days "
        "and extractor.history_days.": [name for name in columns if name in names],
    }
    findings = [Finding(text.format(", ".join(items))) for text, items in texts.items() if items]
    return (
        replace(features, names=names, matrix=features.matrix[:, ~is_empty]),
        empty_columns,
        findings,
    )


def load_table_dataset(
    paths: DatasetPaths, config: Config, model_columns: Sequence[str] | None = None
) -> LabeledDataset:
    """Read and audit the tables. The audit selects the features unless `model_columns` is given."""
    data, (whole, table) = config.data, _read_tables(paths, config)
    sheet, has_ids = table.sheet, bool(table.id_columns)
    groups, grouping = _group_rows(table, data.group)
    time_column, days = _read_days(sheet, data.time)
    if model_columns is not None:
        data = data.replace_fields(features=list(filter(sheet.find_column, model_columns)))
    roles = dict.fromkeys(list_fold_columns(sheet) if config.folds.file else (), "the fold")
    roles |= ({time_column: "a date"} if time_column else {}) | table.roles
    columns, measured_columns, findings = audit_columns(sheet, table.labels, groups, roles, data)
    if table_rows.uses_history(config):
        features = table_rows.extract_features(whole, model_columns or columns, config)
        features = features.select_rows(table.rows)
    else:
        features = table_rows.extract_features(sheet, model_columns or columns, config)
    if model_columns is None:
        features, empty_columns, empty_findings = _drop_empty_features(features)
        columns = [name for name in columns if name not in empty_columns]
        findings += empty_findings
    measured = Features.from_columns(measured_columns, len(sheet)).matrix
    if config.folds.join_copies and (count := duplicates.count_copied_groups(measured, groups)):
        hashes = duplicates.hash_groups(measured, groups).tolist()
        groups = dataset.merge_linked_groups(groups, enumerate(hashes))
        text = f"{count:,} cows repeat another cow in every row, and share her fold."
        findings.append(Finding(text))
    findings += _audit_rows(sheet, features.matrix, groups, not has_ids and model_columns is None)
    return LabeledDataset(
        groups=groups,
        labels=table.labels,
        features=features,
        get_observations=cache(lambda: table_rows.make_observations(sheet, features, config)),
        names=table.row_names,
        cows=table.cows,
        farm_names=table.farm_names,
        has_cow_id=has_ids,
        list_fingerprints=lambda: (
            [()] * len(sheet) if has_ids else [(str(h),) for h in duplicates.hash_rows(measured)]
        ),
        grades=table.grades,
        farms=table.farms,
        days=days,
        columns=columns,
        counts={"set_aside": table.unlabeled_count},
        findings=[*table.findings, grouping, *findings],
        case_windows=table.case_windows,
    )
