"""The rows of a Parquet file. This module is imported only when one is read."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mastiframe import limits
from mastiframe.io.read_errors import DecodeError

_PANDAS_INDEX_PREFIX = "__index_level_"


def _list_values(array: Any) -> list[Any]:
    if pa.types.is_dictionary(array.type):
        # Rows share each distinct value, which Arrow's own conversion would copy for every row.
        values = _list_values(array.dictionary)
        return [None if index is None else values[index] for index in array.indices.to_pylist()]
    if pa.types.is_float32(array.type):  # so that 38.1 does not become 38.0999984741211
        array = array.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_timestamp(array.type):  # `datetime` has no nanoseconds
        array = array.cast(pa.timestamp("us", array.type.tz), safe=False)
    elif pa.types.is_binary(array.type):  # some writers leave text unmarked
        array = array.cast(pa.string())
    return array.to_pylist()


def read_parquet_rows(data: bytes) -> list[Sequence[Any]]:
    """Return the column names, then each row. Raises `DecodeError` for a nested column."""
    metadata = pq.read_metadata(pa.BufferReader(data))
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    row_count = max(metadata.num_rows, sum(abs(group.num_rows) for group in groups))
    limits.check_sheet(row_count, metadata.num_columns)
    limits.check_bytes(sum(abs(group.total_byte_size) for group in groups))
    fields = metadata.schema.to_arrow_schema()
    for field in fields:
        if pa.types.is_nested(field.type):
            raise DecodeError(
                f"its column {field.name} holds lists or records", "remove that column"
            )
    file = pq.ParquetFile(pa.BufferReader(data), metadata=metadata, read_dictionary=fields.names)
    table, columns, character_count = file.read(use_threads=False), [], 0
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not name.startswith(_PANDAS_INDEX_PREFIX):
            values = [value for chunk in column.chunks for value in _list_values(chunk)]
            character_count += sum(len(value) for value in values if isinstance(value, str))
            limits.check_bytes(character_count)
            columns.append([name, *values])
    return list(zip(*columns, strict=True))
