"""Selection of the table columns that hold measurements."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mastiframe.config.schema import DataConfig
from mastiframe.domain.features import Columns
from mastiframe.errors import InputError, UsageError
from mastiframe.io.tables import Sheet, normalize_column_name
from mastiframe.io.tables.milk_results import read_feature_column
from mastiframe.modeling.datasets.id_columns import has_id_name, has_time_name, parse_column_names

LABEL = "the label"
_MAX_CATEGORY_COUNT = 50


def _infer_other_role(name: str, values: NDArray[Any]) -> str | None:
    """Return what the column holds, or None if it holds a measurement."""
    is_text = values.dtype == object
    if is_text and len(set(values)) > min(_MAX_CATEGORY_COUNT, len(values) / 3):
        return "free text"
    if has_id_name(name) or (not is_text and (np.diff(values) == 1).mean() > 0.95):
        return "an id"
    return "empty" if not is_text and np.isnan(values).all() else None


def read_measurement_columns(
    sheet: Sheet, roles: Mapping[str, str], data: DataConfig
) -> tuple[Columns, Columns, dict[str, str]]:
    """Return the requested columns, all measurement columns, and the role of each other column.

    `roles` are the columns whose role is already known, such as the cow's id.
    """
    named = [sheet.require_column("data.features", n) for n in parse_column_names(data.features)]
    if label := next((name for name in named if roles.get(name) == LABEL), None):
        raise UsageError(f"data.features holds {label}, which is the label; remove it")
    # An excluded name that the table lacks is an error only if it resembles one that it has.
    spellings = list(map(normalize_column_name, sheet.names))
    excluded = {
        sheet.require_column("data.exclude", n)
        for n in parse_column_names(data.exclude)
        if sheet.find_column(n) or get_close_matches(normalize_column_name(n), spellings, 1, 0.85)
    }
    requested = named or [name for name in sheet.names if name not in excluded]
    measured, other_roles = {}, dict(roles)
    for name in sheet.names:
        if name in roles or has_time_name(name):
            other_roles.setdefault(name, "a date")
            continue
        try:
            values = read_feature_column(sheet, name)
        except InputError:
            if name in requested:
                raise
            continue
        if role := _infer_other_role(name, values):
            other_roles[name] = role
        else:
            measured[name] = values
    columns = measured | {n: read_feature_column(sheet, n) for n in named if n not in measured}
    return {name: columns[name] for name in requested if name in columns}, measured, other_roles
