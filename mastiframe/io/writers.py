"""Atomic file writes, and CSV and YAML formatting."""

__lazy_modules__ = ["yaml"]

import csv
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from mastiframe.errors import UsageError
from mastiframe.io.paths import RUN_MARKER

DEFAULT_ROOT = Path("mastiframe-results")
LOCK_FILE = ".mastiframe.lock"
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")

Content = bytes | str | Iterator[str] | Iterator[bytes]
"""An iterator streams long content. Text is written as UTF-8."""


def create_run_directory() -> Path:
    """Create and return a result directory that no other run has, even in the same second."""
    timestamp = f"{datetime.now():%Y-%m-%d_%H-%M-%S}"
    check_output_paths(DEFAULT_ROOT, (), overwrite=False)
    DEFAULT_ROOT.mkdir(exist_ok=True)  # fails on a dangling link, which would loop forever below
    directory, suffixes = DEFAULT_ROOT / timestamp, count(2)
    while True:
        with suppress(FileExistsError):
            directory.mkdir(parents=True)
            return directory
        directory = DEFAULT_ROOT / f"{timestamp}_{next(suffixes)}"


def check_output_paths(directory: Path, names: Iterable[str], overwrite: bool) -> None:
    """Raise `UsageError` if `directory` is not writable, or holds `names` without `overwrite`."""
    existing = next(filter(Path.exists, (directory, *directory.absolute().parents)))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise UsageError(f"{existing} is not a writable directory; choose another --out")
    for path in (directory / name for name in names):
        if path.exists() and not overwrite:
            raise UsageError(f"{path} already exists; choose another --out, or add --overwrite")


def _write_file(path: Path, content: Content) -> None:
    with path.open("wb") as file:
        for chunk in [content] if isinstance(content, bytes | str) else content:
            file.write(chunk if isinstance(chunk, bytes) else chunk.encode(errors="replace"))


def write_files(directory: Path, contents: Mapping[str, Content]) -> None:
    """Write `contents`, by file name, to temporary files in `directory`; then rename them all."""
    directory.mkdir(parents=True, exist_ok=True)
    # Threads, processes and machines may all be writing into `directory`.
    temporary_paths = {name: directory / f".draft-{os.urandom(8).hex()}" for name in contents}
    try:
        for name, content in contents.items():
            _write_file(temporary_paths[name], content)
        for name, temporary_path in temporary_paths.items():
            temporary_path.replace(directory / name)
    finally:
        for temporary_path in temporary_paths.values():
            temporary_path.unlink(missing_ok=True)


def remove_temporary_files(directory: Path) -> None:
    """Remove the temporary files that a killed `write_files` left in `directory`."""
    for temporary_path in directory.glob(".draft-*"):
        temporary_path.unlink()


def write_run(directory: Path, contents: Mapping[str, Content]) -> None:
    """Like `write_files`, and mark a new `directory` so that no later run reads it as input."""
    is_new = not directory.exists() or all(path.name == LOCK_FILE for path in directory.iterdir())
    write_files(directory, {**contents, RUN_MARKER: ""} if is_new else contents)


def _escape_csv_formula(value: Any) -> Any:
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_PREFIXES)
    return f"'{value}" if is_formula else value


def unescape_csv_formula(cell: str) -> str:
    """Return `cell` without the apostrophe that `format_csv` put before a formula."""
    return cell[1:] if cell[:1] == "'" and _escape_csv_formula(cell[1:]) == cell else cell


def _format_rows(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(_escape_csv_formula, header))
    writer.writerows(rows)
    return text.getvalue()


def format_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    """Return CSV text, with an apostrophe before text that a spreadsheet would evaluate."""
    cells = (map(_escape_csv_formula, map(row.get, columns)) for row in rows)
    return _format_rows(columns, cells)


def format_csv_columns(columns: Mapping[str, Any]) -> str:
    """Like `format_csv`, but faster, for NumPy arrays by name. NaN becomes an empty cell."""

    def list_cells(values: Any) -> Iterable[Any]:
        cells = values.tolist()
        if values.dtype.kind == "f":
            return (value if value == value else None for value in cells)
        return map(_escape_csv_formula, cells) if values.dtype.kind in "OU" else cells

    return _format_rows(columns, zip(*map(list_cells, columns.values()), strict=True))


def format_yaml(config: Mapping[str, Any]) -> str:
    return yaml.safe_dump(dict(config), sort_keys=False, allow_unicode=True)
