"""Combining tables: those with equal columns are stacked, the others joined by cow and day."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from pathlib import Path

import numpy as np

from mastiframe.domain.settings import LabelConfig
from mastiframe.errors import InputError
from mastiframe.io.tables.delimited import MISSING_VALUES
from mastiframe.io.tables.milk_results import infer_test_kind
from mastiframe.io.tables.row_keys import RowKeys
from mastiframe.io.tables.sheet import Sheet, normalize_column_name

_NO_ROW = -1


@dataclass(frozen=True)
class CombinedSheet(Sheet):
    """A table whose rows come from several files."""

    row_paths: Sequence[Path] = ()
    sources: Sequence[Sheet] = ()
    """The joined tables, since a row's cells may come from different ones."""

    def make_row_error(self, row: int, cause: str) -> InputError:
        """An invalid cell, whose `cause` starts with `COLUMN: `, is reported in its own table."""
        if (column := cause.partition(": ")[0]) in self.columns:
            for source in self.sources:
                cells = source.get_cells(source.find_column(column))
                if (cell := self.columns[column][row]) and cell in cells:
                    return source.make_row_error(cells.index(cell), cause)
        return InputError(self.row_paths[row], f"line {self.lines[row]}: {cause}")


def get_row_paths(sheet: Sheet) -> Sequence[Path]:
    return sheet.row_paths if isinstance(sheet, CombinedSheet) else [sheet.path] * len(sheet)


def select_rows(sheet: Sheet, rows: Sequence[int]) -> Sheet:
    """Return the rows of `sheet` at the indices `rows`."""
    columns = {name: [cells[row] for row in rows] for name, cells in sheet.columns.items()}
    sheet = replace(sheet, columns=columns, lines=[sheet.lines[row] for row in rows])
    if isinstance(sheet, CombinedSheet):
        return replace(sheet, row_paths=[sheet.row_paths[row] for row in rows])
    return sheet


def _format_numbers(sheet: Sheet, column: str) -> Sequence[str]:
    """Return the cells with a decimal point. Milk results are parsed with either mark."""
    cells = sheet.get_cells(column)
    has_points = sheet.separator == "," and not sheet.options.get("decimal")
    if (has_points and "," not in "".join(cells)) or infer_test_kind(column):
        return cells
    with suppress(InputError):  # It is raised again if the column is used.
        if sheet.is_numeric(column):
            values = sheet.parse_numbers(column).tolist()
            return [repr(value).removesuffix(".0") if value == value else "" for value in values]
    return cells


def normalize_table(sheet: Sheet, data: LabelConfig, spellings: dict[object, str]) -> CombinedSheet:
    """Return `sheet` with ISO dates, decimal points, and the column names of the tables before it.

    `spellings` holds those names, and gains the new ones.
    """
    keys = RowKeys(sheet, data)
    keys.require_columns("combining tables", needs_time=False)
    roles = {keys.cow_column: ("cow",), keys.farm_column: ("farm",), keys.time_column: ("time",)}
    has_time_of_day = keys.times and keys.time_column == sheet.find_column("date")
    merged_column = (
        sheet.find_column("time") if has_time_of_day and not any(keys.milkings) else None
    )
    columns = {}
    for name, cells in sheet.columns.items():
        if name == keys.time_column and keys.times:
            cells = [time.isoformat() if time else "" for time in keys.times]
        elif name == merged_column:
            continue
        elif name not in (keys.cow_column, keys.farm_column):
            cells = _format_numbers(sheet, name)
        columns[spellings.setdefault(roles.get(name) or normalize_column_name(name), name)] = cells
    options = {**sheet.options, "decimal": None, "day_first": None}
    return CombinedSheet(
        sheet.path, columns, sheet.lines, options, ",", sheet.titles, get_row_paths(sheet), [sheet]
    )


def concatenate_tables(sheets: Sequence[Sheet]) -> CombinedSheet:
    """Return the rows of all `sheets`, which `normalize_table` has given the same columns."""
    last = sheets[-1]
    columns = {n: list(chain.from_iterable(s.columns[n] for s in sheets)) for n in last.names}
    lines = [line for sheet in sheets for line in sheet.lines]
    titles = list(dict.fromkeys(title for sheet in sheets for title in sheet.titles))
    paths = [path for sheet in sheets for path in get_row_paths(sheet)]
    return CombinedSheet(last.path, columns, lines, last.options, ",", titles, paths, sheets)


def _is_conflict(first: str, second: str) -> bool:
    if first == second or first.lower() in MISSING_VALUES or second.lower() in MISSING_VALUES:
        return False
    with suppress(ValueError):
        return float(first) != float(second)
    return first.lower() != second.lower()


def _merge_cells(
    left: Sheet, right: Sheet, name: str, pairs: Sequence[tuple[int, int]]
) -> list[str]:
    """Return the column `name` for `pairs` of row indices, from whichever table has a value."""
    first, second = ([*s.get_cells(name if name in s.columns else None), ""] for s in (left, right))
    for i, j in pairs if name in left.columns and name in right.columns else ():
        if _is_conflict(first[i], second[j]):
            other = f"{first[i]} in {get_row_paths(left)[i]}, line {left.lines[i]}"
            cause = f"{name} is {second[j]}, but {other}; remove the row, or rename the column"
            raise right.make_row_error(j, cause)
    return [
        second[j] if first[i].lower() in MISSING_VALUES and second[j] else first[i]
        for i, j in pairs
    ]


def _stack_tables(sheets: Sequence[Sheet], data: LabelConfig) -> Sheet:
    """Exports may overlap, so a row that an earlier file holds too is dropped."""
    if len(sheets) == 1:
        return sheets[0]
    sheet = concatenate_tables(sheets)
    keys, first_rows, pairs = RowKeys(sheet, data), dict[Hashable, int](), []
    days = [np.nan] * len(sheet) if keys.days is None else keys.days.tolist()
    occurrences: Counter[Hashable] = Counter()
    for row, key in enumerate(zip(keys.cow_keys, days, keys.sides, keys.milkings, strict=True)):
        occurrences[sheet.row_paths[row], key] += 1
        is_keyed = key[0] is not None and not np.isnan(key[1])
        identity = (key, occurrences[sheet.row_paths[row], key]) if is_keyed else row
        pairs.append((first_rows.setdefault(identity, row), row))
    unique_pairs, repeats = list(dict(pairs).items()), [(i, j) for i, j in pairs if i != j]
    key_columns = (keys.cow_column, keys.farm_column, keys.time_column)
    result = select_rows(sheet, list(first_rows.values()))
    names = [name for name in sheet.names if repeats and name not in key_columns]
    merged = {name: _merge_cells(sheet, sheet, name, unique_pairs) for name in names}
    return replace(result, columns={**result.columns, **merged})


def _list_join_keys(keys: RowKeys, other: RowKeys) -> list[Hashable]:
    """Return each row's key, from the parts that both tables have. Unkeyed rows match nothing."""
    has_farms = keys.matches_on_farm(other)
    cows = [(key if has_farms else key.cow) if key else object() for key in keys.cow_keys]
    parts: list[Sequence[Hashable]] = [cows]
    if keys.days is not None and other.days is not None:
        parts.append(np.floor(keys.days).tolist())
    parts += [keys.sides] if any(keys.sides) and any(other.sides) else []
    parts += [keys.milkings] if any(keys.milkings) and any(other.milkings) else []
    return list(zip(*parts, strict=True))


def join_pair(left: Sheet, right: Sheet, data: LabelConfig, is_outer: bool = True) -> Sheet:
    """Add the columns of `right` to `left`. With `is_outer`, its unmatched dated rows are added."""
    left_keys, right_keys = RowKeys(left, data), RowKeys(right, data)
    keys, rows_by_key = _list_join_keys(left_keys, right_keys), defaultdict(list)
    for row, key in enumerate(_list_join_keys(right_keys, left_keys)):
        rows_by_key[key].append(row)
    counts = Counter(keys)
    for key, rows in rows_by_key.items():
        if len(rows) > 1 and counts[key] > 1:
            cause = f"this cow and day have several rows both here and in {left.path}"
            raise right.make_row_error(rows[1], f"{cause}; give both tables a milking column")
    pairs = [(i, j) for i, key in enumerate(keys) for j in rows_by_key.get(key, [_NO_ROW])]
    key_columns = {right_keys.cow_column, right_keys.farm_column, right_keys.time_column}
    shares_measurements = (set(left.names) & set(right.names)) - key_columns
    if is_outer and not shares_measurements and counts.keys().isdisjoint(rows_by_key):
        raise InputError(right.path, f"has no cow and date in common with {left.path}")
    if is_outer and (right_keys.days is not None or left_keys.days is None):
        pairs += [
            (_NO_ROW, j) for key, rows in rows_by_key.items() if key not in counts for j in rows
        ]
    columns = {}
    for name in dict.fromkeys((*left.names, *right.names)):
        if name in key_columns and name in left.columns:
            first, second = left.columns[name], right.columns[name]
            columns[name] = [second[j] if i == _NO_ROW else first[i] for i, j in pairs]
        else:
            columns[name] = _merge_cells(left, right, name, pairs)
    # A row is named after the table in which it is the only one for its line.
    left_counts, sources = Counter(i for i, _ in pairs), (left, right)
    origins = [(1, j) if i == _NO_ROW or left_counts[i] > 1 else (0, i) for i, j in pairs]
    paths, lines = list(map(get_row_paths, sources)), [sources[s].lines[row] for s, row in origins]
    row_paths, titles = [paths[s][row] for s, row in origins], [*left.titles, *right.titles]
    return CombinedSheet(left.path, columns, lines, left.options, ",", titles, row_paths, sources)


def combine_tables(sheets: Sequence[Sheet], data: LabelConfig, extra: Sheet | None = None) -> Sheet:
    """Return `sheets` as one table. `extra` adds its columns, but none of its rows.

    Raises:
        InputError: A table has no cow column, two tables disagree on a cell, or a row's match is
            ambiguous.
    """
    if len(sheets) == 1 and extra is None:
        return sheets[0]
    spellings: dict[object, str] = {}
    stacks = defaultdict(list)
    for sheet in (normalize_table(sheet, data, spellings) for sheet in sheets):
        stacks[frozenset(sheet.names)].append(sheet)
    tables = [_stack_tables(stack, data) for stack in stacks.values()]
    tables.sort(key=lambda table: spellings.get(("time",)) not in table.columns)
    result = reduce(lambda left, right: join_pair(left, right, data), tables)
    if extra is None:
        return result
    RowKeys(result, data).require_columns("a herd file")
    return join_pair(result, normalize_table(extra, data, spellings), data, is_outer=False)
