"""The labeled rows of a table, with each row's cow and farm."""

from typing import Any

import numpy as np

from mastiframe.config.schema import Config, DataConfig
from mastiframe.domain.identity import normalize_farm_id
from mastiframe.domain.milk_tests import DRY_QUARTER_WORDS, compute_severity
from mastiframe.io.tables import Sheet, normalize_column_name
from mastiframe.io.tables.delimited import MISSING_VALUES
from mastiframe.io.tables.joins import CombinedSheet, select_rows
from mastiframe.io.tables.milk_results import (
    find_result_columns,
    infer_test_kind,
    read_reference_results,
)
from mastiframe.io.tables.milk_sheet import resolve_column
from mastiframe.io.tables.row_keys import RowKeys
from mastiframe.modeling.datasets import dataset
from mastiframe.modeling.datasets.case_labels import label_from_events, shift_labels
from mastiframe.modeling.datasets.id_columns import find_cow_columns, parse_column_names
from mastiframe.modeling.datasets.table_columns import LABEL
from mastiframe.modeling.datasets.training_set import Indices
from mastiframe.pipeline.table_rows import uses_history

_UNLABELED_DAYS = "within data.recovery_days after a case, or whose horizon outlasts the table"


def _is_dry(cell: str) -> bool:
    return cell.lower() in DRY_QUARTER_WORDS


def _read_labels(sheet: Sheet, columns: list[str], data: DataConfig) -> tuple[Any, Any]:
    """Return each row's label and grade: the worst of its quarters that are not dry, or NaN."""
    results = [read_reference_results(sheet, column, data) for column in columns]
    positive = np.array([result.positive for result in results])
    is_dry = np.array([sheet.convert_cells(column, _is_dry) for column in columns])
    severity = compute_severity(positive == 1, np.isnan(positive), is_dry).max(axis=0)
    grades = [result.grades for result in results if result.grades is not None]
    labels = np.where(severity % 2 == 1, severity // 2, np.nan)
    return labels, np.fmax.reduce(grades) if len(grades) == len(results) else None


class LabeledTable:
    """`sheet` holds the `rows` of the whole table that have a label, from a column or `events`."""

    def __init__(self, sheet: Sheet, config: Config, events: Sheet | None = None) -> None:
        data, keys, cases, grades = config.data, RowKeys(sheet, config.data), None, None
        if events is None:
            columns = find_result_columns(sheet, data)
            labels, grades = _read_labels(sheet, columns, data)
            is_clinical = grades is None and keys.has_calendar and uses_history(config)
            if data.horizon_days or (is_clinical and keys.cow_column):
                cases, grades = shift_labels(keys, labels, data), None
        else:
            # The table's own diagnoses restate the case list.
            columns = [name for name in sheet.names if infer_test_kind(name) == "yes_no"]
            columns += [
                sheet.require_column("data.label", n) for n in parse_column_names(data.label)
            ]
            cases = label_from_events(keys, events, data)
        labels, self.findings = (cases.labels, cases.findings) if cases else (labels, [])
        self.label_columns, self.rows = columns, np.flatnonzero(~np.isnan(labels))
        self.labels, self.unlabeled_count = (
            labels[self.rows].astype(int),
            len(sheet) - len(self.rows),
        )
        dataset.check_classes(self.labels, sheet.path)
        self.grades = None if grades is None else grades[self.rows].astype(int)
        self.case_windows = cases and cases.windows.select_rows(self.rows)
        if self.unlabeled_count:
            cause = f"with no {columns[0]}" if events is None else _UNLABELED_DAYS
            history = " They serve as history." if uses_history(config) else ""
            text = f"Set aside {self.unlabeled_count:,} rows {cause}.{history}"
            self.findings.append(dataset.Finding(text))
            sheet = select_rows(sheet, self.rows.tolist())
        self.sheet = sheet

        self.id_columns = find_cow_columns(sheet, columns, data.group)
        self.row_names = [f"line {line}" for line in sheet.lines]
        if isinstance(sheet, CombinedSheet) and len(set(sheet.lines)) < len(sheet):
            self.row_names = [
                f"{p} {n}" for p, n in zip(sheet.row_paths, self.row_names, strict=True)
            ]
        self.cows = sheet.parse_cow_ids(self.id_columns[0]) if self.id_columns else self.row_names
        if "" in self.cows:
            cause = f"{self.id_columns[0]} is empty; fill it in or remove the row"
            raise sheet.make_row_error(self.cows.index(""), cause)
        self.roles = dict.fromkeys(self.id_columns, "the cow") | dict.fromkeys(columns, LABEL)
        self.farms, self.farm_names = None, []
        if farm := resolve_column(sheet, data, "farm", "farm"):
            self.roles = {farm: "the farm"} | self.roles
            self.farms = dataset.encode_labels(sheet.convert_cells(farm, normalize_farm_id))
            # One cow may be measured at several sites, so `site` identifies her only on request.
            if data.farm or not normalize_column_name(farm).startswith("site"):
                self.farm_names = sheet.parse_farms(farm)

    def assign_groups(self) -> Indices:
        """Return each row's group. Rows that share a value in any id column are one group."""
        groups = dataset.group_cows(dataset.make_cow_keys(self.cows, self.farm_names))
        for column in self.id_columns[1:]:
            keys = dataset.make_cow_keys(self.sheet.parse_cow_ids(column), self.farm_names)
            pairs = zip(groups.tolist(), keys, strict=True)
            links = {(group, key) for group, key in pairs if key.cow not in MISSING_VALUES}
            groups = dataset.merge_linked_groups(groups, links)
        return groups
