"""Screens an uploaded batch, and names its pictures' cows and views."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mastiframe.api import uploads
from mastiframe.api.ingest import ingest_files
from mastiframe.api.milk import milk
from mastiframe.api.review import load_observations
from mastiframe.api.uploads import Batch, FileOutcome
from mastiframe.api.workspace import Workspace
from mastiframe.domain.anatomy import View
from mastiframe.domain.identity import is_placeholder_id
from mastiframe.domain.observations import Observation, sort_by_urgency
from mastiframe.errors import InputError, MastiframeError, UsageError
from mastiframe.io.manifest import ManifestEntry
from mastiframe.io.paths import list_files
from mastiframe.pipeline.frame_reader import RecordingReader

_SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".xlsm", ".xlsb", ".ods")
_PROGRESS_INTERVAL_S = 0.5
_NOTES = {
    "skipped": "Passed over: an ordinary photograph, or outlines, of another file.",
    "empty": "No cow passes in this recording.",
}


@dataclass(frozen=True)
class FileRow:
    outcome: FileOutcome
    observations: dict[int, Observation]
    """Its observations as they are now, by id, the most urgent first."""

    @property
    def is_nameable(self) -> bool:
        """Whether the file shows one cow, unlike a lane's recording."""
        observations = self.observations.values()
        return len({o.cow for o in observations}) == 1 and all(o.frames for o in observations)

    @property
    def is_named(self) -> bool:
        return all(observation.is_known for observation in self.observations.values())

    @property
    def picture_index(self) -> int:
        """Which picture of the first observation, which may join several files, is of this file."""
        paths = [picture.path for picture in next(iter(self.observations.values())).pictures]
        name = Path(self.outcome.name).name
        return next((n for n, path in enumerate(paths) if path and path.name == name), 0)


def _import_sheet(workspace: Workspace, batch: Batch, path: Path) -> tuple[str, str] | None:
    """Return the error and the note for a milk sheet, or None if `path` is a camera's matrix."""
    day_override = [f"herd.test_day={batch.test_day}"] if batch.test_day else []
    try:
        report = milk(path, workspace.herd_path, overrides=[*workspace.overrides, *day_override])
    except MastiframeError as error:
        with suppress(InputError):
            RecordingReader(workspace.config.source).open(path)
            return None
        cause = error.cause if isinstance(error, InputError) else str(error)
        return cause.replace("set herd.test_day=YYYY-MM-DD", "give the day when importing"), ""
    return "", f"Milk sheet: {report.added} new results added."


def _screen_files(
    workspace: Workspace, batch: Batch, paths: Sequence[Path], entries: Iterable[ManifestEntry] = ()
) -> None:
    directory, save_time = uploads.get_files_directory(workspace, batch.id), 0.0

    def save_progress(done_count: float, total_count: int) -> None:
        nonlocal save_time
        if time.monotonic() - save_time > _PROGRESS_INTERVAL_S:
            batch.progress, save_time = (done_count, total_count), time.monotonic()
            uploads.save_batch(workspace, batch)

    summary = ingest_files(
        paths,
        workspace.herd_path,
        entries=entries,
        model=workspace.get_active_model(),
        overrides=[*workspace.overrides, *(["herd.replace=true"] if entries else [])],
        on_progress=save_progress,
    )
    outcomes = {outcome.name: outcome for outcome in batch.outcomes}
    for file in summary.files:
        if file.path.is_relative_to(directory):
            name = file.path.relative_to(directory).as_posix()
            error = file.error.cause if file.error else ""
            note = _NOTES.get(file.status, "")
            outcomes[name] = FileOutcome(name, list(file.observation_ids), error, note)
    batch.outcomes = sorted(outcomes.values(), key=lambda item: (not item.error, item.name))


def run_import(workspace: Workspace, batch_id: str) -> None:
    """Add a batch's camera files and milk sheets to the herd file, and record each outcome.

    A file that cannot be used gets its cause, and the rest are still added.
    """
    batch = uploads.load_batch(workspace, batch_id)
    directory = uploads.get_files_directory(workspace, batch_id)
    for path in list_files(directory):
        if path.suffix.lower() in _SHEET_SUFFIXES and (
            result := _import_sheet(workspace, batch, path)
        ):
            batch.outcomes.append(FileOutcome(path.relative_to(directory).as_posix(), [], *result))
            uploads.save_batch(workspace, batch)
            path.unlink()  # the rest of the directory is camera input
    if list_files(directory):
        _screen_files(workspace, batch, [directory])
    batch.is_finished = True
    uploads.save_batch(workspace, batch)


def parse_file_names(
    workspace: Workspace, batch_id: str, names: Mapping[str, Sequence[str]], farm: str = ""
) -> list[ManifestEntry]:
    """Return the entries for `name_files`. Raises `UsageError` if `names` is invalid."""
    directory = uploads.get_files_directory(workspace, batch_id)
    file_names = {outcome.name for outcome in uploads.load_batch(workspace, batch_id).outcomes}
    entries = []
    for name, (cow, view) in names.items():
        if name not in file_names or view not in ("", *View):
            raise UsageError(f"{name!r} with the view {view!r} is not part of this import")
        cow = "" if is_placeholder_id(cow) else cow.strip()
        side = None if view == View.REAR else view or None
        entries.append(
            ManifestEntry(
                directory / name, cow, side, None, farm, View.REAR if view == View.REAR else None
            )
        )
    return entries


def name_files(
    workspace: Workspace, batch_id: str, names: Mapping[str, Sequence[str]], farm: str = ""
) -> None:
    """Screen a batch's files again, in place of their stored observations.

    Args:
        names: the cow and the view (`left`, `right`, `rear` or "") for each `FileOutcome.name`.
    """
    entries = parse_file_names(workspace, batch_id, names, farm)
    batch = uploads.load_batch(workspace, batch_id)
    _screen_files(workspace, batch, [entry.path for entry in entries], entries)
    uploads.save_batch(workspace, batch)


def load_file_rows(workspace: Workspace, outcomes: Sequence[FileOutcome]) -> list[FileRow]:
    """Return `outcomes` with their observations, which edits and reviews may have changed."""
    stored = load_observations(workspace, [key for item in outcomes for key in item.record_ids])
    ranks = {id(item): rank for rank, item in enumerate(sort_by_urgency(list(stored.values())))}
    rows = []
    for outcome in outcomes:
        ids = sorted(stored.keys() & outcome.record_ids, key=lambda key: ranks[id(stored[key])])
        rows.append(FileRow(outcome, {key: stored[key] for key in ids}))
    return rows
