"""The herd file: one SQLite database, changed only in transactions."""

import filecmp
import glob
import logging
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from mastiframe.domain.identity import normalize_cow_id
from mastiframe.errors import InputError, UsageError
from mastiframe.herd.repository.schema import APPLICATION_ID, FORMAT_VERSION, migrate_schema

_LOCK_TIMEOUT_S = 120
_LOCK_RETRY_INTERVAL_S = 0.02
_ERROR_MESSAGES = {
    "SQLITE_NOTADB": "is not a herd file; give another name",
    "SQLITE_CORRUPT": "is damaged; restore it from a copy",
    "SQLITE_BUSY": "is held by another program; close that and try again",
    "SQLITE_FULL": "cannot grow, since the disk is full; free some space and try again",
}

log = logging.getLogger("mastiframe")


def list_backups(herd_path: Path) -> list[Path]:
    herd_path = herd_path.resolve()
    return sorted(herd_path.parent.glob(f"{glob.escape(herd_path.name)}.format-*.backup"))


def list_herd_files(herd_path: Path) -> list[Path]:
    """Return the herd file, its journal and its backups, none of which is camera input."""
    return [herd_path, Path(f"{herd_path}-journal"), *list_backups(herd_path)]


def _write_backup(herd_path: Path, version: int) -> Path:
    """Copy the file of format `version`, and return the copy's path. No file is overwritten.

    The caller holds the write lock, so no other process uses the same temporary file.
    """
    herd_path = herd_path.resolve()
    temporary_path = herd_path.with_name(f".{herd_path.name}.backup.tmp")
    try:
        temporary_path.unlink(missing_ok=True)
        temporary_path.touch(0o600)
        # Closing an ordinary file object on `herd_path` would release this process's POSIX locks.
        with (
            closing(sqlite3.connect(herd_path)) as source,
            closing(sqlite3.connect(temporary_path)) as target,
        ):
            target.execute("PRAGMA journal_mode = OFF")
            source.backup(target)
        shutil.copymode(herd_path, temporary_path)
        suffixes = ("" if number == 1 else f"-{number}" for number in count(1))
        paths = (Path(f"{herd_path}.format-{version}{suffix}.backup") for suffix in suffixes)
        return temporary_path.replace(
            next(p for p in paths if not p.exists() or filecmp.cmp(p, temporary_path, False))
        )
    finally:
        temporary_path.unlink(missing_ok=True)


def _open_connection(path: Path | str) -> sqlite3.Connection:
    # SQLite's own busy timeout sleeps in C, where Python cannot handle Ctrl-C.
    connection = sqlite3.connect(path, timeout=0, isolation_level=None)
    connection.execute("PRAGMA foreign_keys = ON")
    connection.create_function("normalize_id", 1, normalize_cow_id, deterministic=True)
    return connection


class Database:
    """A connection to a herd file, which is migrated to the current format on opening."""

    def __init__(self, path: Path, create: bool) -> None:
        self.path = path
        if not (create or path.exists()):
            raise UsageError(f"{path}: no such herd file; `mastiframe screen --herd` makes one")
        if path.is_dir():
            raise UsageError(f"{path} is a directory; give the herd file a name, such as farm.herd")
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._translate_sqlite_errors():
            self._connection = _open_connection(path)
        try:
            self._upgrade_format()
            # Readers are then locked out only while a writer commits.
            self._execute_when_unlocked("PRAGMA cache_spill = OFF")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def get_data_version(self) -> tuple[int, int]:
        """Return a value that differs after any connection has changed the file."""
        with self.open_transaction() as db:
            return db.execute("PRAGMA data_version").fetchone()[0], db.total_changes

    @contextmanager
    def _translate_sqlite_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            default = f"cannot be used ({error}); check that it and its directory can be written to"
            cause = _ERROR_MESSAGES.get(getattr(error, "sqlite_errorname", ""), default)
            raise InputError(self.path, cause) from error

    def _execute_when_unlocked(self, statement: str) -> sqlite3.Cursor:
        """Retry `statement` for up to `_LOCK_TIMEOUT_S` while another process holds a lock."""
        deadline = time.monotonic() + _LOCK_TIMEOUT_S
        while True:
            try:
                return self._connection.execute(statement)
            except sqlite3.OperationalError as error:
                is_locked = error.sqlite_errorname.startswith("SQLITE_BUSY")
                if not is_locked or time.monotonic() > deadline:
                    raise
            time.sleep(_LOCK_RETRY_INTERVAL_S)

    def _read_format_version(self) -> int:
        """Return 0 for an empty file. Raise `InputError` for a foreign or newer one."""
        application_id, version, table_count = self._execute_when_unlocked(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application_id != APPLICATION_ID and (application_id or version or table_count):
            raise InputError(self.path, _ERROR_MESSAGES["SQLITE_NOTADB"])
        if version > FORMAT_VERSION:
            raise InputError(self.path, "was written by a newer mastiframe; upgrade to open it")
        return version

    def _upgrade_format(self) -> None:
        with self.open_transaction():
            version = self._read_format_version()
        if version == FORMAT_VERSION:
            return
        real_path = self.path.resolve()
        if version and not all(os.access(p, os.W_OK) for p in (real_path, real_path.parent)):
            self._open_migrated_copy()
            return
        with self.open_transaction(write=True) as db:
            # Another process may have migrated the file while this one waited for the lock.
            if (version := self._read_format_version()) == FORMAT_VERSION:
                return
            backup_path = _write_backup(self.path, version) if version else None
            migrate_schema(db, version)
        if backup_path:
            message = "%s: migrated from format %d to %d; the old file is kept as %s"
            log.info(message, self.path, version, FORMAT_VERSION, backup_path.name)

    def _open_migrated_copy(self) -> None:
        """Read a read-only file of an older format through a temporary database."""
        with closing(self._connection), self.open_transaction() as original:
            version = self._read_format_version()
            original.backup(copy := _open_connection(""))
        self._connection = copy
        with self.open_transaction(write=True):
            migrate_schema(copy, version)
        copy.execute("PRAGMA query_only = ON")

    @contextmanager
    def open_transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """Commit on exit, or roll back on an error. `write` takes the write lock at once.

        Within another transaction it is a savepoint.
        """
        if self._connection.in_transaction:
            with self._translate_sqlite_errors():
                self._connection.execute("SAVEPOINT nested")
                try:
                    yield self._connection
                except BaseException:
                    if self._connection.in_transaction:  # a full disk rolls back all of it
                        self._connection.execute("ROLLBACK TO nested")
                        self._connection.execute("RELEASE nested")
                    raise
                self._connection.execute("RELEASE nested")
            return
        with self._translate_sqlite_errors(), self._connection as connection:
            self._execute_when_unlocked("BEGIN IMMEDIATE" if write else "BEGIN")
            self._read_format_version()  # also acquires a reader's lock
            yield connection
            self._execute_when_unlocked("COMMIT")
