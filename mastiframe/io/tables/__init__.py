"""Tables as spreadsheets save them. Cells stay text until a caller parses them."""

__lazy_modules__ = ["mastiframe.io.tables.reader", "mastiframe.io.tables.sheet"]

from mastiframe.io.tables.reader import read_table
from mastiframe.io.tables.sheet import Sheet, normalize_column_name

__all__ = ["Sheet", "normalize_column_name", "read_table"]
