"""From a table to features and observations, with one observation per row."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mastiframe.config.registry import create_component, create_components, get_components
from mastiframe.config.schema import Config
from mastiframe.domain.features import Columns, Features
from mastiframe.domain.identity import IdentitySource
from mastiframe.domain.observations import Observation
from mastiframe.errors import InputError
from mastiframe.io.read_errors import translate_read_errors
from mastiframe.io.tables import Sheet, normalize_column_name
from mastiframe.io.tables.data_frames import TableInput
from mastiframe.io.tables.joins import get_row_paths
from mastiframe.io.tables.milk_results import read_feature_column
from mastiframe.io.tables.milk_sheet import resolve_column
from mastiframe.io.tables.row_keys import RowKeys
from mastiframe.sdk.protocols import HistoryExtractor

_HEAD_BYTES = 65536


@dataclass(frozen=True, eq=False)
class _RowView(Mapping[str, str]):
    sheet: Sheet
    row: int

    def __getitem__(self, column: str) -> str:
        return self.sheet.columns[column][self.row]

    def __iter__(self) -> Iterator[str]:
        return iter(self.sheet.columns)

    def __len__(self) -> int:
        return len(self.sheet.columns)


def _detect_row_source(path: Path, source: Mapping[str, Any]) -> Any:
    """With `source=table`, another installed row source that accepts `path` takes precedence."""
    names = [n for n, c in get_components("source").items() if "rows" in c.gives and n != "table"]
    if source["name"] == "table" and names and path.is_file():
        with translate_read_errors(path), path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        components = (get_components("source")[name] for name in names)
        detectors = (c.name for c in components if hasattr(c.load(), "accepts"))
        readers = create_components("source", {**source, "name": list(detectors)}).values()
        for reader in sorted(readers, key=lambda reader: -getattr(reader, "priority", 0)):
            if reader.accepts(head):
                return reader
    return create_component("source", source)


def open_table(table: TableInput, config: Config) -> Sheet:
    """Read `table` with the row source for it. Raise `InputError` if it has no rows."""
    if isinstance(table, Sheet):
        sheet = replace(table, options=config.sheet)
    else:
        sheet = _detect_row_source(table, config.source).read(table, config.sheet)
    if not len(sheet):
        raise InputError(sheet.path, "has no rows under its header")
    return sheet


def uses_history(config: Config) -> bool:
    """Whether a row's features depend on other rows, which are found by cow and date."""
    return isinstance(create_component("extractor", config.extractor), HistoryExtractor)


def get_history_days(config: Config) -> int:
    """Return how many earlier days the extractor reads."""
    return getattr(create_component("extractor", config.extractor), "history_days", 0)


def list_missing_columns(sheet: Sheet, columns: Sequence[str]) -> list[str]:
    names = set(map(normalize_column_name, sheet.names))
    return [name for name in columns if normalize_column_name(name) not in names]


def extract_features(sheet: Sheet, columns: Sequence[str], config: Config) -> Features:
    """`columns` may be spelled as in another table, and the features keep that spelling."""
    if missing := list_missing_columns(sheet, columns):
        raise InputError(sheet.path, f"lacks {', '.join(missing)}, which the model needs")
    cells = {normalize_column_name(name): column for name, column in sheet.columns.items()}
    inputs = replace(sheet, columns={name: cells[normalize_column_name(name)] for name in columns})
    extractor = create_component("extractor", config.extractor)
    if not isinstance(extractor, HistoryExtractor):
        return Features.from_columns(extractor.extract_rows(inputs, columns), len(sheet))
    timeline = RowKeys(sheet, config.data).build_timeline()
    context = set(map(normalize_column_name, timeline.context_columns))
    context_columns = tuple(name for name in columns if normalize_column_name(name) in context)
    values: Columns = {name: read_feature_column(inputs, name) for name in columns}
    values = extractor.extract_history(values, replace(timeline, context_columns=context_columns))
    return Features.from_columns(values, len(sheet))


def make_observations(sheet: Sheet, features: Features, config: Config) -> list[Observation]:
    cows = sheet.parse_cow_ids(resolve_column(sheet, config.data, "group", "cow"))
    farms = sheet.parse_farms(resolve_column(sheet, config.data, "farm", "farm"))
    # These only label a row, and a table's `time` may be AM or PM, and its `quarter` a number.
    times: Sequence[Any] = [None] * len(sheet)
    sides, paths = times, get_row_paths(sheet)
    with suppress(InputError):
        times = RowKeys(sheet, config.data).times or times
    with suppress(InputError):
        sides = sheet.parse_sides()
    return [
        Observation(
            cow=cows[row] or f"line {line}",
            side=sides[row],
            time=times[row],
            files=(paths[row],),
            features=features.get_row(row),
            line=line,
            farm=farms[row],
            identity_source=IdentitySource.TABLE if cows[row] else IdentitySource.NONE,
            cells=_RowView(sheet, row),
        )
        for row, line in enumerate(sheet.lines)
    ]
