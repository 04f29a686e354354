"""Reads the milk tests of a sheet."""

import numpy as np

from mastiframe.domain.milk_tests import MilkTest, get_day
from mastiframe.domain.settings import LabelConfig
from mastiframe.io.tables import Sheet
from mastiframe.io.tables.milk_results import find_result_columns, read_reference_results
from mastiframe.io.tables.quarters import parse_location, read_locations


def resolve_column(sheet: Sheet, data: LabelConfig, key: str, role: str) -> str | None:
    """Return the column that the setting `data.KEY` names, or else the one that matches `role`."""
    if (setting := getattr(data, key)) is not None:
        return None if setting == "none" else sheet.require_column(f"data.{key}", setting)
    # Herd software calls the cow `ID`. Beside a file column, that may number the files instead.
    has_bare_id = role == "cow" and not sheet.find_column("file")
    return sheet.find_column(role) or (sheet.find_column("VID") if has_bare_id else None)


def read_milk_tests(sheet: Sheet, data: LabelConfig) -> list[MilkTest]:
    """Return a test for each row and result column. `data` is the config's `data` section."""
    cows = sheet.parse_cow_ids(resolve_column(sheet, data, "group", "cow"))
    farms = sheet.parse_farms(resolve_column(sheet, data, "farm", "farm"))
    times = sheet.parse_times(data.time and sheet.require_column("data.time", data.time))
    files, locations = sheet.parse_paths(sheet.find_column("file")), read_locations(sheet)
    tests = []
    for column in find_result_columns(sheet, data):
        results = read_reference_results(sheet, column, data)
        column_location = parse_location(column)
        for row, text in enumerate(sheet.get_cells(column)):
            positive = grade = scc = None
            if not np.isnan(results.positive[row]):
                if not (cows[row] or files[row]):
                    cause = "has a result but no cow; fill it in, or set data.group"
                    raise sheet.make_row_error(row, cause)
                positive = bool(results.positive[row])
                grade = None if results.grades is None else int(results.grades[row])
                scc = None if results.scc is None else float(results.scc[row])
            side, quarter = column_location if column_location[0] else locations[row]
            result = cows[row], side, get_day(times[row]), positive, grade, scc, text
            tests.append(MilkTest(*result, files[row], farms[row], quarter, sheet.lines[row]))
    return tests
