"""Detection of the table columns that identify cows."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from mastiframe.domain.identity import normalize_cow_id
from mastiframe.errors import InputError, UsageError
from mastiframe.io.tables.delimited import MISSING_VALUES
from mastiframe.io.tables.sheet import Sheet, matches_column_role, normalize_column_name

_ID_NAME = re.compile(
    r"\b([euv]?id|uu?id|rfid|tag|unnamed|name|serial|subject|individual|transponder)\b"
    r"|^(no|nr|#|index|row)\.?$|^cow(?! )"
)
_BARE_ID_NAME = re.compile(r"[ev]?id|rfid|transponder|(subject|individual)( id)?")
_TIME_NAME = re.compile(r"\b(date|datum|timestamp)\b|^(day|time|year|month)$")
_FOLD_NAME = re.compile(
    r"(cv ?|k ?|test )?fold( ?(\d+|id|no|number))?|repeat \d+|split|partition|set"
)
_SAMPLE_ID = re.compile(r"(?!\d+[-/]\d{1,2}[-/]\d+)([^:]*?\d)(?:[_/ -]|(?=[A-Za-z]{1,2}$))([^:]+)")
_MIN_COW_COUNT, _MIN_ROWS_PER_PREFIX = 6, 1.5
_MIN_RUN_SHARE, _MIN_GRID_SPARSITY = 0.3, 5


def parse_column_names(setting: Any) -> list[str]:
    """Return a setting that holds one column name, or a list of them, as a list."""
    return list(map(str, setting if isinstance(setting, list) else filter(None, [setting])))


def has_id_name(column: str) -> bool:
    is_cow_column = matches_column_role(column, "cow")
    return is_cow_column or bool(_ID_NAME.search(normalize_column_name(column)))


def has_time_name(column: str) -> bool:
    return bool(_TIME_NAME.search(normalize_column_name(column)))


def list_fold_columns(sheet: Sheet) -> list[str]:
    return [name for name in sheet.names if _FOLD_NAME.fullmatch(normalize_column_name(name))]


def _is_measurement(sheet: Sheet, column: str) -> bool:
    """Whether `column` has fractional numbers that repeat only because they are rounded."""
    if not sheet.is_numeric(column):
        return False
    try:
        values = sheet.parse_numbers(column)
    except InputError:  # ids such as 12, 13 and 14b
        return False
    values = values[~np.isnan(values)]
    if (values == values.round()).all():
        return False
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < _MIN_COW_COUNT:
        return True
    # An id repeats in consecutive rows, or repeats although most values near it are unused.
    chance_run_share = ((counts / len(values)) ** 2).sum()
    if (np.diff(values) == 0).mean() > _MIN_RUN_SHARE + chance_run_share:
        return False
    gaps = np.diff(levels)
    return not (np.median(counts) > 1 and np.median(gaps) > _MIN_GRID_SPARSITY * gaps.min())


def has_repeated_ids(sheet: Sheet, column: str) -> bool:
    """Whether `column` could hold cow ids, of which at least one is in several rows."""
    cells = [cell for cell in sheet.get_cells(column) if cell.lower() not in MISSING_VALUES]
    id_count = len(set(map(normalize_cow_id, set(cells))))
    if has_id_name(column):
        return 1 < id_count < len(cells)
    is_repeated = _MIN_COW_COUNT <= id_count < len(cells)
    return is_repeated and not (has_time_name(column) or _is_measurement(sheet, column))


def find_id_prefixes(sheet: Sheet) -> tuple[str, list[str]] | None:
    """Return a column of unique ids such as `1234_1` and `1234_2`, and each row's `1234`."""
    for name in sheet.names:
        cells = sheet.get_cells(name)
        matches: Any = list(takewhile(bool, map(_SAMPLE_ID.fullmatch, cells)))
        if has_time_name(name) or len({match[0] for match in matches}) < len(cells):
            continue
        prefixes = [normalize_cow_id(match[1]) for match in matches]
        min_count = max(_MIN_COW_COUNT, len({match[2] for match in matches}))
        if min_count <= len(set(prefixes)) <= len(cells) / _MIN_ROWS_PER_PREFIX:
            return name, prefixes
    return None


def find_cow_columns(sheet: Sheet, label_columns: Sequence[str], setting: Any) -> list[str]:
    """Return the id columns; none only if `setting` (`data.group`) says so or none could be one."""
    if setting == "none":
        return []
    if setting is not None:
        return [sheet.require_column("data.group", name) for name in parse_column_names(setting)]
    named = [name for name in sheet.names if matches_column_role(name, "cow")]
    # `cow` beside `cow_id` may be the breed.
    named = [n for n in named if len(set(sheet.get_cells(n))) >= _MIN_COW_COUNT] or named[:1]
    if any(has_repeated_ids(sheet, name) for name in named):
        return named
    # A cow column that never repeats may number the rows, while a bare `id` names the cow.
    candidates = [
        name
        for name in sheet.names
        if name not in label_columns
        and (not named or _BARE_ID_NAME.fullmatch(normalize_column_name(name)))
        and has_repeated_ids(sheet, name)
    ]
    if candidates:
        raise UsageError(
            f"say which column of {sheet.path} names the cow, such as "
            f"data.group={max(candidates, key=has_id_name)}, so that her rows stay together; if "
            "each row is another cow, add data.group=none"
        )
    return named
