"""The log of edits, each with the row changes that reverse it.

Changes are recorded by temporary triggers on every table, so a new table needs no code here.
"""

import json
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from sqlite3 import Connection
from typing import Any, NamedTuple

from msgspec import msgpack

from mastiframe.herd.repository.records import IN_JSON_LIST, encode_json

Row = dict[str, Any]
_UNLOGGED_TABLES = ("edits", "settings")


class Edit(NamedTuple):
    """An entry of a herd file's log."""

    id: int
    time: datetime
    kind: str
    """`rename`, `event` or `delete`."""
    description: str
    is_undone: bool


class RowChange(NamedTuple):
    """`before` is None for an inserted row, and `after` for a deleted one.

    For an updated row both hold only the columns that differ.
    """

    table: str
    key: Row
    before: Row | None
    after: Row | None


class Reversal(NamedTuple):
    """What is needed to undo an edit."""

    cow_ids: list[str]
    last_observation_id: int
    """The highest id that had been assigned at the time of the edit."""
    is_stale: bool
    """Whether the verdicts before the edit may no longer follow from the file's records."""
    changes: list[RowChange]


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def list_tables(db: Connection) -> dict[str, tuple[list[str], list[str]]]:
    """Return each table's columns, and those that identify a row."""
    tables: dict[str, tuple[list[str], list[str]]] = {}
    for table, column, is_key in db.execute(
        "SELECT t.name, c.name, c.pk FROM sqlite_master AS t, pragma_table_info(t.name) AS c "
        "WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%'"
    ):
        columns, key_columns = tables.setdefault(table, ([], []))
        columns.append(column)
        key_columns += [column] * bool(is_key)
    return {table: (columns, keys or columns) for table, (columns, keys) in tables.items()}


@contextmanager
def record_changes(db: Connection) -> Iterator[list[RowChange]]:
    """Yield a list that, on exit, holds the net change of each row that was written meanwhile."""
    tables = [item for item in list_tables(db).items() if item[0] not in _UNLOGGED_TABLES]
    states: dict[tuple[int, tuple[Any, ...]], list[Row | None]] = {}

    def record_row(table_index: int, is_old: bool, *values: Any) -> None:
        columns, key_columns = tables[table_index][1]
        row = dict(zip(columns, values, strict=True))
        key = table_index, tuple(row[column] for column in key_columns)
        states.setdefault(key, [row if is_old else None, None])[1] = None if is_old else row

    db.create_function("record_row", -1, record_row)
    versions = {"INSERT": ["new"], "UPDATE": ["old", "new"], "DELETE": ["old"]}
    for index, (table, (columns, _)) in enumerate(tables):
        for operation, names in versions.items():
            calls = "".join(
                f"SELECT record_row({index}, {name == 'old'}, "
                f"{', '.join(f'{name}.{quote_name(column)}' for column in columns)});"
                for name in names
            )
            db.execute(
                f"CREATE TEMP TRIGGER log_{operation}_{index} AFTER {operation} "
                f"ON {quote_name(table)} BEGIN {calls} END"
            )
    changes: list[RowChange] = []
    yield changes  # after an error, the rollback drops the triggers
    for index in range(len(tables)):
        for operation in versions:
            db.execute(f"DROP TRIGGER temp.log_{operation}_{index}")
    for (index, key), (before, after) in states.items():
        table, (_, key_columns) = tables[index]
        if before and after:
            names = [name for name in before if before[name] != after[name]]
            before, after = ({name: row[name] for name in names} for row in (before, after))
        if before != after:
            changes.append(
                RowChange(table, dict(zip(key_columns, key, strict=True)), before, after)
            )


def _format_equalities(row: Row, operator: str, separator: str) -> str:
    return separator.join(f"{quote_name(column)} {operator} ?" for column in row)


def is_unchanged_since(db: Connection, change: RowChange) -> bool:
    """Whether the row that `change` updated still has the values that it was given."""
    expected = change.key | (change.after or {})
    condition = _format_equalities(expected, "IS", " AND ")
    query = f"SELECT 1 FROM {quote_name(change.table)} WHERE {condition}"
    return db.execute(query, list(expected.values())).fetchone() is not None


def revert_changes(db: Connection, changes: Sequence[RowChange]) -> None:
    """Delete the inserted rows, and then restore the others. A row stored since is kept."""
    db.execute("PRAGMA defer_foreign_keys = ON")
    for table, key, before, after in sorted(changes, key=lambda change: change.before is not None):
        name, condition = quote_name(table), _format_equalities(key, "IS", " AND ")
        if before is None:
            db.execute(f"DELETE FROM {name} WHERE {condition}", list(key.values()))
        elif after is None:
            columns, marks = ", ".join(map(quote_name, before)), ", ".join("?" * len(before))
            query = f"INSERT OR IGNORE INTO {name} ({columns}) VALUES ({marks})"
            db.execute(query, list(before.values()))
        else:
            query = f"UPDATE {name} SET {_format_equalities(before, '=', ', ')} WHERE {condition}"
            db.execute(query, [*before.values(), *key.values()])


def insert_edit(
    db: Connection, kind: str, description: str, cow_ids: Collection[str], changes: list[RowChange]
) -> Edit:
    """Log an edit of the normalized `cow_ids`."""
    edit_id = db.execute(
        "INSERT INTO edits (time, kind, description, cow_ids, last_observation, changes) VALUES "
        "(?, ?, ?, ?, (SELECT coalesce(max(seq), 0) FROM sqlite_sequence "
        "WHERE name = 'observations'), ?)",
        (
            datetime.now().isoformat(timespec="seconds"),
            kind,
            description,
            encode_json(sorted(cow_ids)),
            zlib.compress(msgpack.encode(changes)),
        ),
    ).lastrowid
    return _select_edits(db, "id = ?", edit_id)[0]


def _select_edits(db: Connection, condition: str, *values: Any, limit: int = -1) -> list[Edit]:
    rows = db.execute(
        "SELECT id, time, kind, description, undone_at IS NOT NULL FROM edits "
        f"WHERE {condition} ORDER BY id DESC LIMIT ?",
        [*values, limit],
    )
    return [
        Edit(edit_id, datetime.fromisoformat(time), kind, description, bool(is_undone))
        for edit_id, time, kind, description, is_undone in rows
    ]


def load_edits(
    db: Connection, cow_ids: Collection[str] | None = None, limit: int = -1
) -> list[Edit]:
    """Return the last `limit` edits of any of the normalized `cow_ids`, or of all, newest first."""
    if cow_ids is None:
        return _select_edits(db, "true", limit=limit)
    condition = f"EXISTS (SELECT 1 FROM json_each(cow_ids) WHERE value {IN_JSON_LIST})"
    return _select_edits(db, condition, encode_json(list(cow_ids)), limit=limit)


def load_reversal(db: Connection, edit_id: int) -> Reversal:
    query = "SELECT cow_ids, last_observation, is_stale, changes FROM edits WHERE id = ?"
    cow_ids, last_observation_id, is_stale, changes = db.execute(query, [edit_id]).fetchone()
    decoded = msgpack.decode(zlib.decompress(changes), type=list[RowChange])
    return Reversal(json.loads(cow_ids), last_observation_id, bool(is_stale), decoded)


def mark_stale(db: Connection, after_id: int = 0) -> None:
    """Set `Reversal.is_stale` of the edits after `after_id`."""
    db.execute("UPDATE edits SET is_stale = true WHERE id > ? AND NOT is_stale", [after_id])


def mark_undone(db: Connection, edit_id: int) -> None:
    now = datetime.now().isoformat(timespec="seconds")
    db.execute("UPDATE edits SET undone_at = ?, changes = NULL WHERE id = ?", [now, edit_id])
