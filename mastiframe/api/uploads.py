"""Import batches: directories of uploaded files, each with a JSON record of its outcomes."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO

import msgspec

from mastiframe import limits
from mastiframe.api.workspace import Workspace
from mastiframe.errors import NotFoundError, UsageError
from mastiframe.herd.service import DAY_S
from mastiframe.io.paths import list_files
from mastiframe.io.writers import write_files

_RECORD_FILE = "batch.json"
_BATCH_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{8}")
_MAX_NAME_BYTES = 200
# Separators, a drive or stream name, control characters, dot names, and Windows device names.
_UNSAFE_NAME = re.compile(r"[/\\:\x00-\x1f]|^\.|[. ]$|^(con|prn|aux|nul|(com|lpt)\d)(\.|$)", re.I)


class FileOutcome(msgspec.Struct):
    name: str
    """The path relative to the batch's `files` directory."""
    record_ids: list[int] = []
    """The observations that were measured from it."""
    error: str = ""
    note: str = ""


class Batch(msgspec.Struct):
    id: str
    is_finished: bool = False
    progress: tuple[float, float] = (0, 0)
    """The number of files measured, and their total."""
    test_day: date | None = None
    """The day of milk tests whose sheet gives none."""
    refused: list[tuple[str, str]] = []
    """The name and the cause of each file that was not uploaded."""
    outcomes: list[FileOutcome] = []

    @property
    def time(self) -> datetime:
        return datetime.strptime(self.id[:15], "%Y%m%d-%H%M%S")


def get_files_directory(workspace: Workspace, batch_id: str) -> Path:
    """Return the directory of a batch's files. Raises `NotFoundError` if there is no such batch."""
    directory = workspace.directory / "imports" / batch_id
    if not (_BATCH_ID.fullmatch(batch_id) and directory.is_dir()):
        raise NotFoundError("This import is no longer kept. Its cows are still in the herd file.")
    return directory / "files"


def save_batch(workspace: Workspace, batch: Batch) -> None:
    directory = get_files_directory(workspace, batch.id).parent
    write_files(directory, {_RECORD_FILE: msgspec.json.encode(batch)})


def load_batch(workspace: Workspace, batch_id: str) -> Batch:
    path = get_files_directory(workspace, batch_id).with_name(_RECORD_FILE)
    return msgspec.json.decode(path.read_bytes(), type=Batch)


def list_batch_ids(workspace: Workspace) -> list[str]:
    """Return the ids of the batches that are kept, the newest first."""
    names = (path.parent.name for path in workspace.directory.glob(f"imports/*/{_RECORD_FILE}"))
    return sorted(filter(_BATCH_ID.fullmatch, names), reverse=True)


def create_batch(workspace: Workspace) -> Batch:
    """Return a new, empty batch, and delete those older than `herd.frame_days`."""
    for batch_id in list_batch_ids(workspace):
        if (
            time.time() - Batch(batch_id).time.timestamp()
            > workspace.config.herd.frame_days * DAY_S
        ):
            shutil.rmtree(workspace.directory / "imports" / batch_id, ignore_errors=True)
    batch = Batch(f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(4)}")
    (workspace.directory / "imports" / batch.id / "files").mkdir(parents=True)
    save_batch(workspace, batch)
    return batch


@contextmanager
def open_upload(
    workspace: Workspace, batch_id: str, name: str, modified_s: float | None = None
) -> Iterator[BinaryIO]:
    """Yield a file that joins the batch as `name` once the block ends without an error.

    A second file of one `name`, from another directory of the card, goes into a subdirectory.

    Raises:
        UsageError: if `name` is not a plain file name, or the batch is full.
    """
    if not name or _UNSAFE_NAME.search(name) or len(name.encode()) > _MAX_NAME_BYTES:
        raise UsageError("Its name is not a plain file name. Rename it, and import it again.")
    directory = get_files_directory(workspace, batch_id)
    if len(list_files(directory)) >= limits.MAX_UPLOAD_FILES:
        raise UsageError(f"An import holds at most {limits.MAX_UPLOAD_FILES:,} files.")
    temporary_path = directory / f".upload-{secrets.token_hex(8)}"
    try:
        with temporary_path.open("xb") as file:
            yield file
        if modified_s is not None:
            os.utime(temporary_path, (modified_s, modified_s))
        parents = chain([directory], (directory / f"same-name-{index}" for index in count(1)))
        path = next(parent / name for parent in parents if not (parent / name).exists())
        path.parent.mkdir(exist_ok=True)
        temporary_path.rename(path)
    finally:
        temporary_path.unlink(missing_ok=True)
