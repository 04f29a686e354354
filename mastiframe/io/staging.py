"""A model is written to a staging directory, which is renamed when it is complete."""

import hashlib
from pathlib import Path

from mastiframe.errors import UsageError
from mastiframe.io.paths import RUN_MARKER
from mastiframe.io.writers import check_output_paths, remove_temporary_files, write_files


def check_model_directory_empty(directory: Path) -> None:
    """Raise `UsageError` if the output `directory` is not writable or has entries."""
    check_output_paths(directory, (), overwrite=False)
    if directory.exists() and any(directory.iterdir()):
        cause = "is not empty, and a model is never replaced"
        raise UsageError(f"{directory} {cause}; choose another --out")


def open_staging_directory(output_directory: Path, job: str) -> Path:
    """Return the staging directory of `output_directory`. A run with the same `job` resumes it.

    Raises `UsageError` if it holds the files of another job.
    """
    directory = Path(f"{output_directory.resolve()}.partial")
    marker, digest = directory / RUN_MARKER, hashlib.sha256(job.encode()).hexdigest()
    remove_temporary_files(directory)
    if not directory.exists() or set(directory.iterdir()) <= {marker}:
        write_files(directory, {RUN_MARKER: digest})
    elif not marker.is_file() or marker.read_text() != digest:
        raise UsageError(
            f"{directory} holds an unfinished run with other data or settings; repeat that "
            "command to resume it, or delete the directory"
        )
    return directory


def publish_directory(staging_directory: Path, output_directory: Path) -> None:
    """Rename `staging_directory` to `output_directory`, which must be empty or absent."""
    if output_directory.exists():
        output_directory.rmdir()
    staging_directory.rename(output_directory)
