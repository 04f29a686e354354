"""The table source, and the extractor whose features are the columns themselves."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mastiframe import Columns, Sheet
from mastiframe.sdk import read_feature_column, read_table


class TableSource:
    def read(self, path: Path, options: Mapping[str, Any]) -> Sheet:
        return read_table(path, options=options)


class ColumnExtractor:
    def extract_rows(self, sheet: Sheet, columns: Sequence[str]) -> Columns:
        return {column: read_feature_column(sheet, column) for column in columns}
